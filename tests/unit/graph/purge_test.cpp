#include "admin/purge/purge.h"

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "admin/backup/backup.h"
#include "admin/cleanup/cleanup.h"
#include "admin/optimize.h"
#include "admin/reachable.h"
#include "admin/repair/verify.h"
#include "admin/rewrite/history_rewrite.h"
#include "base/io.h"
#include "branch/checkpoint.h"
#include "branch/context.h"
#include "branch/idempotency.h"
#include "branch/pause.h"
#include "branch/pin.h"
#include "history/merge/merge.h"
#include "storage/forwarding_store.h"
#include "support/settable_clock.h"
#include "support/test_graph.h"
#include "table/fold.h"
#include "text/json_bytes.h"
#include "transfer/load.h"
#include "write/draft_writer.h"
#include "write/migrate/migrate.h"

namespace omnigraph::testing {
namespace {

std::string people_schema(bool has_extra) {
  return fmt::format(
      "node Person {{ name: String @key note: String? @index {} }}\n"
      "edge Knows: Person -> Person {{ note: String? }}\n"
      "edge Likes: Person -> Person {{ note: String? @key(@src, @dst) }}\n",
      has_extra ? "extra: String?" : "");
}

// Each row's cells by name, under "Type id". An edge's ends are the cells "from" and "to".
using PeopleRows = std::map<std::string, std::map<std::string, std::string>>;

struct PeopleState {
  PeopleRows rows;
  std::map<std::string, std::pair<Version, Ulid>> tables;

  bool operator==(const PeopleState&) const = default;
};

PeopleState people_in(const Snapshot& snapshot) {
  PeopleState state;
  for (const EntityTypePtr& type : snapshot.schema().types) {
    const Table& table = snapshot.table(type->id);
    state.tables[type->name] = {table.version(), table.last_commit()};
    uint64_t count = 0;
    for (size_t index = 0; index < table.row_group_count(); ++index) {
      for (const Row& row : must(table.rows(must(table.row_group(index)).ordinals))) {
        ++count;
        auto& cells = state.rows[type->name + ' ' + row.id];
        for (size_t place = 0; place < row.values.size(); ++place) {
          if (row.values[place].is_null()) continue;
          cells[type->properties[place].name] = row.values[place].as_string();
        }
        if (!type->is_edge()) continue;
        cells["from"] = must(snapshot.table(type->source).id_of(row.source));
        cells["to"] = must(snapshot.table(type->target).id_of(row.target));
      }
    }
    EXPECT_EQ(count, table.row_count()) << type->name;
  }
  return state;
}

void add_texts(const PeopleState& state, std::set<std::string>& texts) {
  for (const auto& [row, cells] : state.rows) {
    for (const auto& [property, text] : cells) texts.insert(text);
  }
}

// The texts of these tests are random, so compression leaves their first copies as they are.
std::string all_stored_bytes(ObjectStore& store) {
  std::vector<std::string> keys;
  must(store.list("", [&](const ObjectInfo& object) {
    keys.push_back(object.key);
    return Status();
  }));
  std::string bytes;
  for (const std::string& key : keys) bytes += must(store.get(key));
  return bytes;
}

// Every way of writing, on several branches, between purges and cleanups. Each of those is compared
// with the states that could be read before it.
class PurgedHistory {
 public:
  explicit PurgedHistory(uint64_t seed)
      : random_(seed),
        graph_(people_schema(true), seed % 4 == 1 ? Backend::kDisk : Backend::kMemory,
               {.environment = seeded_environment(seed),
                .fold_policy = seed % 3 == 2 ? FoldPolicy::kAuto : FoldPolicy::kRandom,
                .small_write = {seed % 2 == 0 ? 1U : 8192U, kMiB}}),
        other_(graph_.another_handle()) {
    for (int count = 0; count < 5; ++count) names_.push_back(new_text());
  }

  void run() {
    for (int step = 0; step < 45 && !::testing::Test::HasFailure(); ++step) {
      const std::string branch = any_branch();
      const size_t choice = below(24);
      if (choice < 12) {
        write(branch, choice);
      } else if (choice < 14) {
        create_or_delete(branch);
      } else if (choice < 17) {
        const MergeOptions options{.rules = {.prefer = Side::kSource}, .allow_data_loss = true};
        note(merge_branch(graph(), any_branch(), {}, options, {.branch = branch}));
      } else if (choice < 18) {
        const SchemaPtr schema =
            must(parse_schema(people_schema(below(2) == 0), "people.pg", graph_.environment()));
        note(apply_schema(graph(), *schema, {.branch = branch}, DataLoss::kAllow));
      } else if (choice < 19) {
        const Ulid head = must(graph().head(branch))->commit.id;
        note(revert_commit(graph(), head, {.allow_data_loss = true}, {.branch = branch}));
      } else if (choice < 20) {
        must(graph().optimize(branch));
      } else if (choice < 22) {
        clean();
      } else {
        purge_one();
      }
      must(graph().finish_maintenance());
    }
    purge_one();
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }
  Graph& graph() { return below(2) == 0 ? *graph_ : *other_; }
  const std::string& any_name() { return names_[below(names_.size())]; }
  std::string any_branch() { return *std::next(branches_.begin(), below(branches_.size())); }
  std::string new_text() { return *texts_.insert(fmt::format("{:016x}", random_())).first; }

