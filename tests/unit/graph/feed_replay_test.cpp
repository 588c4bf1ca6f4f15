#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "api/changes/change_json.h"
#include "api/changes/feed_reader.h"
#include "base/bytes.h"
#include "base/strings.h"
#include "history/feed/feed.h"
#include "history/merge/merge.h"
#include "lang/migration/conversion.h"
#include "lang/migration/migration.h"
#include "support/test_graph.h"
#include "transfer/export/export.h"
#include "transfer/replica/replica_writer.h"
#include "write/draft_writer.h"
#include "write/migrate/migrate.h"

namespace omnigraph::testing::feed_replay {
namespace {

constexpr std::string_view kFirstSchema = R"(
  node A { k: String @key  p: enum(v0, v1)? }
  node B { k: String @key  q: I32? }
  edge E: B -> A @card(1..1) { p: I32? }
)";

// Writes, migrations, merges and reverts at random. Many are refused, which is as good.
class TangledHistory {
 public:
  explicit TangledHistory(uint64_t seed)
      : random_(seed),
        graph_(kFirstSchema, Backend::kMemory, {seeded_environment(seed), FoldPolicy::kRandom}) {
    write("main");
    must(graph_->create_branch("side", *must(graph_->head("main")), std::nullopt));
    for (int step = 0; step < 60; ++step) {
      // Main mostly listens, so that one merge brings it many commits.
      const std::string branch = below(4) == 0 ? "main" : "side";
      const size_t choice = below(20);
      if (choice < 6) {
        write(branch);
      } else if (choice < 8) {
        add_fill_and_require(branch);
        if (below(2) == 0) merge_into_the_other(branch);
      } else if (choice < 15) {
        migrate(branch);
      } else if (choice < 18) {
        merge_into_the_other(branch);
      } else if (!commits_.empty()) {
        const size_t back = below(std::min<size_t>(commits_.size(), 5));
        note(revert_commit(*graph_, commits_.rbegin()[static_cast<ptrdiff_t>(back)],
                           merge_options(), {.branch = branch}));
      }
    }
  }

  Graph& graph() const { return *graph_; }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  std::string any_of(std::initializer_list<const char*> texts) {
    return texts.begin()[below(texts.size())];
  }
  std::string any_id() { return any_of({"m", "n", "o"}); }
  MergeOptions merge_options() {
    return {.rules = {true, below(2) == 0 ? Side::kSource : Side::kTarget},
            .allow_data_loss = true};
  }
  template <typename T>
  void note(const Result<OutcomeOf<T>>& outcome) {
    if (outcome && outcome->commit) commits_.push_back(outcome->commit->id);
    must(graph_->finish_maintenance());
  }

  void merge_into_the_other(const std::string& source) {
    const WriteOptions target{.branch = source == "main" ? "side" : "main"};
    note(merge_branch(*graph_, source, {}, merge_options(), target));
  }

  Value any_value(const Property& property, const std::string& id) {
    const Type& type = property.type;
    if (property.name == "k") return Value(id);
    if (type.nullable && below(6) == 0) return {};
    if (type.is_enum()) return Value(type.enum_values[below(type.enum_values.size())]);
    const auto number = static_cast<int64_t>(below(9));
    if (type.is(Scalar::kString)) return Value(std::to_string(number));
    return *equal_value_of(Value(number), type);
  }

  void put(DraftWriter& writer, const EntityType& type, const std::string& id) {
    Entity entity;
    if (type.key.empty()) entity.id = type.is_edge() ? id + any_id() : id;
    if (type.is_edge()) std::tie(entity.source_id, entity.target_id) = std::pair(id, any_id());
    if (type.is_edge() && type.key.empty() && below(4) == 0) entity.source_id = any_id();
    for (const Property& property : type.properties)
      entity.values.push_back(any_value(property, id));
    // An edge without its endpoints is refused before anything is written.
    std::ignore = writer.put(type, std::move(entity));
  }

