// Mutations and streams where a process cannot put them: in the middle of a race, on a store that
// loses replies, and short of memory.

#include <atomic>
#include <future>
#include <latch>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "base/strings.h"
#include "branch/branch_table.h"
#include "lang/gq.h"
#include "storage/memory_store.h"
#include "support/results.h"
#include "text/json_parse.h"
#include "transfer/stream/stream.h"
#include "write/mutation/mutation.h"

namespace omnigraph::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kTaskSchema = R"(
  node Task { slug: String @key  status: String?  priority: I32?  code: String? @unique }
  node Note { text: String  at: DateTime? }
  edge Blocks: Task -> Task)";

// Once it is `down` it stores the next object without saying so, and then answers nothing.
class VanishingStore final : public MemoryStore {
 public:
  using MemoryStore::MemoryStore;

  Result<CreateOutcome> create(const std::string& key, std::string_view bytes) override {
    if (!down) return MemoryStore::create(key, bytes);
    if (!gone.exchange(true)) must(MemoryStore::create(key, bytes));
    return CreateOutcome::kUnknown;
  }
  Result<std::string> read(const ReadRequest& request) override {
    if (gone) return fail(Reason::kStorageUnavailable, "unreachable");
    return MemoryStore::read(request);
  }
  std::vector<Result<std::string>> read_many(std::span<const ReadRequest> requests) override {
    std::vector<Result<std::string>> results;
    for (const ReadRequest& request : requests) results.push_back(read(request));
    return results;
  }

  std::atomic<bool> down = false;
  std::atomic<bool> gone = false;
};

// Two processes on one graph.
class RowWrites : public ::testing::Test {
 protected:
  static Mutation mutation_of(std::string_view body) {
    return {.bind = [text = fmt::format("query q() {{ {} }}", body)](
                        const SchemaPtr& schema) -> Result<BoundMutation> {
      return BoundMutation{std::make_shared<PreparedQuery>(OG_TRY(compile_query(text, schema)))};
    }};
  }

  void rival_writes(std::string_view body) {
    must(rival_->write({.on_conflict = OnConflict::kRetry}, prepare_mutation(mutation_of(body))));
  }

  // Lets the rival commit between the first attempt and its append. Returns "ok" or the reason.
  std::string lose_race(std::string_view mine, std::string_view rival,
                        const WriteOptions& options = {}) {
    must(graph_->head("main"));
    bool raced = false;
    const Prepare prepare = prepare_mutation(mutation_of(mine));
    const Result<WriteOutcome> outcome = graph_->write(options, [&](Draft& draft) {
      Result<WriteResult> result = prepare(draft);
      if (!std::exchange(raced, true)) std::thread([&] { rival_writes(rival); }).join();
      return result;
    });
    return std::string(outcome ? "ok" : reason_name(outcome.error().reason()));
  }

  static std::string stream_lines(std::string_view prefix, int count) {
    std::string text;
    for (int number = 0; number < count; ++number) {
      text += fmt::format(R"({{"type":"Task","data":{{"slug":"{}{}"}},"$stream":{{"write_id":)"
                          R"("00000000-0000-4000-8000-{:012}","predecessor_token":null}}}})"
                          "\n",
                          prefix, number, number);
    }
    return text;
  }

  std::vector<Json> stream(std::string_view text, StreamMemory& memory) {
    StringSource input(text);
    StringSink output;
    must(run_stream(*graph_, {}, input, output, memory).status);
    std::vector<Json> acknowledgements;
    for (const std::string_view line : split(trim(output.text), '\n')) {
      acknowledgements.push_back(must(parse_json(line)));
    }
    return acknowledgements;
  }

  uint64_t task_count() {
    const BranchStatePtr head = must(rival_->head("main"));
    return head->snapshot.table(head->snapshot.schema().find_node("Task")->id).row_count();
  }