  // Conflicts and the like are no concern here.
  template <typename Outcome>
  void note(const Result<Outcome>& outcome) {
    if (outcome && outcome->commit) commits_.push_back(outcome->commit->id);
    ASSERT_TRUE(outcome || outcome.error().reason() != Reason::kCorrupt)
        << outcome.error().message();
  }

  void write(const std::string& branch, size_t kind) {
    const Schema schema = must(graph().head(branch))->snapshot.schema();
    if (kind < 3) return erase(branch, *schema.types[kind]);
    std::string lines;
    const std::string from = any_name();
    const std::string to = any_name();
    for (const std::string& name : std::set{from, to}) {
      Json data = Json::object({{"name", name}, {"note", new_text()}});
      if (schema.types[0]->index_of("extra")) data.set("extra", new_text());
      lines += Json::object({{"type", "Person"}, {"data", data}}).text() + '\n';
    }
    for (const char* type : {"Knows", "Likes"}) {
      Json data = Json::object({{"note", new_text()}});
      // The same id for edges between other nodes, or one that is generated.
      if (type[0] == 'K' && below(2) == 0) data.set("id", fmt::format("k{}", below(2)));
      lines +=
          Json::object({{"edge", type}, {"from", from}, {"to", to}, {"data", data}}).text() + '\n';
    }
    StringSource input(lines);
    const LoadOptions options{.mode = kind == 3 ? LoadMode::kOverwrite : LoadMode::kMerge,
                              .tuning = {.inline_bytes = below(3) == 0 ? 0 : kMiB}};
    note(load(graph(), input, options, {.branch = branch}));
  }

  void erase(const std::string& branch, const EntityType& type) {
    const uint64_t pick = random_();
    note(graph().write({.branch = branch}, [&](Draft& draft) -> Result<Json> {
      const Table& table = draft.base.snapshot.table(type.id);
      if (table.row_count() == 0) return Json();
      const RowGroup group = OG_TRY(table.row_group(pick % table.row_group_count()));
      if (group.ordinals.empty()) return Json();
      OG_TRY(DraftWriter(draft).erase(table.type(), group.ordinals[pick % group.ordinals.size()]));
      return Json();
    }));
  }

  void create_or_delete(const std::string& from) {
    const std::string name = fmt::format("b{}", below(3));
    if (branches_.erase(name) > 0) return must(graph().delete_branch(name));
    must(graph().create_branch(name, *must(graph().head(from)), {}));
    commits_.push_back(must(graph().head(name))->commit.id);
    branches_.insert(name);
  }

  // By commit or branch.
  std::map<std::string, PeopleState> readable(Graph& handle) {
    std::map<std::string, PeopleState> states;
    for (const Ulid commit : commits_) {
      const auto state = handle.state_at(commit);
      if (!state && state.error().reason() == Reason::kHistoryDropped) continue;
      states[commit.text()] = people_in(must(state)->snapshot);
    }
    for (const std::string& branch : branches_) {
      states[branch] = people_in(must(handle.head(branch))->snapshot);
    }
    return states;
  }

  // Returns the texts that those states show.
  std::set<std::string> expect_states(const std::map<std::string, PeopleState>& expected) {
    std::set<std::string> shown;
    // A dropped commit can be read for as long as a merge may need it, and no longer.
    const RetentionPtr retention = must(graph_->context().logs->retention().renew());
    const auto is_dropped = [&](const std::string& name) {
      return !branches_.contains(name) && !retention->keeps(position_of(Ulid::parse(name).value()));
    };
    for (const auto& handle : {other_, graph_.another_handle()}) {
      const auto states = readable(*handle);
      for (const auto& [name, state] : expected) {
        EXPECT_TRUE(states.contains(name) || is_dropped(name)) << name;
      }
      for (const auto& [name, state] : states) {
        EXPECT_EQ(state.rows, expected.at(name).rows) << name;
        EXPECT_TRUE(state.tables == expected.at(name).tables) << name;
        add_texts(state, shown);
      }
    }
    for (const auto& [object, problem] : must(verify_graph(*graph_)).problems) {
      ADD_FAILURE() << problem.message();
    }
    return shown;
  }