  void write(const std::string& branch) {
    note(graph_->write({.branch = branch}, [&](Draft& draft) -> Result<Json> {
      const Schema& schema = draft.base.snapshot.schema();
      DraftWriter writer(draft);
      for (const EntityTypePtr& type : schema.types) {
        std::string doomed = any_id();
        if (type->is_edge()) doomed += any_id();
        const auto ordinal = OG_TRY(writer.snapshot().table(type->id).find(doomed));
        if (ordinal && below(2) == 0) OG_TRY(writer.erase(*type, *ordinal));
        if (type->cardinality.minimum > 0) continue;
        for (const char* id : {"m", "n", "o"}) {
          if (below(4) > 0) put(writer, *type, id);
        }
      }
      for (const Violation& found : OG_TRY(writer.violations(9))) {
        if (found.kind != Violation::Kind::kCardinality) continue;
        put(writer, *schema.find(found.type), found.id);
      }
      OG_TRY(writer.validate());
      return Json();
    }));
  }

  std::string any_new_type(const Schema& schema) {
    if (below(2) == 0) return fmt::format("node C {{ k: String {} }}", any_of({"@key", ""}));
    const std::string source = schema.types[below(schema.types.size())]->name;
    const std::string body = any_of({"", "{ @key(@src, @dst) }", "@card(0..1)"});
    return fmt::format("edge F: {} -> {} {}", source, schema.types[0]->name, body);
  }

  void change_property(EntityType& type, Property& property) {
    const auto names_it = [&](const Members& members) { return members[0] == property.column; };
    switch (below(12)) {
      case 0:
        std::erase_if(type.uniques, names_it);
        std::erase_if(type.indexes, names_it);
        std::erase(type.properties, Property(property));
        break;
      case 1:
        property.annotations = {{.name = "rename_from", .argument = Value(property.name)}};
        property.name = any_of({"p", "q", "r"});
        break;
      case 2: type.uniques.push_back({property.column}); break;
      case 3: type.indexes.push_back({property.column}); break;
      case 4:
        if (!property.type.is_enum()) break;
        property.type.enum_values.push_back(fmt::format("v{}", property.type.enum_values.size()));
        break;
      case 5: property.type.nullable = true; break;
      case 6:
        property.type.enum_values.clear();
        if (!property.type.is_numeric()) break;
        property.type.scalar = std::array{Scalar::kI32, Scalar::kU64, Scalar::kF64}[below(3)];
        break;
      case 7:
      case 8:
      case 9: convert(property); break;
      default: property.type.nullable = false;
    }
  }

  // A schema is printed without such hints, so apply() puts this one in.
  void convert(Property& property) {
    const bool was_number = property.type.is_numeric();
    const std::string expression = !was_number     ? "length($old)"
                                   : below(2) == 0 ? "cast($old, String)"
                                                   : "$old * 2";
    hint_ = fmt::format("@convert_from({}, {})", property.type.text(), expression);
    property.annotations = {{.name = std::string(kHintMark.substr(1))}};
    property.default_value = Value();
    property.type = {.scalar = expression.starts_with("cast") ? Scalar::kString : Scalar::kI64,
                     .nullable = property.type.nullable};
  }

  void change_type(EntityType& type) {
    const size_t choice = below(10);
    if (choice == 0 && !type.is_edge()) {
      type.annotations = {{.name = "rename_from", .argument = Value(type.name)}};
      type.name = any_of({"A", "B", "C", "D"});
    } else if (choice < 4) {
      Type kind{.scalar = below(3) == 0 ? Scalar::kI32 : Scalar::kString};
      kind.nullable = true;
      if (kind.is(Scalar::kString) && below(2) == 0) kind.enum_values = {"v0"};
      type.properties.push_back(
          {.column = type.next_column, .name = any_of({"p", "q", "r"}), .type = kind});
      if (below(3) == 0)
        type.properties.back().default_value = any_value(type.properties.back(), "");
    } else if (!type.properties.empty() && type.properties.back().name != "k") {
      change_property(type, type.properties.back());
    }
  }

