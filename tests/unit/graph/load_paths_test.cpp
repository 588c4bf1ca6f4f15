// The inline path is the model of the bulk path: both get the same random loads, and the bulk one
// also has to get past another writer at its commit point.

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "base/strings.h"
#include "support/test_graph.h"
#include "text/chunk_reader.h"
#include "transfer/export/export.h"
#include "transfer/load.h"
#include "write/draft_writer.h"
#include "write/migrate/migrate.h"
#include "write/stream_state.h"

namespace omnigraph::testing {
namespace {

constexpr std::string_view kLoadPathsSchema = R"(
  node Person { name: String @key  age: I32  code: I64? @unique  tags: [String]? }
  node Note { text: String? }
  edge Knows: Person -> Person @card(0..4) { since: Date?  weight: F32? }
  edge Likes: Person -> Person { stars: U64?  @key(@src, @dst) }
  edge Author: Note -> Person @card(1..))";

constexpr int kLoadedPeople = 10;

class RandomRows {
 public:
  explicit RandomRows(uint64_t seed) : random_(seed) {}

  int below(int limit) { return static_cast<int>(random_() % limit); }
  std::string person() { return fmt::format("p{}", below(kLoadedPeople)); }

  std::string lines() {
    std::vector<std::string> lines;
    if (below(3) > 0) add_people(lines);
    for (int count = below(2) * below(6); count > 0; --count) {
      lines.push_back(edge("Knows", below(3) == 0 ? "" : fmt::format("k{}", below(12)), person(),
                           sometimes(R"("since":{})", 20000) + sometimes(R"("weight":{}.5)", 9)));
    }
    for (int count = below(2) * below(4); count > 0; --count) {
      lines.push_back(edge("Likes", "", person(), sometimes(R"("stars":{})", 5)));
    }
    for (int count = below(4) == 0 ? 1 + below(2) : 0; count > 0; --count) {
      const std::string note = fmt::format("n{}", below(5));
      lines.push_back(fmt::format(R"({{"type":"Note","id":"{}"}})", note));
      if (below(6) > 0) lines.push_back(edge("Author", fmt::format("a{}", below(8)), note, ""));
    }
    std::ranges::shuffle(lines, random_);
    return fmt::format("{}\n", fmt::join(lines, "\n"));
  }

 private:
  std::string sometimes(std::string_view member, int limit) {
    return below(2) == 0 ? "" : fmt::format(fmt::runtime(member), below(limit)) + ",";
  }
  static std::string data(std::string members) {
    if (!members.empty()) members.pop_back();
    return R"("data":{)" + members + "}";
  }
  std::string edge(std::string_view type, const std::string& id, const std::string& from,
                   const std::string& members) {
    return fmt::format(R"({{"edge":"{}",{}"from":"{}","to":"{}",{}}})", type,
                       id.empty() ? "" : fmt::format(R"("id":"{}",)", id), from, person(),
                       data(members));
  }
  void add_people(std::vector<std::string>& lines) {
    const int share = 1 + below(10);
    for (int person = 0; person < kLoadedPeople; ++person) {
      if (below(10) >= share) continue;
      std::string members = fmt::format(R"("name":"p{}",)", person);
      if (below(25) > 0) members += fmt::format(R"("age":{},)", below(90));
      members += sometimes(R"("code":{})", 60) + sometimes(R"("tags":["t{}"])", 3);
      lines.push_back(fmt::format(R"({{"type":"Person",{}}})", data(members)));
    }
  }

  std::mt19937_64 random_;
};

Result<LoadOutcome> load_text(Graph& graph, std::string_view text, const LoadOptions& options,
                              WriteOptions write = {.on_conflict = OnConflict::kRetry}) {
  StringSource input(text);
  return load(graph, input, options, std::move(write));
}

// Generated ids differ from graph to graph, so they are blanked.
std::vector<std::string> exported_rows(Graph& graph, size_t memory_bytes = kMiB) {
  StringSink out;
  must(export_rows(must(graph.head("main"))->snapshot, {.memory_bytes = memory_bytes}, out));
  std::vector<std::string> rows;
  for (const std::string_view line : split(out.text, '\n')) {
    std::string& row = rows.emplace_back(line);
    const size_t id = row.find(R"("id":"0)");
    if (id != std::string::npos) row.erase(id + 6, Ulid::kTextSize);
  }
  std::ranges::sort(rows);
  return rows;
}

// One graph, and the stream tokens that it had when last asked.
struct LoadedSide {
  TestGraph graph{kLoadPathsSchema};
  std::map<std::string, std::string> tokens;