  void expect_only_stored(std::set<std::string> shown) {
    // The state that a branch was made from is kept for as long as its commits are replayed from
    // it.
    const auto survey = must(open_for_survey(*graph_));
    const RetentionPtr retention = must(survey->context().logs->retention().renew());
    const std::vector<KeptLog> logs = must(find_kept_logs(*survey, *retention));
    const Reachable reachable = must(find_reachable(*survey, *retention, logs));
    for (const CommitPosition anchor : reachable.anchors) {
      add_texts(people_in(must(make_anchor(*survey, anchor)).view.state->snapshot), shown);
    }
    // If the branch folded before its first commit, its log has that state in place of an anchor.
    for (const KeptLog& log : logs) {
      if (log.head->slot == 0 || retention->floors.contains(log.id())) continue;
      const ViewPtr first =
          must(survey->context().replayer.view_at({log.id(), 1, 0}, Need::kIfKept));
      add_texts(people_in(first->state->snapshot), shown);
    }
    const std::string stored = all_stored_bytes(graph_->objects());
    for (const std::string& text : texts_) {
      EXPECT_TRUE(shown.contains(text) || !stored.contains(text)) << text << " is still stored";
    }
  }

  void clean() {
    const auto before = readable(*other_);
    must(clean_up(*graph_, {.keep = 1 + below(4)}));
    expect_only_stored(expect_states(before));
  }

  void purge_one() {
    auto expected = readable(*other_);
    const std::string name = any_name();
    const bool keeps_rows = below(3) == 0;
    const bool is_edge = !keeps_rows && below(4) == 0;
    const std::string key = is_edge ? "Knows k0" : "Person " + name;
    for (auto& [commit, state] : expected) {
      if (keeps_rows && state.rows.contains(key)) state.rows[key].erase("note");
      std::erase_if(state.rows, [&](const auto& row) {
        const auto& [id, cells] = row;
        const bool touches =
            cells.contains("to") && (cells.at("from") == name || cells.at("to") == name);
        return !keeps_rows && (id == key || (touches && !is_edge));
      });
    }
    PurgeRequest request{is_edge ? "Knows" : "Person", {is_edge ? "k0" : name}};
    if (keeps_rows) request.property = "note";
    const RetentionPtr before = must(graph_->context().logs->retention().renew());
    must(purge(*graph_, request));
    const RetentionPtr after = must(graph_->context().logs->retention().renew());
    EXPECT_TRUE(after->floors == before->floors && after->gone == before->gone);
    // Its sweep may be the first to find that a dropped state is no longer needed.
    std::set<std::string> shown = expect_states(expected);
    for (const auto& [commit, state] : expected) add_texts(state, shown);
    expect_only_stored(std::move(shown));
    EXPECT_TRUE(keeps_rows || is_edge || !all_stored_bytes(graph_->objects()).contains(name));
  }

  std::mt19937_64 random_;
  TestGraph graph_;
  std::shared_ptr<Graph> other_;  // stays open throughout, as a server does
  std::set<std::string> texts_;
  std::vector<std::string> names_;
  std::set<std::string> branches_{"main"};
  std::vector<Ulid> commits_;
};

// OMNIGRAPH_TEST_SEED is the first seed.
TEST(Purge, RandomHistoriesLoseWhatIsPurgedOrUnreadableAndNothingElse) {
  const char* scale = std::getenv("OMNIGRAPH_TEST_SCALE");
  const char* first_seed = std::getenv("OMNIGRAPH_TEST_SEED");
  const uint64_t histories = scale != nullptr && std::string_view(scale) == "full" ? 2000 : 2;
  const uint64_t first = first_seed != nullptr ? std::stoull(first_seed) : 0;
  for (uint64_t seed = first; seed < first + histories && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    EXPECT_NO_THROW(PurgedHistory(seed).run());
  }
}

// In this history a compaction falls due on one handle, and the other then sweeps its inputs.
TEST(Purge, AChoreThatWasDueBeforeItStartsFromTheHead) { EXPECT_NO_THROW(PurgedHistory(35).run()); }

constexpr std::string_view kLeak = "9f86d081884c7d65";

Result<WriteOutcome> put_person(Graph& graph, const std::string& name, std::string_view note,
                                const std::string& branch = "main") {
  return graph.write({.branch = branch}, [&](Draft& draft) -> Result<Json> {
    const Entity person{.values = {Value(name), Value(note)}};
    OG_TRY(DraftWriter(draft).put(*draft.base.snapshot.schema().types[0], person));
    return Json();
  });
}

// Acts as if its process had died once it has made so many writes.
class DyingStore final : public ForwardingStore {
 public:
  DyingStore(std::shared_ptr<ObjectStore> store, int writes)
      : ForwardingStore(std::move(store)), writes_left_(writes) {}