  void migrate(const std::string& branch) {
    Schema schema = must(graph_->head(branch))->snapshot.schema();
    EntityTypePtr& chosen = schema.types[below(schema.types.size())];
    std::string added;
    if (const size_t choice = below(10); choice == 0 && chosen != schema.types[0]) {
      const TypeId id = chosen->id;
      std::erase_if(schema.types, [&](const EntityTypePtr& type) {
        return type->id == id || type->source == id || type->target == id;
      });
    } else if (choice < 3) {
      added = any_new_type(schema);
    } else {
      auto changed = std::make_shared<EntityType>(*chosen);
      change_type(*changed);
      chosen = changed;
    }
    const size_t migration = commits_.size();
    apply(branch, print_schema(schema) + added);
    const size_t sequel = below(4);
    if (sequel > 0) write(branch);
    if (sequel == 1 && commits_.size() > migration) {
      note(revert_commit(*graph_, commits_[migration], merge_options(), {.branch = branch}));
    }
  }

  void add_fill_and_require(const std::string& branch) {
    Schema schema = must(graph_->head(branch))->snapshot.schema();
    const auto type = std::make_shared<EntityType>(*schema.types[0]);
    schema.types[0] = type;
    type->properties.push_back({.column = type->next_column,
                                .name = any_of({"s", "t"}),
                                .type = {.scalar = Scalar::kI32, .nullable = true}});
    apply(branch, print_schema(schema));
    write(branch);
    type->properties.back().type.nullable = false;
    apply(branch, print_schema(schema));
  }

  void apply(const std::string& branch, std::string source) {
    if (const size_t at = source.find(kHintMark); at != std::string::npos) {
      source.replace(at, kHintMark.size(), hint_);
    }
    const auto desired = parse_schema(source, {}, graph_.environment());
    if (desired) note(apply_schema(*graph_, **desired, {.branch = branch}, DataLoss::kAllow));
  }

