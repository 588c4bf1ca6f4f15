// Writes that are prepared aside, with other commits placed between their snapshot and their own.

#include <chrono>
#include <functional>
#include <future>
#include <latch>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "admin/cleanup/cleanup.h"
#include "api/changes/change_json.h"
#include "blob/blob_value.h"
#include "branch/branch_table.h"
#include "branch/context.h"
#include "branch/hold_keeper.h"
#include "history/diff/rows.h"
#include "history/merge/merge.h"
#include "lang/gq.h"
#include "storage/forwarding_store.h"
#include "support/test_graph.h"
#include "transfer/load.h"
#include "write/draft_writer.h"
#include "write/migrate/migrate.h"
#include "write/mutation/mutation.h"
#include "write/write_marks.h"

namespace omnigraph::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kAsideSchema = R"(
  node Doc { k: String @key n: I64 code: I64? @unique }
  node Job { k: String @key n: I64 }
  node Flag { k: String @key }
  edge Cites: Doc -> Doc { n: I64? @key(@src, @dst) })";

Prepare mutating(std::string_view body, const Interrupt& interrupt = {}) {
  const auto bind = [text = fmt::format("query q() {{ {} }}", body),
                     interrupt](const SchemaPtr& schema) -> Result<BoundMutation> {
    return BoundMutation{std::make_shared<PreparedQuery>(OG_TRY(compile_query(text, schema))),
                         {.interrupt = interrupt}};
  };
  return prepare_mutation({.bind = bind});
}

std::future<Result<WriteOutcome>> start(Graph& graph, Prepare prepare, WriteOptions options = {}) {
  auto answer = std::make_shared<std::promise<Result<WriteOutcome>>>();
  graph.submit(std::move(options), std::move(prepare),
               [answer](Result<WriteOutcome> outcome) { answer->set_value(std::move(outcome)); });
  return answer->get_future();
}

// Every row, with the number of its marks and of those that a deletion has left under its id.
std::set<std::string> rows_and_marks(const Snapshot& snapshot) {
  std::set<std::string> lines;
  for (const EntityTypePtr& type : snapshot.schema().types) {
    std::vector<std::string> ids;
    must(append_ids_with_value(snapshot.table(type->id), kIdColumn, ids));
    for (const RowVersion& row : must(read_versions(snapshot, *type, ids))) {
      lines.insert(
          fmt::format("{} {} {} marks {}", type->name, row.entity->id,
                      image_json(must(RowImage::of(type, *row.entity, snapshot.store()))).text(),
                      must(read_marks(snapshot, row.marks)).size()));
    }
    for (const char* id : {"0", "1", "2", "3"}) {
      const WriteMarks left = must(find_detached_marks(snapshot, detached_marks_key(type->id, id)));
      if (!left.empty()) lines.insert(fmt::format("{} {} left {}", type->name, id, left.size()));
    }
  }
  return lines;
}

// Lets something happen when a write is about to store its segments.
class PinWatcher final : public ForwardingStore {
 public:
  using ForwardingStore::ForwardingStore;

  Status put(const std::string& key, std::string_view bytes) override {
    if (key.starts_with("pins/") && meanwhile) std::exchange(meanwhile, nullptr)();
    return inner().put(key, bytes);
  }

  std::function<void()> meanwhile;
};

// To `large_` every write is large. `graph_` is another process, with the usual limits.
class LargeWrites : public ::testing::Test {
 protected:
  LargeWrites() {
    GraphOptions options = graph_.options();
    options.small_write.rows = 0;
    large_ = must(Graph::open(store_, options));
    write(R"(insert Doc { k: "0", n: 0 } insert Doc { k: "1", n: 0 } insert Job { k: "0", n: 0 })");
    must(graph_->optimize("main"));
  }

