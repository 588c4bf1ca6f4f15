#include <atomic>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "admin/cleanup/cleanup.h"
#include "branch/context.h"
#include "branch/pin.h"
#include "history/merge/merge.h"
#include "log/layout.h"
#include "support/test_graph.h"

namespace omnigraph::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kItemSchema = "node Item { name: String @key }";

Prepare adding_item(std::string name) {
  return [name = std::move(name)](Draft& draft) -> Result<Json> {
    const TypeId type = draft.base.snapshot.schema().types[0]->id;
    OG_TRY(draft.editor.add(type, {.id = name, .values = {Value(name)}}));
    return Json::object({{"rows", Json::Raw{"[1.10]"}}, {"name", name}});
  };
}

Commit add_item(Graph& graph, WriteOptions options = {}) {
  return *must(graph.write(options, adding_item(graph.environment().new_ulid().text()))).commit;
}

uint64_t item_count(const BranchState& state) {
  return state.snapshot.table(state.snapshot.schema().types[0]->id).row_count();
}

template <typename Work>
uint64_t round_trips_of(Graph& graph, const Work& work) {
  const uint64_t before = graph.objects().stats().round_trips;
  work();
  return graph.objects().stats().round_trips - before;
}

uint64_t objects_under(Graph& graph, const std::string& prefix) {
  uint64_t count = 0;
  must(graph.objects().list(prefix, [&](const ObjectInfo&) { return ++count, Status(); }));
  return count;
}

TEST(Cleanup, RemovesTheNoticesOfServersOnceTheyAreAnHourOld) {
  const TestGraph graph(kItemSchema);
  must(graph->objects().put("fleet/proofs/old", "1"));
  graph.environment().sleep(61min);
  must(graph->objects().put("fleet/proofs/new", "1"));
  must(clean_up(*graph, {.keep = 1}));
  EXPECT_FALSE(graph->objects().get("fleet/proofs/old"));
  EXPECT_TRUE(graph->objects().get("fleet/proofs/new"));
}

TEST(CommitCost, RequestsDoNotGrowWithHistory) {
  TestGraph graph(kItemSchema);
  const StoreStats& stats = graph->objects().stats();
  for (const int more : {1, 10, 100, 500}) {
    for (int i = 0; i < more; ++i) {
      add_item(*graph);
      must(graph->finish_maintenance());
    }
    const uint64_t gets = stats.gets;
    const uint64_t puts = stats.puts;
    add_item(*graph);
    EXPECT_EQ(stats.gets - gets, 0U);
    EXPECT_EQ(stats.puts - puts, 1U);
    const BranchStatePtr head = must(graph->head("main"));
    EXPECT_EQ(stats.gets - gets, 1U);
    must(graph->finish_maintenance());

    const auto cold = graph.another_handle();
    EXPECT_EQ(must(cold->head("main"))->commit.id, head->commit.id);
    EXPECT_EQ(cold->objects().stats().round_trips, 2U);
    EXPECT_LE(round_trips_of(
                  *graph, [&] { must(graph->create_branch("b", *must(graph->head("main")), {})); }),
              4U);
    EXPECT_LE(round_trips_of(*graph, [&] { must(graph->delete_branch("b")); }), 4U);
  }
}