  Status put(const std::string& key, std::string_view bytes) override {
    OG_TRY(live());
    return inner().put(key, bytes);
  }
  Result<CreateOutcome> create(const std::string& key, std::string_view bytes) override {
    OG_TRY(live());
    return inner().create(key, bytes);
  }
  Status remove(std::span<const std::string> keys) override {
    OG_TRY(inner().remove(keys.first(writes_left_ > 0 ? keys.size() / 2 : 0)));
    OG_TRY(live());
    return inner().remove(keys);
  }

 private:
  Status live() {
    return --writes_left_ > 0 ? Status() : fail(Reason::kPermissionDenied, "it is dead");
  }

  std::atomic<int> writes_left_;
};

TEST(Purge, CutShortAtAnyWriteItIsWholeOrNothingAndFinishesWhenRunAgain) {
  const PurgeRequest request{"Person", {"ann"}};
  std::set<size_t> rows_seen;
  for (int writes = 1;; ++writes) {
    SCOPED_TRACE(writes);
    const TestGraph graph(people_schema(false));
    must(put_person(*graph, "ann", kLeak));
    must(graph->optimize("main"));
    must(graph->create_branch("side", *must(graph->head("main")), {}));
    must(put_person(*graph, "bob", "stays"));

    const auto dying = std::make_shared<DyingStore>(graph.another_store(), writes);
    if (purge(*must(Graph::open(dying, graph.options())), request)) break;

    // Writers go on by themselves, if need be by ending the pause.
    must(put_person(*graph, "cy", "later"));
    must(put_person(*graph, "cy", "later", "side"));
    const auto cold = graph.another_handle();
    const size_t rows = people_in(must(cold->head("main"))->snapshot).rows.size();
    EXPECT_EQ(people_in(must(cold->head("side"))->snapshot).rows.size(), rows - 1);
    EXPECT_TRUE(must(verify_graph(*cold)).problems.empty());
    rows_seen.insert(rows);

    must(purge(*cold, request));
    EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
    EXPECT_EQ(people_in(must(graph->head("main"))->snapshot).rows.size(), 2U);
  }
  EXPECT_EQ(rows_seen, (std::set<size_t>{2, 3}));
}

TEST(Purge, AMergeThatBeganBeforeItDoesNotBringTheRowBack) {
  const TestGraph graph(people_schema(false));
  must(graph->create_branch("side", *must(graph->head("main")), {}));
  must(put_person(*graph, "ann", kLeak, "side"));
  must(put_person(*graph, "bob", "stays", "side"));
  const SchemaPtr wider = must(parse_schema(people_schema(true), "people.pg", graph.environment()));
  must(apply_schema(*graph, *wider, {.branch = "side"}, DataLoss::kRefuse));

  bool has_purged = false;
  const auto purge_meanwhile = [&] {
    if (!std::exchange(has_purged, true)) must(purge(*graph.another_handle(), {"Person", {"ann"}}));
    return Status();
  };
  must(merge_branch(*graph, "side", {}, {.allow_schema_change = purge_meanwhile}, {}));

  EXPECT_TRUE(has_purged);
  EXPECT_EQ(people_in(must(graph->head("main"))->snapshot).rows,
            (PeopleRows{{"Person bob", {{"name", "bob"}, {"note", "stays"}}}}));
  EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
}

TEST(Purge, AWriteThatWasPreparedBeforeItDoesNotBringTheValueBack) {
  const TestGraph graph(people_schema(false));
  must(put_person(*graph, "ann", kLeak));
  int attempts = 0;
  must(graph->write({.placement = Placement::kAside}, [&](Draft& draft) -> Result<Json> {
    const TypeId people = draft.base.snapshot.schema().types[0]->id;
    draft.editor.replace(people, 0, OG_TRY(draft.base.snapshot.table(people).row(0)));
    if (++attempts == 1) must(purge(*graph.another_handle(), {"Person", {"ann"}, "note"}));
    return Json();
  }));
  EXPECT_GT(attempts, 1);
  EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
}

TEST(Purge, AnIdempotencyRecordKeepsWhatItsCallerCouldSee) {
  const TestGraph graph(people_schema(false));
  std::string record;
  ByteWriter out(record);
  write_commit(out, must(graph->head("main"))->commit);
  out.fixed(Sha256());
  write_json_bytes(out, Json::object(), StringBytes::kQuoted);
  out.raw("8 bytes.");
  EXPECT_TRUE(without_purged_outcome(record).ends_with("8 bytes."));
}

TEST(Purge, NoRefusalComesFromTheRowsBeforeIt) {
  const TestGraph graph(people_schema(false));
  must(put_person(*graph, "ann", kLeak));
  must(purge(*graph.another_handle(), {"Person", {"ann"}}));
  must(graph->write({.placement = Placement::kAside}, [&](Draft& draft) -> Result<Json> {
    if (people_in(draft.base.snapshot).rows.empty()) return Json();
    return fail(Reason::kConstraintViolation, "ann is in the way");
  }));
}

TEST(Purge, NoPinKeepsASegmentThatAFastClockHasDated) {
  for (const int ahead_milliseconds : {1, 200, 3'600'000}) {
    const auto clock = std::make_shared<SettableClock>();
    const TestGraph graph(people_schema(false), Backend::kMemory, {.environment = clock});
    const LoadPin pin = must(LoadPin::take(*graph));
    clock->error = std::chrono::milliseconds(ahead_milliseconds);
    must(put_person(*graph, "ann", kLeak));
    must(graph->optimize("main"));
    clock->error = {};
    must(purge(*graph, {"Person", {"ann"}}));
    EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak)) << ahead_milliseconds;
  }
}