  // '-' for a key with no token, '=' if it has stayed and '>' if it has moved.
  std::string token_moves() {
    const Snapshot snapshot = must(graph->head("main"))->snapshot;
    std::string moves;
    for (const auto& [type, prefix] : {std::pair("Person", 'p'), {"Knows", 'k'}}) {
      for (int number = 0; number < 12; ++number) {
        const std::string id = prefix + std::to_string(number);
        const std::string now =
            must(find_stream_state(snapshot, snapshot.schema().find_table(type)->id, id));
        moves += now.empty() ? '-' : now == tokens[id] ? '=' : '>';
        tokens[id] = now;
      }
    }
    return moves;
  }
};

// What another process might commit: a small load, or a streamed write or deletion.
bool write_as_rival(Graph& graph, uint64_t seed) {
  RandomRows random(seed);
  if (random.below(3) == 0) {
    const LoadMode mode = random.below(4) == 0 ? LoadMode::kOverwrite : LoadMode::kMerge;
    const size_t inline_bytes = random.below(2) == 0 ? 0 : kMiB;
    return load_text(graph, random.lines(),
                     {.mode = mode, .tuning = {.inline_bytes = inline_bytes}})
        .has_value();
  }
  const bool is_edge = random.below(3) == 0;
  const bool deletes = random.below(3) == 0;
  const std::string id = is_edge ? fmt::format("k{}", random.below(12)) : random.person();
  const Entity entity =
      is_edge
          ? Entity{id, random.person(), random.person(), {Value(random.below(9)), Value()}}
          : Entity{
                id, "", "", {Value(id), Value(random.below(90)), Value(random.below(60)), Value()}};
  std::string stream;
  StreamState{.token = sha256(std::to_string(seed))}.encode(stream);
  const Prepare prepare = [&](Draft& draft) -> Result<Json> {
    const EntityType& type = *draft.base.snapshot.schema().find_table(is_edge ? "Knows" : "Person");
    DraftWriter writer(draft);
    if (!deletes) {
      OG_TRY(writer.put(type, entity, stream));
    } else if (const auto ordinal = OG_TRY(draft.base.snapshot.table(type.id).find(id))) {
      OG_TRY(writer.erase(type, *ordinal, stream));
    }
    OG_TRY(writer.validate());
    return Json();
  };
  return graph.write({}, prepare).has_value();
}

std::string verdict_of(const Result<LoadOutcome>& outcome) {
  return outcome ? "loaded" : outcome.error().message();
}

// Returns the number of loads that got past a rival's commit.
int compare_load_paths(uint64_t seed, int steps) {
  RandomRows random(seed);
  LoadedSide model;
  LoadedSide bulk;
  const std::shared_ptr<Graph> rival = bulk.graph.another_handle();
  int raced = 0;
  for (int step = 0; step < steps && !::testing::Test::HasFailure(); ++step) {
    const std::string text = random.lines();
    const auto mode = static_cast<LoadMode>(random.below(4));
    const uint64_t rival_seed = seed * 1000 + step;
    SCOPED_TRACE(fmt::format("seed {} step {} {}\n{}", seed, step, load_mode_name(mode), text));

    bool wants_race = random.below(2) == 0;
    bool rival_wrote = false;
    LoadOptions options{.mode = mode,
                        .tuning = {.inline_bytes = 0,
                                   .chunk_bytes = size_t{40} << random.below(5),
                                   .memory_bytes = random.below(2) * kMiB,
                                   .id_map_bytes = random.below(2) * kMiB}};
    options.on_progress = [&](const LoadProgress& progress) {
      if (progress.phase != LoadProgress::Phase::kCommitting) return;
      if (std::exchange(wants_race, false)) rival_wrote = write_as_rival(*rival, rival_seed);
    };
    const Result<LoadOutcome> actual = load_text(*bulk.graph, text, options);

    // A refusal may be an answer about the state before the rival's commit.
    const bool was_refused_before = rival_wrote && !actual &&
                                    !load_text(*model.graph, text, {.mode = mode, .from = "main"},
                                               {.branch = fmt::format("trial{}", step)});
    if (rival_wrote) {
      EXPECT_TRUE(write_as_rival(*model.graph, rival_seed));
    }
    if (!was_refused_before) {
      const Result<LoadOutcome> expected = load_text(*model.graph, text, {.mode = mode});
      EXPECT_EQ(actual.has_value(), expected.has_value())
          << "bulk: " << verdict_of(actual) << "\ninline: " << verdict_of(expected);
    }
    if (!actual) {
      const Reason reason = actual.error().reason();
      EXPECT_TRUE(reason == Reason::kConstraintViolation || reason == Reason::kKeyConflict)
          << verdict_of(actual);
    }
    raced += rival_wrote && actual ? 1 : 0;
    if (random.below(8) == 0) must(bulk.graph->optimize("main"));
    if (random.below(8) == 0) bulk.graph.reopen();
    EXPECT_EQ(exported_rows(*bulk.graph, random.below(2) * kMiB), exported_rows(*model.graph));
    EXPECT_EQ(bulk.token_moves(), model.token_moves());
  }
  return raced;
}

TEST(LoadPaths, AgreeOnRowsRefusalsAndStreamTokens) {
  const char* scale = std::getenv("OMNIGRAPH_TEST_SCALE");
  const int seeds = scale != nullptr && std::string_view(scale) == "full" ? 1000 : 10;
  int raced = 0;
  for (int seed = 1; seed <= seeds && !HasFailure(); ++seed) raced += compare_load_paths(seed, 40);
  EXPECT_GT(raced, seeds);
}

uint64_t loaded_rows(const LoadOutcome& outcome) {
  uint64_t rows = 0;
  for (const LoadedTable& table : outcome.tables) rows += table.rows;
  return rows;
}

// The load's own checks are the model of the screen: it rejects rows just when they would refuse
// the whole, and they accept what it leaves.
TEST(LoadPaths, RejectRowsJustWhenTheWholeIsRefused) {
  uint64_t rejected = 0;
  for (uint64_t seed = 1; seed <= 6 && !HasFailure(); ++seed) {
    RandomRows random(seed);
    const TestGraph small(kLoadPathsSchema);
    const TestGraph bulk(kLoadPathsSchema);
    for (int step = 0; step < 25 && !HasFailure(); ++step) {
      const std::string text = random.lines();
      const auto mode = static_cast<LoadMode>(random.below(4));
      SCOPED_TRACE(fmt::format("seed {} step {} {}\n{}", seed, step, load_mode_name(mode), text));
      const bool is_good = load_text(*small, text, {.mode = mode, .from = "main"},
                                     {.branch = fmt::format("trial{}", step)})
                               .has_value();
      const auto expected = load_text(*small, text, {.mode = mode, .rejects_bytes = kMiB});
      const auto actual = load_text(
          *bulk, text,
          {.mode = mode, .rejects_bytes = kMiB, .tuning = {.inline_bytes = 0, .chunk_bytes = 80}});
      ASSERT_EQ(actual.has_value(), expected.has_value())
          << verdict_of(actual) << verdict_of(expected);
      EXPECT_EQ(exported_rows(*bulk), exported_rows(*small));
      if (!expected) {
        // No one row is to blame if a stored node is left without the edges that it needs.
        EXPECT_TRUE(mode == LoadMode::kOverwrite || verdict_of(expected).contains("(min 1)"))
            << verdict_of(expected);
        EXPECT_FALSE(is_good);
        continue;
      }
      rejected += expected->rejected.value();
      EXPECT_EQ(expected->rejected == 0, is_good);
      EXPECT_EQ(actual->rejects, expected->rejects);
      EXPECT_EQ(count_line_ends(*expected->rejects), expected->rejected);
      if (!merges_rows(mode)) {
        EXPECT_EQ(loaded_rows(*expected) + expected->rejected.value(),
                  count_line_ends(text) - (text == "\n"));
      } else if (is_good) {
        const std::vector<std::string> once = exported_rows(*small);
        must(load_text(*small, text, {.mode = mode}));
        must(load_text(*bulk, text, {.mode = mode, .tuning = {.inline_bytes = 0}}));
        EXPECT_EQ(exported_rows(*small), once);
        EXPECT_EQ(exported_rows(*bulk), once);
      }
    }
  }
  EXPECT_GT(rejected, 100);
}

TEST(LoadPaths, ReadEveryLayoutOfJsonWhereverItsChunksEnd) {
  const std::vector<std::string> rows{R"({"name": "a,\"]}{[\\", "age": 1, "tags": ["]", ","]})",
                                      "{\r\n \"name\":\n\n\"b\"\n, \"age\": 2,\n\"tags\": [\n]\n}",
                                      R"({"name": "c", "age": 3})"};
  const auto load_in_chunks = [](const std::string& text, size_t chunk_bytes) {
    const TestGraph graph(kLoadPathsSchema);
    const auto outcome =
        load_text(*graph, text,
                  {.csv = CsvOptions{.type = "Person"}, .tuning = {.chunk_bytes = chunk_bytes}});
    return outcome ? exported_rows(*graph) : std::vector{outcome.error().message()};
  };
  const std::string sequence = fmt::format("{}", fmt::join(rows, "\r\n\r\n"));
  const std::string open_array = fmt::format("\n [{}", fmt::join(rows, ","));
  const std::vector<std::string> expected = load_in_chunks(sequence, kMiB);
  ASSERT_EQ(expected.size(), rows.size() + 1);
  for (size_t chunk_bytes = 4; chunk_bytes < sequence.size(); chunk_bytes += 3) {
    EXPECT_EQ(load_in_chunks(sequence, chunk_bytes), expected);
    EXPECT_EQ(load_in_chunks(open_array + "\n]\n", chunk_bytes), expected);
    for (const char* end : {"", ",", "] ["}) {
      EXPECT_TRUE(load_in_chunks(open_array + end, chunk_bytes)[0].contains("JSON array"));
    }
  }
}

