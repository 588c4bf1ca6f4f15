// Allocations fail at seeded points of a commit. Each write must be answered, truthfully, and the
// branch must go on taking writes.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/exceptions.h"
#include "base/thread_pool.h"
#include "support/test_graph.h"
#include "write/draft_writer.h"

namespace {

// Counts down on every thread that is not spared. The allocations from zero to `-failures_in_a_row`
// fail.
std::atomic<bool> allocations_can_fail = false;
std::atomic<int64_t> allocations_until_failure = 0;
std::atomic<int64_t> failures_in_a_row = 1;
thread_local bool is_spared_from_failure = false;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" void* __real__Znwm(size_t bytes);
extern "C" void* __wrap__Znwm(size_t bytes) {
  if (allocations_can_fail && !is_spared_from_failure) {
    const int64_t left = allocations_until_failure--;
    if (left <= 0 && left > -failures_in_a_row) throw std::bad_alloc();
  }
  return __real__Znwm(bytes);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

namespace omnigraph::testing {
namespace {

constexpr std::string_view kNoteSchema = "node Note { name: String @key }";

Prepare putting_note(std::string name) {
  return [name = std::move(name)](Draft& draft) -> Result<Json> {
    DraftWriter writer(draft);
    OG_TRY(writer.put(*draft.base.snapshot.schema().types[0], {.values = {Value(name)}}));
    OG_TRY(writer.validate());
    return Json();
  };
}

bool has_note(Graph& graph, const std::string& name) {
  const BranchStatePtr head = must(graph.head("main"));
  return must(head->snapshot.table(head->snapshot.schema().types[0]->id).find(name)).has_value();
}

// Three writes that share a group, since the committer is held up until all of them wait. Failures
// begin when it goes on.
std::vector<Result<WriteOutcome>> write_as_a_group(Graph& graph, const std::string& prefix) {
  auto gate = std::make_shared<std::promise<void>>();
  auto is_held = std::make_shared<std::promise<void>>();
  graph.submit(
      {}, [](Draft&) { return Json(); },
      [is_held, opened = gate->get_future().share()](const Result<WriteOutcome>&) {
        is_held->set_value();
        opened.wait();
      });
  is_held->get_future().wait();
  std::vector<std::future<Result<WriteOutcome>>> answers;
  for (int write = 0; write < 3; ++write) {
    auto answer = std::make_shared<std::promise<Result<WriteOutcome>>>();
    answers.push_back(answer->get_future());
    graph.submit({}, putting_note(prefix + std::to_string(write)),
                 [answer](Result<WriteOutcome> outcome) { answer->set_value(std::move(outcome)); });
  }
  allocations_can_fail = true;
  gate->set_value();
  std::vector<Result<WriteOutcome>> outcomes;
  for (auto& answer : answers) {
    OG_ASSERT(answer.wait_for(std::chrono::minutes(1)) == std::future_status::ready);
    outcomes.push_back(answer.get());
  }
  return outcomes;
}

class AllocationFailure : public ::testing::TestWithParam<Backend> {
 protected:
  AllocationFailure() { is_spared_from_failure = true; }
  ~AllocationFailure() override { allocations_can_fail = false; }
};

TEST_P(AllocationFailure, EveryWriteOfAGroupIsAnsweredTruthfully) {
  TestGraph graph(kNoteSchema, GetParam(), {.fold_policy = FoldPolicy::kNever});
  const auto seeds = seeded_environment(20);
  std::map<std::string, bool> is_stored;
  size_t failed_alone = 0;
  size_t in_doubt = 0;
  // Each allocation of the commit fails in its turn, until a round ends before its turn comes.
  for (int64_t turn = 0; allocations_until_failure <= 0 || turn == 0; ++turn) {
    allocations_until_failure = turn;
    failures_in_a_row = seeds->random() % 4 == 0 ? 3 : 1;
    const std::string prefix = fmt::format("a name too long to be held in place {}/", turn);
    const std::vector<Result<WriteOutcome>> outcomes = write_as_a_group(*graph, prefix);
    allocations_can_fail = false;

    size_t failures = 0;
    for (size_t write = 0; write < outcomes.size(); ++write) {
      const Result<WriteOutcome>& outcome = outcomes[write];
      bool& expected = is_stored[prefix + std::to_string(write)] = outcome.has_value();
      if (outcome) continue;
      ++failures;
      ASSERT_THAT(outcome.error().message(), ::testing::HasSubstr("out of memory")) << turn;
      if (outcome.error().reason() != Reason::kRecoveryRequired) continue;
      ++in_doubt;
      const Json& id = outcome.error().details()["recovery_required"]["operation_id"];
      expected = must(graph->settle_operation(*id.as_string())).committed;
    }
    failed_alone += failures == 1 ? 1 : 0;
  }
  EXPECT_GT(failed_alone, 0);
  EXPECT_GT(in_doubt, 0);
  const std::shared_ptr<Graph> cold = graph.another_handle();
  for (const auto& [name, expected] : is_stored) {
    ASSERT_EQ(has_note(*graph, name), expected) << name;
    ASSERT_EQ(has_note(*cold, name), expected) << name;
  }
  must(cold->write({}, putting_note("from another process")));
}

TEST_P(AllocationFailure, BackgroundFoldsGoOnAfterOne) {
  TestGraph graph(kNoteSchema, GetParam(),
                  {.fold_policy = FoldPolicy::kAlways, .background_maintenance = true});
  const auto seeds = seeded_environment(21);
  size_t failed_folds = 0;
  constexpr int kRounds = 100;
  for (int round = 0; round < kRounds; ++round) {
    allocations_until_failure = static_cast<int64_t>(seeds->random() % 600);
    failures_in_a_row = 1;
    allocations_can_fail = true;
    const Result<WriteOutcome> written = graph->write({}, putting_note(std::to_string(round)));
    failed_folds += graph->finish_maintenance() ? 0 : 1;
    allocations_can_fail = false;
    if (!written) must(graph->write({}, putting_note(std::to_string(round))));
  }
  EXPECT_GT(failed_folds, 0);
  must(graph->optimize("main"));
  graph.reopen();
  EXPECT_EQ(must(graph->head("main"))->snapshot.tail_rows(), 0);
  for (int round = 0; round < kRounds; ++round)
    EXPECT_TRUE(has_note(*graph, std::to_string(round)));
}

INSTANTIATE_TEST_SUITE_P(OnEachBackend, AllocationFailure,
                         ::testing::Values(Backend::kMemory, Backend::kDisk));

TEST(ParallelAllocationFailure, ReachesTheCallerAndLeavesThePoolWorking) {
  ThreadPool threads;
  const auto run_out = [](size_t, size_t) -> Status { throw std::bad_alloc(); };
  for (int round = 0; round < 100; ++round) {
    const Status failed = catching([&] { return threads.parallel_for(64, run_out); });
    ASSERT_EQ(failed.error().message(), "out of memory");
  }
  std::atomic<size_t> total = 0;
  must(threads.parallel_for(64, [&](size_t index, size_t) { return total += index, Status(); }));
  EXPECT_EQ(total, 64 * 63 / 2);
}

}  // namespace
}  // namespace omnigraph::testing