  static constexpr std::string_view kHintMark = "@hint_goes_here";
  std::string hint_;
  std::mt19937_64 random_;
  TestGraph graph_;
  std::vector<Ulid> commits_;
};

// In pages so small that they split most commits.
std::string printed_feed(Graph& graph, const std::string& branch) {
  std::string text;
  FeedPage page{.next = must(start_feed(graph, branch, "beginning"))};
  while (!page.caught_up) {
    page = must(poll_feed(graph, branch, page.next, {.max_changes = 4}));
    text += feed_page_json(page, {}, Encoding::kDefault).text() + '\n';
  }
  return text;
}

std::string exported(const Snapshot& snapshot) {
  StringSink rows;
  must(export_rows(snapshot, {}, rows));
  return rows.text;
}

// Counts the blocks that `schema apply` could not take by the reason, and others of note.
void tally_refusals(const Schema& before, const SchemaChange& change,
                    std::map<std::string, int>& tally) {
  const SchemaPtr desired = must(parse_schema(change.source, {}, *seeded_environment(0)));
  for (const MigrationStep& step : plan_migration(before, *desired).steps) {
    if (step.effect != MigrationStep::Effect::kUnsupported) continue;
    ++tally[step.code];
  }
  for (const MigrationStep& step : change.steps) {
    if (step.kind == MigrationStep::Kind::kDropConstraint) ++tally["removed rule"];
    if (step.text.contains("default")) ++tally["default"];
    if (step.conversion) ++tally[step.conversion->empty() ? "undone conversion" : "conversion"];
  }
}

void replay_and_compare(Graph& graph, const std::string& branch,
                        std::map<std::string, int>& tally) {
  const TestGraph replica(kFirstSchema);
  const std::string feed = printed_feed(graph, branch);
  StringSource text(feed);
  FeedReader reader(*replica, text, feed.size());
  ReplicaWriter writer(*replica, {});
  Ulid last;
  while (const std::optional<FeedStep> step = must(reader.next())) {
    SCOPED_TRACE(step->commit.text());
    if (step->block && step->block->schema) {
      tally_refusals(must(replica->head("main"))->snapshot.schema(), *step->block->schema, tally);
    }
    const auto outcome = writer.apply(*step);
    ASSERT_TRUE(outcome) << outcome.error().message();

    last = step->commit;
    const Snapshot original = must(graph.state_at(last))->snapshot;
    const Snapshot copy = must(replica->head("main"))->snapshot;
    ASSERT_EQ(exported(copy), exported(original));
    // By name, since each graph has its own ids.
    Schema unhinted = original.schema();
    for (EntityTypePtr& shared : unhinted.types) {
      auto type = std::make_shared<EntityType>(*shared);
      type->annotations.clear();
      for (Property& property : type->properties) property.annotations.clear();
      shared = type;
    }
    const SchemaPtr wanted = must(parse_schema(print_schema(unhinted), {}, graph.environment()));
    ASSERT_EQ(steps_json(plan_migration(copy.schema(), *wanted).steps).text(), "[]");
  }
  EXPECT_EQ(last, must(graph.head(branch))->commit.id);
}

Status replay(Graph& replica, const std::string& feed) {
  StringSource text(feed);
  FeedReader reader(replica, text, feed.size());
  ReplicaWriter writer(replica, {});
  while (const std::optional<FeedStep> step = OG_TRY(reader.next())) OG_TRY(writer.apply(*step));
  return {};
}

TEST(FeedReplay, NoticesAnyPageThatIsLeftOutAndThenTakesTheWholeFeed) {
  TangledHistory history(1);
  Graph& graph = history.graph();
  const std::string feed = printed_feed(graph, "side");
  const std::string rows = exported(must(graph.head("side"))->snapshot);
  const TestGraph replica(kFirstSchema);
  // Without its last page a feed is only shorter.
  for (size_t start = 0, end = 0; (end = feed.find('\n', start) + 1) < feed.size(); start = end) {
    const Status applied = replay(*replica, feed.substr(0, start) + feed.substr(end));
    ASSERT_FALSE(applied) << feed.substr(start, end - start);
  }
  must(replay(*replica, feed));
  EXPECT_EQ(exported(must(replica->head("main"))->snapshot), rows);
}

TEST(FeedReplay, AKeyOfFormat1MakesNoReplayOnceTheCallerHasSetTheCommit) {
  constexpr std::string_view kSchema = "node A { k: String @key }";
  const TestGraph source(kSchema);
  const Ulid start = must(source->head("main"))->commit.id;
  const auto put = [](Graph& graph, const WriteOptions& options, const std::string& id) {
    must(graph.write(options, [&](Draft& draft) -> Result<Json> {
      const Entity row{.values = {Value(id)}};
      OG_TRY(DraftWriter(draft).put(*draft.base.snapshot.schema().types[0], row));
      return Json();
    }));
  };
  put(*source, {}, "a");
  put(*source, {}, "b");
  const std::string feed = printed_feed(*source, "main");

  for (const std::optional<Ulid> after : {std::optional<Ulid>(), std::optional(start)}) {
    const TestGraph replica(kSchema);
    StringSource text(feed);
    FeedReader reader(*replica, text, feed.size());
    ReplicaWriter writer(*replica, {}, after);
    int commits = 0;
    while (const std::optional<FeedStep> step = must(reader.next())) {
      if (step->commit == start) continue;
      if (step->block) {
        // Leaves the block's old key without its rows, as loading a baseline again does.
        const Sha256& digest = step->block->digest;
        WriteOptions old;
        old.idempotency = Idempotency{"block:" + to_hex(bytes_of(digest)), digest};
        put(*replica, old, "before " + step->commit.text());
      }
      commits += must(writer.apply(*step)) ? 1 : 0;
    }
    EXPECT_EQ(commits, after ? 2 : 0);
  }
}

TEST(FeedReplay, ReproducesEveryCommitOfRandomHistories) {
  const char* scale = std::getenv("OMNIGRAPH_TEST_SCALE");
  const uint64_t histories = scale != nullptr && std::string_view(scale) == "full" ? 500 : 10;
  std::map<std::string, int> tally;
  for (uint64_t seed = 0; seed < histories; ++seed) {
    const TangledHistory history(seed);
    for (const char* branch : {"main", "side"}) {
      ASSERT_NO_FATAL_FAILURE(replay_and_compare(history.graph(), branch, tally))
          << "seed " << seed << ", branch " << branch;
    }
  }
  RecordProperty("refusals", fmt::format("{}", tally));
  for (const char* refusal :
       {"OG-MF-103", "OG-MF-106", "removed rule", "default", "conversion", "undone conversion"}) {
    EXPECT_GT(tally[refusal], 0) << "no history had a block with " << refusal;
  }
}

}  // namespace
}  // namespace omnigraph::testing::feed_replay