class BulkLoadRace : public ::testing::Test {
 protected:
  static std::string person(std::string_view name, int age) {
    return fmt::format(R"({{"type":"Person","data":{{"name":"{}","age":{}}}}})", name, age) + "\n";
  }

  // Loads p1 and p2 over p1 and p3, and lets the rival commit before the first attempt does.
  Result<LoadOutcome> race(LoadMode mode, const std::function<void()>& rival,
                           WriteOptions write = {}) {
    must(load_text(*graph_, person("p1", 1) + person("p3", 1), {.mode = LoadMode::kOverwrite}));
    attempts_ = 0;
    LoadOptions options{.mode = mode, .tuning = {.inline_bytes = 0}};
    options.on_progress = [&](const LoadProgress& progress) {
      if (progress.phase == LoadProgress::Phase::kCommitting && attempts_++ == 0) rival();
    };
    return load_text(*graph_, person("p1", 2) + person("p2", 2), options, std::move(write));
  }

  std::function<void()> rival_loads(std::string text) {
    return [this, text] { must(load_text(*rival_, text, {})); };
  }

  TestGraph graph_{kLoadPathsSchema};
  std::shared_ptr<Graph> rival_ = graph_.another_handle();
  int attempts_ = 0;
};

TEST_F(BulkLoadRace, WritesItsSegmentsAgainOnlyIfTheyCollide) {
  for (const auto& [name, attempts] : {std::pair("p9", 1), {"p3", 1}, {"p1", 1}, {"p2", 2}}) {
    must(race(LoadMode::kMerge, rival_loads(person(name, 7))));
    EXPECT_EQ(attempts_, attempts) << "the rival wrote " << name;
  }
}