// Lets something happen just after the first listing of everything that follows a purge's switch.
class SweptStore final : public ForwardingStore {
 public:
  SweptStore(const TestGraph& graph, std::function<void()> meanwhile)
      : ForwardingStore(graph.another_store()),
        retention_(&graph->context().logs->retention()),
        meanwhile_(std::move(meanwhile)) {}

  Status list(const std::string& prefix,
              const std::function<Status(const ObjectInfo&)>& visit) override {
    OG_TRY(inner().list(prefix, visit));
    if (prefix.empty() && meanwhile_ && must(retention_->renew())->last_purge > 0) {
      std::exchange(meanwhile_, nullptr)();
    }
    return {};
  }

 private:
  Retention* retention_;
  std::function<void()> meanwhile_;
};

TEST(Purge, NoPinKeepsAFoldThatWasMadeBeforeItsProcessHeardOfThePurge) {
  const TestGraph graph(people_schema(false));
  const LoadPin pin = must(LoadPin::take(*graph));
  must(put_person(*graph, "ann", kLeak));
  Snapshot old = must(graph->head("main"))->snapshot;
  bool has_folded = false;
  const auto store = std::make_shared<SweptStore>(graph, [&] {
    graph.environment().sleep(std::chrono::milliseconds(10));
    must(fold_tails_of(old, std::vector{old.schema().types[0]->id}));
    has_folded = true;
  });
  must(purge(*must(Graph::open(store, graph.options())), {"Person", {"ann"}}));
  EXPECT_TRUE(has_folded);
  EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
}

// A purge's sweeps heed no pin. Taking the pins away makes a cleanup do the same, at any moment.
void sweep_past_pins(const TestGraph& graph) {
  std::vector<std::string> pins;
  must(graph->objects().list("pins/", [&](const ObjectInfo& pin) {
    pins.push_back(pin.key);
    return Status();
  }));
  must(graph->objects().remove(pins));
  must(clean_up(*graph.another_handle(), {.keep = 100}));
}

// A load of edges reads its own segment of nodes. One without them misses it only at the commit.
TEST(Purge, ALoadWhoseSegmentsAreSweptStoresThemAgain) {
  for (const bool has_edge : {false, true}) {
    for (const std::string branch : {"main", "new"}) {
      const TestGraph graph(
          "node Person { name: String @key note: String? @unique }\n"
          "edge Knows: Person -> Person @card(0..1)");
      must(put_person(*graph, "ann", "stays"));
      int sweeps_left = 2;
      const auto sweep = [&](const LoadProgress& progress) {
        if (progress.phase != LoadProgress::Phase::kCommitting || sweeps_left == 0) return;
        --sweeps_left;
        sweep_past_pins(graph);
      };
      std::string lines = R"({"type":"Person","data":{"name":"bob"}})";
      if (has_edge)
        lines +=
            "\n"
            R"({"edge":"Knows","from":"bob","to":"ann"})";
      StringSource rows(lines);
      must(load(*graph, rows, {.from = "main", .on_progress = sweep, .tuning = {.inline_bytes = 0}},
                {.branch = branch}));

      EXPECT_EQ(sweeps_left, 0);
      EXPECT_EQ(people_in(must(graph.another_handle()->head(branch))->snapshot).rows.size(),
                has_edge ? 3U : 2U);
      EXPECT_TRUE(must(verify_graph(*graph)).problems.empty());
    }
  }
}