  void write(std::string_view body, const std::string& branch = "main") {
    must(graph_->write({.branch = branch}, mutating(body)));
  }
  // Calls `meanwhile` with the number of each attempt aside, after it has read its snapshot.
  Result<WriteOutcome> write_large(std::string_view body, const std::function<void(int)>& meanwhile,
                                   const Interrupt& interrupt = {}) {
    attempts_ = 0;
    const Prepare prepare = mutating(body, interrupt);
    return large_->write({}, [&](Draft& draft) {
      Result<WriteResult> result = prepare(draft);
      if (draft.is_aside) meanwhile(++attempts_);
      return result;
    });
  }
  int64_t n_of(std::string_view type, std::string_view key) {
    const Snapshot head = must(graph_.another_handle()->head("main"))->snapshot;
    const Table& table = head.table(head.schema().find_node(type)->id);
    return must(table.row(*must(table.find(key)))).values[1].as_int();
  }
  bool is_held() {
    return must(must(graph_->branch_table().resolve("main"))->latest())->hold.has_value();
  }

  TestGraph graph_{kAsideSchema};
  std::shared_ptr<PinWatcher> store_ = std::make_shared<PinWatcher>(graph_.another_store());
  std::shared_ptr<Graph> large_;
  int attempts_ = 0;
};

TEST_F(LargeWrites, WritesToOtherTypesPassItAndCostItNothing) {
  const WriteOutcome outcome =
      must(write_large(R"(update Doc set { n: n + 1 } where n = 0)", [&](int) {
        write(R"(update Job set { n: 1 } where k = "0" if n = 0)");
        must(large_->write({.placement = Placement::kCommitter},
                           mutating(R"(delete Job where n = 1 order { k } limit 1)")));
        must(graph_->optimize("main"));
      }));
  EXPECT_EQ(attempts_, 1);
  EXPECT_EQ(outcome.commit->version, 5U);
  EXPECT_EQ(n_of("Doc", "1"), 1);

  const LoggedCommit logged = must(graph_->commit(outcome.commit->id));
  const ChangeSummary summary = must(summarize_changes(logged.changes, "test"));
  const Snapshot head = must(graph_->head("main"))->snapshot;
  const Table& docs = head.table(head.schema().find_node("Doc")->id);
  for (const auto& table : summary.tables) {
    EXPECT_EQ(table.in_bulk, table.type == docs.type().id);
  }
  EXPECT_EQ(docs.last_commit(), outcome.commit->id);
  EXPECT_EQ(docs.version(), 5U);
  EXPECT_EQ(must(read_marks(head, must(docs.row(0)).marks))[0].origin,
            MarkOrigin::of_commit(outcome.commit->id));
}

TEST_F(LargeWrites, ATableThatItOnlyReadCountsToo) {
  const WriteOutcome outcome = must(write_large(
      R"(match { $d: Doc } where not exists { $f: Flag where $f.k = $d.k } update $d set { n: 1 })",
      [&](int attempt) {
        if (attempt == 1) write(R"(insert Flag { k: "0" } insert Flag { k: "1" })");
      }));
  EXPECT_FALSE(outcome.commit);
  EXPECT_EQ(n_of("Doc", "0"), 0);
  EXPECT_FALSE(is_held());
}

TEST_F(LargeWrites, ItsEdgesOutlastChangesToTheirEndsButNotADeletion) {
  const std::string cite = R"(insert Cites { from: "0", to: "1" })";
  must(write_large(cite, [&](int) {
    write(R"(update Doc set { n: 1 } where k = "0" if n = 0  insert Doc { k: "2", n: 0 })");
    must(graph_->optimize("main"));
  }));
  EXPECT_EQ(attempts_, 1);

  must(write_large("update Cites set { n: 1 } where n is null",
                   [&](int) { write(R"(update Doc set { n: n + 1 } where k = "0")"); }));
  EXPECT_EQ(attempts_, 1);

  // The overwrite leaves as many rows under as many ordinals, so the counts show nothing.
  must(large_->write({}, mutating(R"(delete Cites where from = "0")")));
  std::string others;
  for (const char* key : {"0", "7", "2"}) {
    others += fmt::format(R"({{"type":"Doc","data":{{"k":"{}","n":0}}}})", key) + '\n';
  }
  const auto lost = write_large(cite, [&](int attempt) {
    StringSource rows(others);
    if (attempt == 1) must(load(*graph_, rows, {.mode = LoadMode::kOverwrite, .tuning = {}}, {}));
  });
  EXPECT_EQ(must_fail(lost).reason(), Reason::kConstraintViolation);
}