TEST_F(BulkLoadRace, AddsNoEdgeThatARivalHasMergedMeanwhile) {
  const auto knows = [](int since) {
    return fmt::format(R"({{"edge":"Knows","from":"p1","to":"p1","data":{{"since":{}}}}})", since);
  };
  must(load_text(*graph_, person("p1", 1), {}));
  for (const auto& [ours, theirs, attempts, edges] : {std::tuple(1, 1, 2, 1), {2, 3, 1, 3}}) {
    attempts_ = 0;
    const auto rival = rival_loads(knows(theirs));
    LoadOptions options{.tuning = {.inline_bytes = 0}};
    options.on_progress = [&](const LoadProgress& progress) {
      if (progress.phase == LoadProgress::Phase::kCommitting && attempts_++ == 0) rival();
    };
    must(load_text(*graph_, knows(ours), options));
    const Snapshot snapshot = must(graph_->head("main"))->snapshot;
    EXPECT_EQ(snapshot.table(snapshot.schema().find_table("Knows")->id).row_count(), edges);
    EXPECT_EQ(attempts_, attempts);
  }
}

TEST_F(BulkLoadRace, AnOverwriteConflictsOnlyWithItsOwnTables) {
  const Error conflict = must_fail(race(LoadMode::kOverwrite, rival_loads(person("p3", 7))));
  EXPECT_EQ(conflict.reason(), Reason::kReadSetConflict);
  EXPECT_EQ(conflict.details()["read_set_conflict"]["member"], Json("node:Person"));

  must(race(LoadMode::kOverwrite, rival_loads(person("p3", 7)),
            {.on_conflict = OnConflict::kRetry}));
  must(race(LoadMode::kOverwrite, rival_loads(R"({"edge":"Likes","from":"p1","to":"p1"})")));
  EXPECT_EQ(attempts_, 1);
  EXPECT_EQ(must_fail(race(LoadMode::kOverwrite,
                           rival_loads(R"({"edge":"Likes","from":"p1","to":"p3"})")))
                .reason(),
            Reason::kConstraintViolation);
}