TEST(Purge, AWriteReportsALostSegmentHoweverManyCleanupsItMeets) {
  const TestGraph graph(people_schema(false));
  must(put_person(*graph, "ann", "stays"));
  must(graph->optimize("main"));
  int attempts = 0;
  const auto written = graph->write({.placement = Placement::kAside}, [&](Draft&) -> Result<Json> {
    ++attempts;
    must(graph->objects().put("segments/" + graph.environment().new_ulid().text(), "garbage"));
    sweep_past_pins(graph);
    return corrupt("segments/lost", "the segment is missing");
  });
  EXPECT_EQ(must_fail(written).reason(), Reason::kCorrupt);
  EXPECT_GT(attempts, 1);
  EXPECT_LE(attempts, 5);
}

TEST(Purge, APauseThatAFastClockHasDatedEndsAfterItsLength) {
  const TestGraph graph(people_schema(false));
  GraphContext& context = graph->context();
  RetentionRecord paused{.format = 2};
  paused.pause = {context.now() + std::chrono::seconds(29), std::chrono::seconds(20)};
  ASSERT_TRUE(must(context.logs->retention().append(paused)));
  const RetentionPtr after =
      must(wait_out_pause(context, paused.epoch, context.deadline_in(std::chrono::seconds(25))));
  EXPECT_FALSE(after->pause.has_value());
}

TEST(Purge, ItsPauseEndsBeforeAWriteWouldTimeOut) {
  const TestGraph graph(people_schema(false));
  Retention& retention = graph->context().logs->retention();
  HistoryRewrite rewrite(must(open_for_survey(*graph)), must(retention.renew()), {}, {});
  must(rewrite.look());
  must(rewrite.install(std::chrono::minutes(5), [](RetentionRecord&) {}));
  const RetentionRecord paused = must(retention.read(must(retention.renew())->epoch - 1));
  EXPECT_LT(paused.pause.value().length, WriteOptions().timeout);
}

TEST(Purge, AHistoryOfManyArchivePartsIsBackedUpAndCleaned) {
  const TestGraph graph(people_schema(false));
  const Ulid first = must(put_person(*graph, "ann", kLeak)).commit->id;
  for (int count = 0; count < 140; ++count) {
    must(put_person(*graph, "bob", std::to_string(count)));
    must(graph->finish_maintenance());
  }
  const auto place = std::make_shared<MemoryStore>(graph.options().environment);
  must(back_up(*graph, place));
  EXPECT_TRUE(all_stored_bytes(*place).contains(kLeak));

  must(purge(*graph, {"Person", {"ann"}, "note"}));
  for (const uint64_t keep : {200, 70, 1}) {
    must(clean_up(*graph, {.keep = keep}));
    must(back_up(*graph, place));
    EXPECT_FALSE(all_stored_bytes(*place).contains(kLeak));
    const auto copy = must(Graph::open(place, graph.options()));
    EXPECT_TRUE(must(verify_graph(*copy)).problems.empty());
    EXPECT_EQ(copy->state_at(first).has_value(), keep == 200);
    EXPECT_EQ(people_in(must(copy->head("main"))->snapshot).rows.at("Person bob").at("note"),
              "139");
  }
}

// Whoever purges through this puts the purge in force, and leaves the old objects.
class HoardingStore final : public ForwardingStore {
 public:
  explicit HoardingStore(std::shared_ptr<ObjectStore> store) : ForwardingStore(std::move(store)) {}

  Status remove(std::span<const std::string> /*keys*/) override {
    return fail(Reason::kPermissionDenied, "it removes nothing");
  }
};

class InterruptedListingStore final : public ForwardingStore {
 public:
  InterruptedListingStore(std::shared_ptr<ObjectStore> store, std::function<void()> meanwhile)
      : ForwardingStore(std::move(store)), meanwhile_(std::move(meanwhile)) {}

  Status list(const std::string& prefix,
              const std::function<Status(const ObjectInfo&)>& visit) override {
    if (meanwhile_) std::exchange(meanwhile_, nullptr)();
    return inner().list(prefix, visit);
  }

 private:
  std::function<void()> meanwhile_;
};