TEST_F(LargeWrites, ItHoldsTheEndsOfItsEdgesOnceOneOfThemHasGone) {
  write(R"(insert Doc { k: "2", n: 0 } insert Doc { k: "3", n: 0 })");
  must(write_large(R"(insert Cites { from: "0", to: "1" })", [&](int attempt) {
    if (attempt == 1) return write(R"(delete Doc where k = "2")");
    const auto held_up = graph_->write({.timeout = 0s}, mutating(R"(delete Doc where k = "3")"));
    EXPECT_EQ(must_fail(held_up).reason(), Reason::kOverloaded);
    write(R"(update Job set { n: 1 } where k = "0")");
  }));
  EXPECT_EQ(attempts_, 2);
}

TEST_F(LargeWrites, AMergeOfEdgesLeavesTheirEndsToOthersEvenUnderItsHold) {
  must(graph_->create_branch("work", *must(graph_->head("main")), {}));
  write(R"(insert Cites { from: "0", to: "1" })", "work");
  write(R"(update Job set { n: 1 } where k = "0")");
  const std::string claim = R"(update Doc set { n: n + 1 } where k = "0" if n >= 0)";
  store_->meanwhile = [&] {
    write(R"(insert Cites { from: "1", to: "0" })");
    store_->meanwhile = [&] {
      EXPECT_TRUE(is_held());
      must(graph_->write({.timeout = 0s}, mutating(claim)));
    };
  };
  must(merge_branch(*large_, "work", std::nullopt, {}, {}));
  EXPECT_EQ(n_of("Doc", "0"), 1);
  const Snapshot head = must(graph_->head("main"))->snapshot;
  EXPECT_EQ(head.table(head.schema().find_edge("Cites")->id).row_count(), 2U);
}

TEST_F(LargeWrites, OnceOvertakenItHoldsItsOwnTablesAndNoOthers) {
  std::future<Result<WriteOutcome>> waiting;
  const WriteOutcome large =
      must(write_large("update Doc set { n: n * 2 } where n >= 0", [&](int attempt) {
        const std::string bump = R"(update Doc set { n: n + 1 } where k = "0")";
        if (attempt == 1) return write(bump);
        waiting = start(*graph_, mutating(bump));
        write(R"(update Job set { n: 7 } where k = "0")");
        EXPECT_TRUE(is_held());
      }));
  EXPECT_EQ(attempts_, 2);
  EXPECT_EQ(must(waiting.get()).commit->parent, large.commit->id);
  EXPECT_EQ(n_of("Doc", "0"), 3);
  EXPECT_EQ(n_of("Job", "0"), 7);
}

TEST_F(LargeWrites, TheHoldOfADeadProcessLapsesAndAWaitForItEndsAtTheTimeout) {
  const auto take = [](EntryBuilder& builder) { return builder.take_hold(HolderId{1}, {}); };
  must(must(large_->branch_table().resolve("main"))->committer().run_own(take, {}));
  EXPECT_TRUE(is_held());
  const std::string bump = R"(update Job set { n: n + 1 } where k = "0")";
  auto hasty = start(*graph_, mutating(bump), {.timeout = 1s});
  auto patient = start(*graph_, mutating(bump));
  graph_.environment().sleep(2s);
  EXPECT_EQ(must_fail(hasty.get()).reason(), Reason::kOverloaded);
  graph_.environment().sleep(kHoldLifetime);
  must(patient.get());
  EXPECT_EQ(n_of("Job", "0"), 1);
  EXPECT_FALSE(is_held());
}

TEST_F(LargeWrites, AWaitToTakeAHoldCanBeCancelled) {
  const OpenBranchPtr main = must(large_->branch_table().resolve("main"));
  const auto take = [](EntryBuilder& builder) { return builder.take_hold(HolderId{1}, {}); };
  must(main->committer().run_own(take, {}));
  const auto cancelled = std::make_shared<std::atomic<bool>>(true);
  const Status taken = HoldKeeper(main).take({}, large_->context().deadline_in(1h), cancelled);
  EXPECT_EQ(must_fail(taken).reason(), Reason::kCancelled);
}