class CommitTest : public ::testing::TestWithParam<Backend> {
 protected:
  TestGraph graph_{kItemSchema, GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Backends, CommitTest, ::testing::Values(Backend::kMemory, Backend::kDisk));

TEST_P(CommitTest, WaitingWritesShareOneAppendAndAFailureSparesItsNeighbours) {
  std::latch first_is_running(1);
  std::latch all_are_queued(1);
  std::latch all_are_done(4);
  std::vector<Result<WriteOutcome>> outcomes;
  const auto done = [&](Result<WriteOutcome> outcome) {
    outcomes.push_back(std::move(outcome));
    all_are_done.count_down();
  };
  graph_->submit(
      {},
      [&](Draft& draft) {
        first_is_running.count_down();
        all_are_queued.wait();
        return adding_item("first")(draft);
      },
      done);
  first_is_running.wait();
  const WriteOptions claim{.preconditions = {.table_versions = {{"Item", 2}}}};
  graph_->submit(claim, adding_item("winner"), done);
  graph_->submit(claim, adding_item("loser"), done);
  graph_->submit({}, adding_item("last"), done);
  all_are_queued.count_down();
  all_are_done.wait();

  EXPECT_EQ(must_fail(outcomes[2]).details()["precondition_failure"].text(),
            R"({"kind":"table_version","expected":"2","actual":"3","table":"node:Item"})");
  const Commit winner = *must(outcomes[1]).commit;
  const Commit last = *must(outcomes[3]).commit;
  EXPECT_EQ(position_of(winner.id).slot, position_of(last.id).slot);
  EXPECT_EQ(last.parent, winner.id);
  const auto cold = graph_.another_handle();
  EXPECT_EQ(item_count(*must(cold->state_at(winner.id))), 2U);
  EXPECT_EQ(item_count(*must(cold->state_at(last.id))), 3U);
  EXPECT_EQ(must(cold->settle_operation(winner.operation_id)).commit->id, winner.id);
}

TEST_P(CommitTest, ThreadsOfSeveralHandlesLoseNoCommitWhileFoldingInTheBackground) {
  const GraphOptions options{.environment = system_environment(), .background_maintenance = true};
  std::vector<std::shared_ptr<Graph>> handles;
  for (int i = 0; i < 3; ++i) handles.push_back(must(Graph::open(graph_.another_store(), options)));
  std::vector<std::jthread> threads;
  for (size_t i = 0; i < 9; ++i) {
    threads.emplace_back([&graph = *handles[i % 3], &other = *handles[(i + 1) % 3]] {
      for (int round = 0; round < 40; ++round) {
        const Version written = add_item(graph).version;
        EXPECT_GE(must(other.head("main"))->commit.version, written);
      }
    });
  }
  threads.clear();
  for (const auto& handle : handles) must(handle->finish_maintenance());
  EXPECT_EQ(item_count(*must(graph_->head("main"))), 360U);
  EXPECT_GT(objects_under(*graph_, "segments/"), 0U);
}

TEST_P(CommitTest, OnlyACommitMadeAfterAWriteArrivedCountsAsARace) {
  const auto rival = graph_.another_handle();
  add_item(*rival);
  graph_.environment().sleep(1ms);
  std::vector<bool> races;
  bool has_interfered = false;
  must(graph_->write({}, [&](Draft& draft) {
    if (item_count(draft.base) > 0) races.push_back(draft.lost_race);
    if (item_count(draft.base) > 0 && !std::exchange(has_interfered, true)) add_item(*rival);
    return adding_item("mine")(draft);
  }));
  EXPECT_EQ(races, (std::vector{false, true}));
}

TEST_P(CommitTest, IdempotencyKeysReplayExpireAndStayOnTheirBranch) {
  WriteOptions options{
      .actor = "ada", .preconditions = {.manifest_version = 1}, .idempotency = {{"k"}}};
  const WriteOutcome first = must(graph_->write(options, adding_item("a")));
  must(graph_->optimize("main"));
  graph_.reopen();
  const WriteOutcome again = must(graph_->write(options, adding_item("b")));
  EXPECT_TRUE(again.replayed);
  EXPECT_EQ(again.commit->id, first.commit->id);
  EXPECT_EQ(again.result.record().text(), first.result.record().text());

  options.preconditions = {};
  options.idempotency->request_digest[0] = 1;
  EXPECT_EQ(must_fail(graph_->write(options, adding_item("c"))).reason(),
            Reason::kIdempotencyConflict);
  must(graph_->create_branch("b", *must(graph_->head("main")), {}));
  EXPECT_EQ(add_item(*graph_, {.branch = "b", .actor = "ada", .idempotency = {{"k"}}}).version, 3U);
  EXPECT_EQ(add_item(*graph_, {.actor = "bob", .idempotency = {{"k"}}}).version, 3U);

  graph_.environment().sleep(25h);
  EXPECT_EQ(add_item(*graph_, options).version, 4U);
}

TEST_P(CommitTest, ARecreatedNameStartsAboveItsOldVersionsAndTakesNoRacingWrite) {
  const BranchStatePtr root = must(graph_->head("main"));
  const auto other = graph_.another_handle();
  const auto recreate = [&] {
    graph_.environment().sleep(1ms);
    must(other->delete_branch("b"));
    must(other->create_branch("b", *root, "ada"));
    graph_.environment().sleep(1ms);
  };
  must(graph_->create_branch("b", *root, {}));
  EXPECT_EQ(add_item(*graph_, {.branch = "b"}).version, 2U);
  recreate();
  EXPECT_EQ(add_item(*graph_, {.branch = "b"}).version, 4U)
      << "a stale handle resolves the name again";

  const auto racing = graph_->write({.branch = "b"}, [&](Draft& draft) {
    recreate();
    return adding_item("late")(draft);
  });
  EXPECT_EQ(must_fail(racing).message(), "branch 'b' not found");
  const BranchStatePtr head = must(graph_->head("b"));
  EXPECT_EQ(item_count(*head), 0U);
  EXPECT_EQ(head->snapshot.tables()[0]->version(), 5U);
  EXPECT_EQ(must(graph_->origin(head->branch_id)).empty_commit, head->commit.id);
  for (const char* name :
       {"", "a b", "a\u00a0b", "a\x7f", "a^", "a~1", "a..b", "a.", "a/", "\xff"}) {
    EXPECT_EQ(must_fail(graph_->create_branch(name, *root, {})).reason(), Reason::kInvalidInput)
        << name;
  }
}

TEST_P(CommitTest, HistoryIsReadByIdByTimeAndForwardsAcrossBranchPoints) {
  std::vector<Commit> line{must(graph_->head("main"))->commit};
  std::string branch = "main";
  for (int i = 1; i < 90; ++i) {
    graph_.environment().sleep(1s);
    line.push_back(add_item(*graph_, {.branch = branch}));
    must(i % 20 == 0 ? graph_->optimize(branch) : graph_->finish_maintenance());
    if (i % 40 != 0) continue;
    const BranchStatePtr from = must(graph_->head(branch));
    add_item(*graph_, {.branch = branch});
    branch = must(graph_->create_branch(fmt::format("b{}", i), *from, {})).name;
  }
  graph_.reopen();
  for (size_t i = 0; i + 1 < line.size(); ++i) {
    EXPECT_EQ(item_count(*must(graph_->state_at(line[i].id))), i);
    EXPECT_EQ(must(graph_->state_at_time(branch, line[i].created_at + 999ms))->commit.id,
              line[i].id);
    const auto page = must(graph_->commits_after(line[i].id, line.back().id, 3));
    EXPECT_EQ(page.back().commit.id, line[std::min(i + 3, line.size() - 1)].id);
  }
  EXPECT_EQ(must_fail(graph_->state_at_time(branch, line[0].created_at - 1us)).reason(),
            Reason::kNotFound);
  EXPECT_EQ(must_fail(graph_->state_at(line[5].id.plus(1 << 30))).reason(), Reason::kNotFound);
  const Ulid off_the_line = must(graph_->head("main"))->commit.id;
  EXPECT_EQ(must_fail(graph_->commits_after(off_the_line, line.back().id, 1)).reason(),
            Reason::kInvalidInput);
}

TEST_P(CommitTest, CleanupDropsOldCommitsButNotAnIdleBranchOrAPinnedLoad) {
  const Commit dropped = add_item(*graph_);
  const Commit fork = add_item(*graph_);
  must(graph_->create_branch("idle", *must(graph_->head("main")), {}));
  const auto stale = graph_.another_handle();
  must(stale->head("main"));
  for (int i = 0; i < 30; ++i) {
    add_item(*graph_);
    must(graph_->optimize("main"));
  }
  const auto orphan = [&] {
    graph_.environment().sleep(1ms);
    std::string key = "segments/" + graph_.environment().new_ulid().text();
    must(graph_->objects().put(key, "x"));
    graph_.environment().sleep(1ms);
    return key;
  };
  const std::string abandoned = orphan();
  const LoadPin pin = must(LoadPin::take(*stale));
  const std::string loading = orphan();

  EXPECT_EQ(must(preview_cleanup(*graph_, {.keep = 2, .older_than = 1h})).commits, 0U);
  const uint64_t segments = objects_under(*graph_, "segments/");
  EXPECT_EQ(must(preview_cleanup(*graph_, {.keep = 2})).commits, 31U);
  EXPECT_EQ(objects_under(*graph_, "segments/"), segments);
  EXPECT_EQ(must(clean_up(*graph_, {.keep = 2})).commits, 31U);
  EXPECT_LT(objects_under(*graph_, "segments/"), segments / 2);
  EXPECT_TRUE(graph_->objects().get(loading));
  EXPECT_FALSE(graph_->objects().get(abandoned));

  EXPECT_EQ(add_item(*stale).version, 34U);
  graph_.reopen();
  EXPECT_EQ(must_fail(graph_->state_at(dropped.id)).reason(), Reason::kHistoryDropped);
  EXPECT_EQ(must_fail(graph_->commits_after(fork.id, add_item(*graph_).id, 9)).reason(),
            Reason::kHistoryDropped);
  EXPECT_EQ(add_item(*graph_, {.branch = "idle"}).parent, fork.id);
  const auto naming = graph_->write({}, [&](Draft& draft) -> Result<Json> {
    const Ulid id = *Ulid::parse(abandoned.substr(abandoned.find('/') + 1));
    const TypeId items = draft.base.snapshot.schema().types.front()->id;
    OG_TRY(draft.editor.add_segment(items, {.id = id, .size_bytes = 1, .row_count = 1}, {}));
    return Json();
  });
  EXPECT_EQ(must_fail(naming).reason(), Reason::kOverloaded);
}

TEST_P(CommitTest, AMergeDoesNotNeedADroppedCommitBehindItsBase) {
  const auto merge = [&](const char* source, const char* target) {
    must(merge_branch(*graph_, source, std::nullopt, {}, {.branch = target}));
  };
  // The clock stands still, so the side's first commit sorts after the merge that contains it.
  must(graph_->create_branch("side", *must(graph_->head("main")), std::nullopt));
  add_item(*graph_, {.branch = "side"});
  merge("side", "main");
  add_item(*graph_, {.branch = "side"});
  merge("main", "side");
  add_item(*graph_, {.branch = "side"});
  add_item(*graph_);
  must(clean_up(*graph_, {.keep = 1}));
  graph_.reopen();
  merge("side", "main");
  EXPECT_EQ(must(graph_->head("main"))->commit.merged_parent,
            must(graph_->head("side"))->commit.id);
}

TEST_P(CommitTest, AnEntryThatContradictsItsPlaceIsCorrupt) {
  const std::vector<void (*)(Entry&)> forgeries = {
      [](Entry& entry) { ++entry.version; },
      [](Entry& entry) { ++entry.previous_hash; },
      [](Entry& entry) { entry.parent->high += 1 << 16; },
      [](Entry& entry) { entry.base.checkpoint_slot = 1; },
  };
  for (const auto forge : forgeries) {
    const TestGraph graph(kItemSchema, GetParam());
    const ViewPtr view = graph->context().replayer.open_view(kMainBranch);
    Entry entry{.slot = 2,
                .previous_hash = view->hash,
                .branch_name = "main",
                .parent = view->state->commit.id,
                .parent_time = view->state->commit.created_at,
                .version = 1};
    forge(entry);
    LogStore& logs = *graph->context().logs;
    must(logs.open_log(kMainBranch)
             .append(entry.to_record(logs.stamp().graph), Microseconds::max()));
    for (const auto& handle : {graph.shared(), graph.another_handle()}) {
      EXPECT_EQ(must_fail(handle->head("main")).details()["object"],
                Json(logs.object_name(kMainBranch, 2)));
    }
  }
}

}  // namespace
}  // namespace omnigraph::testing
