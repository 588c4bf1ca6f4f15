#include "db/database.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "base/io.h"
#include "support/results.h"
#include "support/rows.h"
#include "transfer/load.h"

namespace omnigraph {
namespace {

using namespace std::chrono_literals;
using testing::must;
using testing::must_fail;

constexpr std::string_view kSchema = "node T { k: String @key  n: I64  owner: String? }";
constexpr std::string_view kPairs =
    "query q() { match { $a: T $b: T } return { $a.n as a, $b.n as b } }";

class Databases : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(directory_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(directory_); }

  std::string place(std::string_view name) const { return fmt::format("{}/{}", directory_, name); }

  // With the rows t0, t1…, whose `n` is their number.
  std::shared_ptr<Database> create(std::string_view name, int rows, DatabaseOptions options = {}) {
    const SchemaPtr schema = must(parse_schema(kSchema, "schema", *seeded_environment(1)));
    auto database = must(Database::create(place(name), schema, std::move(options)));
    std::string lines;
    for (int n = 0; n < rows; ++n) {
      lines += fmt::format("{{\"type\":\"T\",\"data\":{{\"k\":\"t{0}\",\"n\":{0}}}}}\n", n);
    }
    StringSource input(lines);
    must(load(database->graph(), input, {}, {}));
    return database;
  }

  static Result<QueryAnswer> ask(const Database& database, std::string_view text,
                                 const Interrupt& interrupt = {}) {
    const Script script = OG_TRY(database.script(text));
    BranchStatePtr state = OG_TRY(database.state({}));
    return database.query({script, Json(), interrupt}, {std::move(state)});
  }

  static Result<MutationOutcome> claim(const Database& database, const std::string& key,
                                       const WriteOptions& write) {
    const Script script = OG_TRY(
        database.script("query claim($k: String) { update T set { owner: actor() } where k = $k "
                        "if owner is null returning { n, owner } }"));
    return database.mutate({script, Json::object({{"k", key}})}, write);
  }

  // The words of every row that is left, column by column within a row.
  static std::vector<int64_t> drain(QueryAnswer& answer) {
    std::vector<int64_t> words;
    do {
      const QueryResult& batch = answer.rows.batch();
      for (size_t row = 0; row < batch.row_count; ++row) {
        for (const ResultColumn& column : batch.columns) words.push_back(column.cells->words[row]);
      }
    } while (must(answer.advance()));
    return words;
  }

  static std::ptrdiff_t thread_count() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  }

 private:
  std::string directory_ = std::filesystem::temp_directory_path() / "omnigraph-test-XXXXXX";
};

TEST_F(Databases, BatchesHoldTheRowsOfTheWholeResultInItsOrder) {
  const auto database = create("graph", 300);
  const BranchStatePtr state = must(database->state({}));
  const std::string pairs = "match { $a: T $b: T }";
  const std::string both = "return { $a.n as a, $b.n as b }";
  std::mt19937 random(7);
  for (const std::string& body : {
           fmt::format("{} {}", pairs, both),
           fmt::format("{} return {{ $b.n }}", pairs),
           fmt::format("{} {} limit {}", pairs, both, 70'000 + random() % 10'000),
           fmt::format("{} where $a.n * $b.n % 7 = {} {}", pairs, random() % 7, both),
           fmt::format("{} {} order {{ b desc, a }} limit {}", pairs, both, 4096 + random() % 9),
           fmt::format("{} {} limit 0", pairs, both),
           fmt::format("{} where $a.n < 0 {}", pairs, both),
       }) {
    SCOPED_TRACE(body);
    QueryAnswer answer = must(ask(*database, "query q() { " + body + " }"));
    EXPECT_LE(answer.rows.batch().row_count, 4096U);
    QueryAnswer whole{.rows = RowStream(must(answer.query->read(state->snapshot, {})))};
    EXPECT_EQ(answer.rows.row_count(), whole.rows.row_count());
    EXPECT_EQ(answer.rows.batch().columns.size(), whole.rows.batch().columns.size());
    EXPECT_TRUE(drain(answer) == drain(whole));
  }
}

TEST_F(Databases, AStreamThatHasFailedSkipsNoRows) {
  const auto database = create("graph", 120);
  const auto cancelled = std::make_shared<std::atomic<bool>>(false);
  QueryAnswer answer = must(ask(*database, kPairs, {.cancelled = cancelled}));
  *cancelled = true;
  EXPECT_EQ(must_fail(answer.advance()).reason(), Reason::kCancelled);
  *cancelled = false;
  EXPECT_EQ(must_fail(answer.advance()).reason(), Reason::kCancelled);
}