TEST_F(BulkLoadRace, DoesNotUndoARivalsChangeToWhatItMayNotWrite) {
  const Grant all_but_age{.hidden = {{"Person", "age"}}};
  const WriteOptions write{.rights = {.writable = Visibility::of_grants({all_but_age})}};
  for (const LoadMode mode : {LoadMode::kMerge, LoadMode::kUpsert}) {
    for (const std::string_view aged : {"p1", "p3"}) {
      must(load_text(*graph_, person("p1", 1) + person("p3", 1), {.mode = LoadMode::kOverwrite}));
      attempts_ = 0;
      const auto rival = rival_loads(person(aged, 7));
      LoadOptions options{.mode = mode, .tuning = {.inline_bytes = 0}};
      options.on_progress = [&](const LoadProgress& progress) {
        if (progress.phase == LoadProgress::Phase::kCommitting && attempts_++ == 0) rival();
      };
      Result<LoadOutcome> loaded = load_text(
          *graph_, R"({"type":"Person","data":{"name":"p1","age":1,"code":5}})", options, write);
      if (aged == "p1") {
        EXPECT_EQ(must_fail(std::move(loaded)).reason(), Reason::kForbidden);
      } else {
        must(std::move(loaded));
      }
    }
  }
}

TEST_F(BulkLoadRace, FollowsASchemaThatWasAppliedMeanwhile) {
  const auto migrate = [&] {
    must(rival_->write({}, [](Draft& draft) -> Result<Json> {
      Schema schema = draft.base.snapshot.schema();
      EntityType type = *schema.types[0];
      type.properties.push_back({PropertyId{77}, type.next_column, "city", {.nullable = true}});
      type.next_column = ColumnId{static_cast<uint32_t>(type.next_column) + 1};
      schema.types[0] = std::make_shared<const EntityType>(type);
      draft.editor.set_schema(std::make_shared<const Schema>(schema));
      return Json();
    }));
  };
  must(race(LoadMode::kMerge, migrate));
  EXPECT_EQ(
      exported_rows(*graph_)[2],
      R"({"type":"Person","data":{"id":"p2","name":"p2","age":2,"code":null,"tags":null,"city":null}})");
}

TEST(LoadPaths, KeepAWrittenNullWhoseTypeIsConvertedMeanwhile) {
  for (const LoadMode mode : {LoadMode::kMerge, LoadMode::kUpsert}) {
    const TestGraph graph("node A { k: I32 @key  s: String? }");
    const std::shared_ptr<Graph> rival = graph.another_handle();
    must(load_text(*graph, R"({"type":"A","data":{"k":1,"s":"5"}})", {}));
    const SchemaPtr next = must(parse_schema(
        "node A { k: I32 @key  s: I64? @default(7) @convert_from(String?, cast($old, I64)) }",
        "next.pg", graph.environment()));
    bool has_migrated = false;
    LoadOptions options{.mode = mode, .tuning = {.inline_bytes = 0}};
    options.on_progress = [&](const LoadProgress& progress) {
      if (progress.phase != LoadProgress::Phase::kCommitting) return;
      if (std::exchange(has_migrated, true)) return;
      must(apply_schema(*rival, *next, {}, DataLoss::kRefuse));
    };
    must(load_text(*graph, R"({"type":"A","data":{"k":1,"s":null}})", options));
    EXPECT_TRUE(has_migrated);
    EXPECT_EQ(exported_rows(*graph).back(), R"({"type":"A","data":{"id":"1","k":1,"s":null}})");
  }
}

}  // namespace
}  // namespace omnigraph::testing