TEST_F(LargeWrites, ABusyCommitterHoldsUpNeitherADryRunNorATimeout) {
  std::latch is_busy(1);
  std::latch may_end(1);
  auto slow = start(*graph_, [&](Draft&) {
    is_busy.count_down();
    may_end.wait();
    return Json();
  });
  is_busy.wait();
  const std::string bump = R"(update Job set { n: n + 1 } where k = "0")";
  EXPECT_EQ(must(graph_->dry_run({}, mutating(bump))).result.as<MutationResult>().affected_nodes,
            1U);
  auto queued = start(*graph_, mutating(bump), {.timeout = 1s});
  graph_.environment().sleep(1s);
  EXPECT_EQ(must_fail(queued.get()).reason(), Reason::kOverloaded);
  may_end.count_down();
  must(slow.get());
  EXPECT_EQ(n_of("Job", "0"), 0);
}

TEST_F(LargeWrites, ASlowWriteLeavesTheCommitterOfAServer) {
  GraphOptions options = graph_.options();
  options.background_maintenance = true;
  const auto server = must(Graph::open(graph_.another_store(), options));
  const Prepare bump = mutating(R"(update Job set { n: n + 1 } where k = "0")");
  std::vector<bool> places;
  must(start(*server, [&](Draft& draft) {
         places.push_back(draft.is_aside);
         graph_.environment().sleep(200ms);
         return bump(draft);
       }).get());
  EXPECT_EQ(places, (std::vector{false, true}));
  EXPECT_EQ(n_of("Job", "0"), 1);
}

TEST_F(LargeWrites, AMergeFollowsOtherMergesUnlessTheyBroughtItsSource) {
  for (const char* branch : {"docs", "jobs"}) {
    must(graph_->create_branch(branch, *must(graph_->head("main")), {}));
  }
  write("update Doc set { n: 5 } where n = 0", "docs");
  write("update Job set { n: 6 } where n = 0", "jobs");
  write(R"(insert Flag { k: "moved" })");
  store_->meanwhile = [&] { must(merge_branch(*graph_, "jobs", {}, {}, {})); };
  const uint64_t puts = store_->stats().puts;
  const Commit merge = *must(merge_branch(*large_, "docs", {}, {}, {})).commit;
  EXPECT_FALSE(store_->meanwhile);
  EXPECT_LE(store_->stats().puts - puts, 5U) << "a pin, a segment, a turn and two tries at a slot";
  EXPECT_EQ(merge.merged_parent, must(graph_->head("docs"))->commit.id);
  EXPECT_EQ(n_of("Doc", "0") + n_of("Job", "0"), 11);
  for (const char* branch : {"docs", "jobs"}) {
    EXPECT_FALSE(must(merge_branch(*graph_, branch, {}, {}, {})).commit);
  }

  write(R"(insert Doc { k: "2", n: 0 })", "docs");
  store_->meanwhile = [&] { must(merge_branch(*graph_, "docs", {}, {}, {})); };
  EXPECT_EQ(must(merge_branch(*large_, "docs", {}, {}, {})).result.kind,
            MergeKind::kAlreadyUpToDate);
  EXPECT_FALSE(is_held());
}

TEST_F(LargeWrites, AMigrationChecksTheRowsThatCameMeanwhile) {
  must(large_->head("main"));
  write(R"(insert Job { k: "1", n: 0 })");
  std::string source(kAsideSchema);
  source.replace(source.find("n: I64 }"), 8, "n: I64 @unique }");
  const SchemaPtr unique = must(parse_schema(source, "schema.pg", graph_.environment()));
  EXPECT_EQ(must_fail(apply_schema(*large_, *unique, {})).reason(), Reason::kConstraintViolation);

  write(R"(delete Job where k = "1")");
  must(large_->head("main"));
  write(R"(insert Flag { k: "unrelated" })");
  const auto applied = must(apply_schema(*large_, *unique, {}));
  EXPECT_EQ(applied.result.manifest_version, applied.commit->version);
}