  std::shared_ptr<Environment> clock_ = seeded_environment(1);
  std::shared_ptr<VanishingStore> store_ = std::make_shared<VanishingStore>(clock_);
  std::shared_ptr<Graph> graph_ =
      must(Graph::create(store_, must(parse_schema(kTaskSchema, "", *clock_)), {clock_}));
  std::shared_ptr<Graph> rival_ = must(Graph::open(store_->another_handle(), {clock_}));
};

TEST_F(RowWrites, ALostRaceEndsAsTheKindOfWriteDemands) {
  const std::string update = R"(update Task set { priority: 1 } where status = "open")";
  const std::string touch_a = R"(update Task set { priority: 7 } where slug = "a")";
  const std::string close_a = R"(update Task set { status: "done" } where slug = "a")";
  const std::string insert_c = R"(insert Task { slug: "c", status: "open", code: "C" })";
  struct Race {
    std::string mine;
    std::string rival;
    std::string expected;
    OnConflict on_conflict = OnConflict::kFail;
  };
  for (const Race& race : std::vector<Race>{
           {update, R"(insert Note { text: "x" })", "ok"},
           {update, R"(update Task set { priority: 7 } where slug = "b")", "ok"},
           {update, touch_a, "read_set_conflict"},
           {update, close_a, "read_set_conflict"},
           {update, insert_c, "read_set_conflict"},
           {update, R"(delete Task where slug = "a")", "read_set_conflict"},
           {R"(delete Task where slug = "a")", touch_a, "read_set_conflict"},
           {update, touch_a, "ok", OnConflict::kRetry},
           {update + " limit 1", touch_a, "ok"},
           {touch_a + R"( if status = "open")", touch_a, "ok"},
           {touch_a + R"( if status = "open")", close_a, "precondition_failed"},
           {insert_c, insert_c, "ok"},
           {insert_c + " if absent", insert_c, "precondition_failed"},
           {R"(insert Task { slug: "d", code: "C" })", insert_c, "constraint_violation"},
           {R"(insert Blocks { from: "b", to: "a" })", R"(delete Task where slug = "a")",
            "constraint_violation"},
           // Its own rows have other ids and ordinals in the second attempt.
           {R"(insert Note { text: "y" }  update Note set { at: now() } where text = "y")",
            R"(insert Note { text: "x" })", "ok"},
           {R"(match { $t: Task } where not exists { $b: Task, $b blocks $t }
               update $t set { priority: 2 })",
            R"(insert Blocks { from: "b", to: "a" })", "read_set_conflict"},
       }) {
    rival_writes(R"(delete Task where slug != ""  insert Task { slug: "a", status: "open" }
                    insert Task { slug: "b", status: "done" })");
    EXPECT_EQ(lose_race(race.mine, race.rival, {.on_conflict = race.on_conflict}), race.expected)
        << race.mine << " against " << race.rival;
  }
}

TEST_F(RowWrites, WhatAServerMissedBeforeTheRequestIsNoConflict) {
  const std::string bump = R"(update Task set { priority: priority + 1 } where slug = "a")";
  rival_writes(R"(insert Task { slug: "a", priority: 0 })");
  must(graph_->head("main"));
  rival_writes(bump);
  clock_->sleep(5ms);

  EXPECT_TRUE(graph_->write({}, prepare_mutation(mutation_of(bump))));
  EXPECT_EQ(lose_race(bump, bump), "read_set_conflict");
}