TEST(Purge, ABackupThatItOvertakesStartsAgain) {
  const TestGraph graph(people_schema(false));
  for (const char* name : {"ann", "bob", "cy"}) {
    must(put_person(*graph, name, name == std::string_view("ann") ? kLeak : "stays"));
    must(graph->optimize("main"));
  }
  const auto hoarder =
      must(Graph::open(std::make_shared<HoardingStore>(graph.another_store()), graph.options()));
  const auto place = std::make_shared<MemoryStore>(graph.options().environment);
  const auto purge_meanwhile = [&] {
    EXPECT_FALSE(purge(*hoarder, {"Person", {"ann"}}).has_value());
  };
  must(back_up(*graph, std::make_shared<InterruptedListingStore>(place, purge_meanwhile)));

  EXPECT_FALSE(all_stored_bytes(*place).contains(kLeak));
  const auto copy = must(Graph::open(place, graph.options()));
  EXPECT_TRUE(must(verify_graph(*copy)).problems.empty());
  EXPECT_EQ(people_in(must(copy->head("main"))->snapshot).rows.size(), 2U);
}

// Lets another process in after a purge has been planned, and just before it pauses the writers.
class LatePauseStore final : public ForwardingStore {
 public:
  LatePauseStore(std::shared_ptr<ObjectStore> store, std::function<void()> meanwhile)
      : ForwardingStore(std::move(store)), meanwhile_(std::move(meanwhile)) {}

  Result<CreateOutcome> create(const std::string& key, std::string_view bytes) override {
    if (key.starts_with("retention/log/") && meanwhile_) std::exchange(meanwhile_, nullptr)();
    return inner().create(key, bytes);
  }

 private:
  std::function<void()> meanwhile_;
};

TEST(Purge, ItAnswersForWhatIsCommittedAfterItWasPlanned) {
  const auto schema = [](std::string_view size) {
    return fmt::format(
        "node Team {{ name: String @key size: {} }}\n"
        "node Member {{ name: String @key }}\n"
        "edge In: Member -> Team @card(1..1)\n",
        size);
  };
  const TestGraph graph(schema("I32?"));
  const auto add = [&](const std::string& lines) {
    StringSource input(lines);
    must(load(*graph, input, {.mode = LoadMode::kMerge}, {}));
  };
  const auto expect_refusal = [&](const PurgeRequest& request, std::function<void()> meanwhile) {
    const auto late = std::make_shared<LatePauseStore>(graph.another_store(), std::move(meanwhile));
    const auto outcome = purge(*must(Graph::open(late, graph.options())), request);
    ASSERT_FALSE(outcome.has_value());
    EXPECT_EQ(outcome.error().reason(), Reason::kConstraintViolation) << outcome.error().message();
  };
  add(R"({"type": "Team", "data": {"name": "red", "size": 1}})");

  expect_refusal({"Team", {"red"}}, [&] {
    add(R"({"type": "Member", "data": {"name": "ann"}})"
        "\n"
        R"({"edge": "In", "from": "ann", "to": "red"})");
  });
  expect_refusal({"Team", {"red"}, "size"}, [&] {
    const SchemaPtr required = must(parse_schema(schema("I32"), "teams.pg", graph.environment()));
    must(apply_schema(*graph, *required, {}, DataLoss::kRefuse));
  });
  EXPECT_TRUE(must(list_purges(*graph)).empty());
  EXPECT_TRUE(must(verify_graph(*graph)).problems.empty());
}

TEST(Purge, ACleanupSparesWhatItReplacesForAsLongAsAReadMayLast) {
  TestGraph graph(people_schema(false));
  must(put_person(*graph, "ann", kLeak));
  must(put_person(*graph, "bob", "stays"));
  must(graph->optimize("main"));
  must(put_person(*graph, "ann", "changed"));
  const CleanupPolicy policy{.keep = 1, .older_than = std::chrono::hours(1)};
  graph.environment().sleep(std::chrono::hours(2));
  const BranchStatePtr being_read = must(graph.another_handle()->head("main"));

  must(clean_up(*graph, policy));
  must(clean_up(*graph, policy));
  EXPECT_EQ(people_in(being_read->snapshot).rows.size(), 2U);

  graph.environment().sleep(std::chrono::hours(2));
  must(clean_up(*graph, policy));
  EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
}

// Cannot store the objects whose keys start in one way.
class PartlyFullStore final : public ForwardingStore {
 public:
  PartlyFullStore(std::shared_ptr<ObjectStore> store, std::string prefix)
      : ForwardingStore(std::move(store)), prefix_(std::move(prefix)) {}

  Status put(const std::string& key, std::string_view bytes) override {
    OG_TRY(check_room(key));
    return inner().put(key, bytes);
  }
  Result<std::unique_ptr<ObjectWriter>> open_writer(const std::string& key) override {
    OG_TRY(check_room(key));
    return inner().open_writer(key);
  }