TEST_F(LargeWrites, AMigrationConvertsOrRefusesTheRowsThatCameMeanwhile) {
  const auto with_job = [&](std::string_view properties) {
    std::string source(kAsideSchema);
    source.replace(source.find("n: I64 }"), 6, properties);
    return must(parse_schema(source, "schema.pg", graph_.environment()));
  };
  store_->meanwhile = [&] { write(R"(insert Job { k: "big", n: 5000000000 })"); };
  EXPECT_TRUE(must_fail(apply_schema(*large_, *with_job("n: I32 more: I32 @default(1)"), {}))
                  .message()
                  .contains("'big'"));

  store_->meanwhile = [&] { write(R"(insert Job { k: "late", n: 4 })"); };
  must(apply_schema(*large_, *with_job("n: I64? @convert_from(I64, $old + 1)"), {}));
  EXPECT_EQ(n_of("Job", "late"), 5);
}

TEST_F(LargeWrites, AnOverwriteThatIsOvertakenErasesNoRowOfItsRival) {
  store_->meanwhile = [&] { write(R"(insert Job { k: "rival", n: 4 })"); };
  StringSource rows(R"({"type":"Job","data":{"k":"new","n":1}})");
  const LoadOptions overwrite{.mode = LoadMode::kOverwrite, .tuning = {}};
  EXPECT_EQ(must_fail(load(*large_, rows, overwrite, {})).reason(), Reason::kReadSetConflict);
  EXPECT_EQ(n_of("Job", "rival"), 4);
  EXPECT_FALSE(is_held());
}

TEST_F(LargeWrites, EachEvaluationGetsTheWholeTimeLimit) {
  Environment& clock = graph_.environment();
  const Interrupt limit{&clock, clock.steady_time(), 3s};
  must(write_large(
      "update Doc set { n: n + 10 } where n >= 0",
      [&](int attempt) {
        if (attempt > 1) return;
        write(R"(update Doc set { n: 1 } where k = "0")");
        clock.sleep(3s);
      },
      limit));
  EXPECT_EQ(n_of("Doc", "0"), 11);
}

TEST_F(LargeWrites, ALoadThatTakesItsOrdinalsDoesNotWidenItsHold) {
  must(write_large(R"(insert Doc { k: "new", n: 2 })", [&](int attempt) {
    const TypeId docs = must(graph_->head("main"))->snapshot.schema().find_node("Doc")->id;
    if (attempt == 1) write(R"(insert Doc { k: "rival", n: 0 })");
    if (attempt == 2) must(graph_->reserve_ordinals("main", {{docs, 10}}));
    if (attempt == 3) {
      EXPECT_EQ(must(must(graph_->branch_table().resolve("main"))->latest())->hold->tables,
                std::vector{docs});
    }
  }));
  EXPECT_EQ(attempts_, 3);
  EXPECT_EQ(n_of("Doc", "new"), 2);
}

TEST_F(LargeWrites, ACleanupOfTheSegmentsBelowItsOwnOnlyDelaysIt) {
  // Large enough that the write's own segment does not take this one in.
  std::string inserts;
  for (int key = 2; key < 20; ++key) {
    inserts += fmt::format("insert Doc {{ k: \"{}\", n: 0 }}\n", key);
  }
  write(inserts);
  must(graph_->optimize("main"));
  for (int key = 2; key < 6; ++key) {
    write(fmt::format(R"(update Doc set {{ n: 1 }} where k = "{}")", key));
  }
  must(write_large(R"(update Doc set { n: 9 } where k = "0")", [&](int attempt) {
    if (attempt > 1) return;
    must(graph_->optimize("main"));
    write(R"(insert Flag { k: "later" })");
    must(clean_up(*graph_, {.keep = 1}));
  }));
  EXPECT_EQ(attempts_, 2);
  EXPECT_EQ(n_of("Doc", "0") + n_of("Doc", "2"), 10);
}