TEST_F(RowWrites, OnlyARivalAndNoWriteOfItsOwnGroupGivesAWriteAConflict) {
  const std::string bump = R"(update Task set { priority: priority + 1 } where status = "open")";
  const std::string touch_b = R"(update Task set { priority: 7 } where slug = "b")";
  const std::string insert_c = R"(insert Task { slug: "c", status: "open", priority: 0 })";
  struct Race {
    std::string ahead;        // the write before `bump` in the group's first attempt
    std::string ahead_later;  // and in its second: empty if it drops out
    std::string rival;
    bool conflicts = false;
  };
  Committer& committer = must(graph_->branch_table().resolve("main"))->committer();
  for (const Race& race : std::vector<Race>{
           {bump, "", R"(insert Note { text: "x" })"},
           {bump, "", touch_b},
           {bump, R"(update Task set { priority: 9 } where slug = "a")", touch_b},
           {insert_c, "", R"(insert Task { slug: "d" })"},
           {R"(update Task set { status: "open" } where slug = "b")", "",
            R"(insert Note { text: "x" })"},
           {insert_c, insert_c, bump, true},
           {insert_c, "", R"(delete Task where slug = "a")", true},
       }) {
    rival_writes(R"(delete Task where slug != ""  insert Task { slug: "b", priority: 0 }
                    insert Task { slug: "a", status: "open", priority: 0 })");
    must(graph_->head("main"));
    bool raced = false;
    const auto ahead = [&](Draft& draft) -> Result<WriteResult> {
      if (!std::exchange(raced, true)) {
        std::thread([&] { rival_writes(race.rival); }).join();
        return prepare_mutation(mutation_of(race.ahead))(draft);
      }
      if (race.ahead_later.empty()) return fail(Reason::kPreconditionFailed, "it drops out");
      return prepare_mutation(mutation_of(race.ahead_later))(draft);
    };
    const auto answer = std::make_shared<std::promise<Result<WriteOutcome>>>();
    auto answered = answer->get_future();
    committer.pause_writes(true);
    graph_->submit({}, ahead, [](const Result<WriteOutcome>&) {});
    graph_->submit({}, prepare_mutation(mutation_of(bump)), [answer](Result<WriteOutcome> outcome) {
      answer->set_value(std::move(outcome));
    });
    committer.pause_writes(false);
    const Result<WriteOutcome> outcome = answered.get();
    EXPECT_EQ(outcome ? "ok" : reason_name(outcome.error().reason()),
              race.conflicts ? "read_set_conflict" : "ok")
        << race.ahead << " against " << race.rival;
  }
}

TEST(StreamToken, MatchesTheDocumentedVectors) {
  const SchemaPtr schema = must(parse_schema(
      "node T { slug: String  owner: String?  priority: I32 }", "", *seeded_environment(1)));
  PayloadHasher hasher(*schema->types.front());
  const std::vector<Value> values = {Value("t1"), Value(), Value(3)};
  const Sha256 payload = hasher.digest(StreamMode::kReplace, "", "", values, {});
  const Sha256 deletion = hasher.digest(StreamMode::kDelete, "", "", {}, {});

  const TypeId type{0x0123456789abcdef};
  StreamState first{.write_id = *parse_uuid("00000000-0000-4000-8000-000000000001"),
                    .contributor = "ann"};
  first.token = stream_token(type, "t1", first, payload);
  const StreamState second{.write_id = *parse_uuid("00000000-0000-4000-8000-000000000002"),
                           .predecessor_token = first.token};
  std::string stored;
  first.encode(stored);
  stored = must(moved_stream_state(stored, *Ulid::parse("01ARYZ6S41TSV4RRFFQ69G5FAV")));

  const auto hex = [](const Sha256& digest) { return to_hex(bytes_of(digest)); };
  EXPECT_EQ(hex(payload), "ac775b81efd0754a24229e4298e9161c59eb93fa05e9b4ce4d78582a9de50e3d");
  EXPECT_EQ(hex(first.token), "fd6363540b08450910048649794f8949f81f68c535b7b31966bc40f373ae6fcb");
  EXPECT_EQ(hex(deletion), "17d2523a09b046cff477b9cb1983303c528387f7e5aa45a941e3b2feb7bca016");
  EXPECT_EQ(hex(stream_token(type, "t1", second, deletion)),
            "d9b3bc04876425a6fe4a0463f984aae10cfedfaa2f76eee08af691a842d09430");
  EXPECT_EQ(hex(must(StreamState::decode(stored))->token),
            "f3e65e3eeed71e6c76d86ca679afff548f6a6dd520ba57c3f549891e6ef7f9e2");
  stored.pop_back();
  EXPECT_EQ(must_fail(StreamState::decode(stored)).reason(), Reason::kCorrupt);
}