 private:
  Status check_room(const std::string& key) const {
    return key.starts_with(prefix_) ? fail(Reason::kStorageUnavailable, "no room") : Status();
  }

  std::string prefix_;
};

class InterruptedRemovalStore final : public ForwardingStore {
 public:
  InterruptedRemovalStore(std::shared_ptr<ObjectStore> store, std::function<void()> meanwhile)
      : ForwardingStore(std::move(store)), meanwhile_(std::move(meanwhile)) {}

  Status remove(std::span<const std::string> keys) override {
    if (meanwhile_) std::exchange(meanwhile_, nullptr)();
    return inner().remove(keys);
  }

 private:
  std::function<void()> meanwhile_;
};

TEST(Purge, ACleanupLeavesTheMarksToOneThatHasDroppedMore) {
  const TestGraph graph(people_schema(false));
  must(put_person(*graph, "bob", "taken"));
  must(graph->write({}, [&](Draft& draft) -> Result<Json> {
    const Ordinal bob = 0;
    OG_TRY(DraftWriter(draft).erase_all(*draft.base.snapshot.schema().types[0], {&bob, 1},
                                        kOnWholeRow));
    return Json();
  }));
  for (int turn = 0; turn < 8; ++turn) {
    must(put_person(*graph, "ann", std::to_string(turn)));
    if (turn == 5) must(graph->optimize("main"));
  }
  uint64_t dropped_meanwhile = 0;
  const auto store = std::make_shared<InterruptedRemovalStore>(graph.another_store(), [&] {
    dropped_meanwhile = must(clean_up(*graph, {.keep = 1})).commits;
  });
  must(clean_up(*must(Graph::open(store, graph.options())), {.keep = 5}));
  EXPECT_EQ(dropped_meanwhile, 4U);
}

TEST(Purge, ACleanupReportsWhatItLeavesUndone) {
  const TestGraph graph(people_schema(false));
  std::string lines;
  for (int person = 0; person < 300; ++person) {
    lines += fmt::format(R"({{"type": "Person", "data": {{"name": "{}"}}}})", person) + '\n';
  }
  StringSource input(lines);
  must(load(*graph, input, {.mode = LoadMode::kMerge}, {}));
  must(put_person(*graph, "ann", kLeak));
  must(optimize_all(*graph, {"main"}, {}));
  must(put_person(*graph, "ann", "changed"));
  const auto clean_without_room_for = [&](const std::string& prefix) {
    const auto store = std::make_shared<PartlyFullStore>(graph.another_store(), prefix);
    return must(clean_up(*must(Graph::open(store, graph.options())), {.keep = 1}));
  };

  EXPECT_EQ(clean_without_room_for("segments/").postponed_rewrite, "no room");
  EXPECT_TRUE(all_stored_bytes(graph->objects()).contains(kLeak));

  const CleanupReport report = clean_without_room_for("indexes/");
  EXPECT_EQ(report.postponed_rewrite, "");
  EXPECT_TRUE(report.index_failure.has_value());
  EXPECT_FALSE(all_stored_bytes(graph->objects()).contains(kLeak));
}

TEST(Purge, AnEmptyViewWithItsLabelReplacesNoLaterOne) {
  const TestGraph graph(people_schema(false));
  const auto later = std::make_shared<View>(View::empty(graph->context().segments, 0));
  later->slot = 3;
  ViewCell cell;
  cell.offer(later);
  EXPECT_EQ(cell.offer(std::make_shared<View>(View::empty(graph->context().segments, 1))), later);
}

TEST(Purge, ItsFenceIsReadFromTheArchiveThoughTheLogStillHasIt) {
  const TestGraph graph(people_schema(false));
  StringSource rows(R"({"type":"Person","data":{"name":"ann"}})");
  must(load(*graph, rows, {.tuning = {}}, {}));
  must(purge(*graph, {"Person", {"ann"}}));

  const auto cold = graph.another_handle();
  LogStore& logs = *cold->context().logs;
  const Slot fence = must(logs.retention().renew())->rewrite.archive_of(kMainBranch)->last;
  LeasedLog log = logs.open_log(kMainBranch);
  const uint64_t archived = must(log.read(fence, fence)).front().hash();
  ASSERT_NE(must(log.unchecked().read(fence, fence)).front().hash(), archived);
  const Record first = must(log.read_after(fence - 1)).front();
  EXPECT_TRUE(first.slot() > fence || first.hash() == archived);
}

}  // namespace
}  // namespace omnigraph::testing