TEST_F(Databases, ASlowReaderDoesNotUseUpTheTimeout) {
  const auto database = create("graph", 120);
  const auto clock = seeded_environment(1);
  QueryAnswer answer = must(ask(*database, kPairs, {clock.get(), clock->steady_time(), 1s}));
  clock->sleep(1h);
  EXPECT_EQ(drain(answer).size(), 2U * 120 * 120);
}

TEST_F(Databases, AMutationGivesTypedRowsAndAReplayItsRecord) {
  const auto database = create("graph", 3);
  const WriteOptions write{.actor = "ada", .idempotency = Idempotency{"key"}};
  const MutationOutcome first = must(claim(*database, "t2", write));
  EXPECT_EQ(first.result.affected_nodes, 1U);
  ASSERT_TRUE(first.result.rows);
  EXPECT_EQ(testing::cell_of(*first.result.rows, 0, 0), Value(2));
  EXPECT_EQ(testing::cell_of(*first.result.rows, 0, 1), Value("ada"));

  const MutationOutcome again = must(claim(*database, "t2", write));
  EXPECT_TRUE(again.replayed);
  EXPECT_FALSE(again.result.rows);
  EXPECT_EQ(again.result.affected_nodes, 1U);
  EXPECT_EQ(again.result.spelt.value().text, R"([{"n":2,"owner":"ada"}])");
}

TEST_F(Databases, TheWrongKindOfScriptIsAnError) {
  const auto database = create("graph", 1);
  for (const char* text : {"branch list", "query q() { delete T where n = 0 }"}) {
    EXPECT_EQ(must_fail(ask(*database, text)).reason(), Reason::kInvalidQuery) << text;
  }
  for (const std::string_view text : {std::string_view("branch create b"), kPairs}) {
    const Script script = must(database->script(text));
    EXPECT_EQ(must_fail(database->mutate({script, Json()}, {})).reason(), Reason::kInvalidQuery);
  }
}

TEST_F(Databases, TwoHandlesOnOneGraphAgreeOnEveryClaim) {
  constexpr int kRows = 20;
  const auto one = create("graph", kRows);
  const auto other = must(Database::open(place("graph"), {}));
  std::vector<std::atomic<int>> wins(kRows);
  const auto claim_all = [&](const Database& database, const std::string& actor) {
    for (int row = 0; row < kRows; ++row) {
      const auto claimed = claim(database, fmt::format("t{}", row), {.actor = actor});
      if (claimed) {
        ++wins[row];
      } else {
        EXPECT_EQ(claimed.error().reason(), Reason::kPreconditionFailed);
      }
    }
  };
  std::thread rival([&] { claim_all(*other, "bob"); });
  claim_all(*one, "ada");
  rival.join();
  for (const std::atomic<int>& count : wins) EXPECT_EQ(count, 1);
}

TEST_F(Databases, TwoHandlesKeepTheirOwnSettingsAndCaches) {
  DatabaseOptions frugal{.memory = DatabaseMemory::of_size(0, 0)};
  must(frugal.settings->set("query_memory_bytes", "1000", SettingSource::kEnvironment));
  const auto roomy = create("graph", 100);
  const auto small = must(Database::open(place("graph"), frugal));
  EXPECT_EQ(must_fail(ask(*small, kPairs)).reason(), Reason::kResourceLimit);
  EXPECT_EQ(must(ask(*roomy, kPairs)).rows.row_count(), 10'000U);

  EXPECT_EQ(must(roomy->script(kPairs)).source, must(roomy->script(kPairs)).source);
  EXPECT_NE(must(small->script(kPairs)).source, must(small->script(kPairs)).source);
}

TEST_F(Databases, ClosingJoinsItsThreadsAndLeavesAnswersReadable) {
  const std::ptrdiff_t threads_before = thread_count();
  auto closed = create("graph", 120, {.graph = {.background_maintenance = true}});
  auto other = must(Database::open(place("graph"), {}));
  must(closed->graph().optimize("main"));
  QueryAnswer answer = must(ask(*closed, kPairs));

  const Script clear = must(closed->script("query q() { delete T where n >= 0 }"));
  std::promise<uint64_t> deleted;
  closed->submit({clear, Json()}, {}, {}, [&](const Result<MutationOutcome>& outcome) {
    deleted.set_value(outcome ? outcome->result.affected_nodes : 0);
  });
  EXPECT_EQ(deleted.get_future().get(), 120U);
  EXPECT_GT(thread_count(), threads_before);
  closed.reset();
  // The kernel lists a thread for a moment after it has been joined. An idle one stays for seconds.
  for (int look = 0; look < 100 && thread_count() > threads_before; ++look) {
    std::this_thread::sleep_for(10ms);
  }
  EXPECT_EQ(thread_count(), threads_before);

  EXPECT_EQ(drain(answer).size(), 2U * 120 * 120);
  EXPECT_EQ(must(ask(*other, kPairs)).rows.row_count(), 0U);
}

}  // namespace
}  // namespace omnigraph