TEST(LargeWriteCost, BlobsThatItsRowsKeepAreNotLookedUpAfterACleanup) {
  const TestGraph graph("node File { k: String @key n: I64 body: Blob }", Backend::kMemory,
                        {.small_write = {0, kMiB}});
  constexpr uint64_t kFiles = 20;
  must(graph->write({}, [&](Draft& draft) -> Result<Json> {
    const std::string content(kMiB, 'x');
    DraftWriter writer(draft);
    for (uint64_t file = 0; file < kFiles; ++file) {
      StringSource source(content);
      const Value body = OG_TRY(blob_from_source(graph->segments(), source, {}));
      OG_TRY(writer.put(*draft.base.snapshot.schema().types[0],
                        {.values = {Value(std::to_string(file)), Value(int64_t{0}), body}}));
    }
    return Json();
  }));
  ASSERT_EQ(must(clean_up(*graph, {.keep = 1})).commits, 1U);
  const uint64_t gets = graph->objects().stats().gets;
  must(graph->write({}, mutating("update File set { n: 1 } where n = 0")));
  EXPECT_LT(graph->objects().stats().gets - gets, kFiles);
}

std::string random_statement(Environment& chance) {
  const auto below = [&](uint64_t limit) { return chance.random() % limit; };
  const std::string_view type = below(2) == 0 ? "Doc" : "Job";
  const uint64_t key = below(4);
  const uint64_t other = below(4);
  switch (below(9)) {
    case 0:
    case 1: return fmt::format(R"(insert {} {{ k: "{}", n: {} }})", type, key, other);
    case 2: return fmt::format("update {} set {{ n: n + 1 }} where n >= {}", type, other);
    case 3: return fmt::format(R"(update Doc set {{ code: {} }} where k = "{}")", other, key);
    case 4: return fmt::format(R"(delete {} where k = "{}")", type, key);
    case 5: return fmt::format("delete {} where n >= 0 order {{ k }} limit 1", type);
    case 6: return fmt::format(R"(insert Cites {{ from: "{}", to: "{}" }})", key, other);
    case 7: return fmt::format(R"(upsert {} {{ k: "{}", n: 1 }})", type, key);
    default:
      return fmt::format(R"(match {{ $j: Job {{ k: "{}" }} $d: Doc }} update $d set {{ n: $j.n }})",
                         key);
  }
}

// The model is a graph on which the same writes run one after another, in the committer.
TEST_F(LargeWrites, LeaveWhatTheSameWritesLeaveInTurn) {
  const TestGraph serial(kAsideSchema);
  must(serial->write({}, mutating(R"(insert Doc { k: "0", n: 0 } insert Doc { k: "1", n: 0 }
                                     insert Job { k: "0", n: 0 })")));
  const auto chance = seeded_environment(17);
  const auto answer_of = [](const Result<WriteOutcome>& outcome) {
    return outcome ? outcome->result.record().text() : outcome.error().message();
  };
  int passed_by_a_rival = 0;
  int prepared_again = 0;
  for (int round = 0; round < 120; ++round) {
    std::string body = random_statement(*chance);
    if (chance->random() % 2 == 0) body += "\n" + random_statement(*chance);
    const std::string rival = random_statement(*chance);
    SCOPED_TRACE(fmt::format("round {}: {} beside {}", round, body, rival));
    bool has_rival = false;
    store_->meanwhile = [&] {
      const Result<WriteOutcome> outcome = graph_->write({}, mutating(rival));
      EXPECT_EQ(answer_of(outcome), answer_of(serial->write({}, mutating(rival))));
      has_rival = outcome && outcome->commit;
    };
    const std::string answer = answer_of(write_large(body, [](int) {}));
    store_->meanwhile = nullptr;
    ASSERT_EQ(answer, answer_of(serial->write({}, mutating(body))));
    ASSERT_EQ(rows_and_marks(must(graph_->head("main"))->snapshot),
              rows_and_marks(must(serial->head("main"))->snapshot));
    if (has_rival) ++(attempts_ == 1 ? passed_by_a_rival : prepared_again);
    must(graph_->optimize("main"));
  }
  EXPECT_GT(passed_by_a_rival, 5);
  EXPECT_GT(prepared_again, 5);
}

}  // namespace
}  // namespace omnigraph::testing