TEST_F(RowWrites, ALineWhoseFateIsUnknownCanBeSentAgain) {
  StreamMemory memory;
  const std::string lines = stream_lines("t", 2) + "bad\n";
  store_->down = true;
  const std::vector<Json> first = stream(lines, memory);
  store_->down = store_->gone = false;
  const std::vector<Json> again = stream(lines, memory);

  for (size_t line = 0; line < 2; ++line) {
    EXPECT_EQ(first.at(line)["status"], Json("ack_unknown"));
    EXPECT_EQ(again.at(line)["status"], Json("already_durable"));
  }
  EXPECT_EQ(first.at(2)["status"], Json("invalid"));
  const OperationStatus settled =
      must(rival_->settle_operation(*first[0]["operation_id"].as_string()));
  EXPECT_EQ(Json(settled.commit.value().id.text()), again[0]["graph_commit_id"]);
}

TEST_F(RowWrites, ATimeoutCountsFromTheAttemptOrFromTheStartOfItsTransaction) {
  const Microseconds long_ago = clock_->steady_time() - 2h;
  Mutation mutation = mutation_of(R"(upsert Task { slug: "x", priority: priority + 1 })");
  mutation.bind = [&, bind = mutation.bind](const SchemaPtr& schema) {
    Result<BoundMutation> bound = bind(schema);
    if (bound) bound->invocation.interrupt = {clock_.get(), long_ago, 1h};
    return bound;
  };
  Mutation step = mutation;
  step.started = long_ago;
  EXPECT_EQ(must_fail(graph_->write({}, prepare_mutation(step))).reason(), Reason::kResourceLimit);
  EXPECT_TRUE(must(graph_->write({}, prepare_mutation(mutation))).commit.has_value());
}

// A client that reads nothing until it is let go.
class StalledSink final : public ByteSink {
 public:
  StalledSink(std::latch& stalled, std::shared_future<void> let_go)
      : stalled_(stalled), let_go_(std::move(let_go)) {}

  Status write(std::string_view) override {
    stalled_.count_down();
    let_go_.wait();
    return fail(Reason::kCancelled, "the client has gone");
  }

 private:
  std::latch& stalled_;
  std::shared_future<void> let_go_;
};

TEST_F(RowWrites, ClientsThatNeverReadStayInTheBoundAndStarveNobody) {
  constexpr int kClients = 6;
  constexpr int kLines = 8000;
  StreamMemory memory{.text = StreamBuffer((kClients + 1) * 256 * kKiB),
                      .lines = StreamBuffer(2 * kMiB)};
  std::latch stalled(kClients);
  std::promise<void> let_go;
  const std::shared_future<void> gone = let_go.get_future();
  std::vector<std::jthread> clients;
  for (int client = 0; client < kClients; ++client) {
    clients.emplace_back([&, lines = stream_lines(fmt::format("c{}-", client), kLines)] {
      StringSource input(lines);
      StalledSink output(stalled, gone);
      EXPECT_EQ(must_fail(run_stream(*graph_, {}, input, output, memory).status).reason(),
                Reason::kCancelled);
    });
  }
  stalled.wait();
  const std::vector<Json> served = stream(stream_lines("good", 500), memory);
  EXPECT_EQ(served.size(), 500U);
  EXPECT_EQ(served.back()["status"], Json("durable"));
  // Each acknowledgement takes over 200 bytes, and they are all still held.
  EXPECT_LT((task_count() - 500) * 200, memory.lines.capacity_bytes());
  {
    StreamShare last_place(memory.text);
    must(last_place.take(256 * kKiB, 0s));
    StringSource input("{}\n");
    StringSink output;
    const StreamOutcome refused = run_stream(*graph_, {.timeout = 1ms}, input, output, memory);
    EXPECT_EQ(must_fail(refused.status).reason(), Reason::kOverloaded);
    EXPECT_EQ(output.text, "");
  }
  let_go.set_value();
  clients.clear();
  EXPECT_EQ(memory.text.used_bytes() + memory.lines.used_bytes(), 0U);
}

}  // namespace
}  // namespace omnigraph::testing
