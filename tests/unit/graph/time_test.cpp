// Wrong clocks, and idempotency keys as they age.

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "admin/cleanup/cleanup.h"
#include "branch/context.h"
#include "support/settable_clock.h"
#include "support/test_graph.h"

namespace omnigraph::testing {
namespace {

using namespace std::chrono_literals;

class TimeTest : public ::testing::Test {
 protected:
  WriteOutcome write(const std::string& key = {}) {
    WriteOptions options;
    if (!key.empty()) options.idempotency = {key};
    return must(graph_->write(options, [](Draft& draft) -> Result<Json> {
      const std::string name = draft.label.id.text();
      OG_TRY(draft.editor.add(draft.base.snapshot.schema().types[0]->id,
                              {.id = name, .values = {Value(name)}}));
      return Json();
    }));
  }

  void write_and_fold_after(Microseconds pause) {
    clock_->sleep(pause);
    write();
    must(graph_->optimize("main"));
  }

  Commit write_after(Microseconds pause, Microseconds error = 0s) {
    clock_->sleep(pause);
    clock_->error = error;
    Commit commit = *write().commit;
    clock_->error = 0s;
    return commit;
  }

  // None if it cannot be told.
  std::optional<Ulid> commit_at(Microseconds time, const std::string& branch = "main") {
    const auto state = graph_->state_at_time(branch, time);
    if (state) return (*state)->commit.id;
    EXPECT_EQ(state.error().reason(), Reason::kInvalidInput) << state.error().message();
    return std::nullopt;
  }

  Snapshot cold_snapshot() { return must(graph_.another_handle()->head("main"))->snapshot; }
  uint64_t stored_keys(TypeId table) { return cold_snapshot().table(table).row_count(); }
  uint64_t last_format() {
    const Slot slot = must(graph_->head("main"))->position.slot;
    return must(graph_->context().replayer.entries(kMainBranch, slot, slot)).front()->format;
  }

  std::shared_ptr<SettableClock> clock_ = std::make_shared<SettableClock>();
  TestGraph graph_{"node Item { name: String @key }", Backend::kMemory, {.environment = clock_}};
};

TEST_F(TimeTest, ASmallStepBackHoldsTimeStillAndStaysInFormatOne) {
  const Microseconds first = write().commit->created_at;
  clock_->error = -3s;
  EXPECT_EQ(write().commit->created_at, first);
  EXPECT_EQ(last_format(), 1U);
}

TEST_F(TimeTest, AClockThatHasLostItsSettingDatesNothing) {
  const Microseconds first = write().commit->created_at;
  clock_->error = -std::chrono::years(30);
  EXPECT_EQ(write().commit->created_at, first);
}

TEST_F(TimeTest, ReadsByTimeGoByTheTrueTimeAmongClocksThatWereAheadOrBehind) {
  struct Made {
    Ulid id;
    Microseconds true_time;
    bool is_rightly_dated;
  };
  std::vector<Made> commits;
  const auto make = [&](Microseconds error) {
    const Commit commit = write_after(2min, error);
    EXPECT_EQ(commit.created_at, clock_->wall_time() + error);
    commits.push_back({commit.id, clock_->wall_time(), error == 0s});
  };
  for (int episode = 0; episode < 10; ++episode) {
    for (int right = 0; right < 25; ++right) make(0s);
    if (episode == 9) break;
    const Microseconds error = 1min * static_cast<int>(10 + clock_->random() % 10);
    for (uint64_t left = 1 + clock_->random() % 3; left > 0; --left) {
      make(episode % 2 == 0 ? -error : error);
    }
    must(graph_->optimize("main"));
  }
  EXPECT_EQ(last_format(), 2U);
  graph_.reopen();
  for (size_t index = 0; index + 1 < commits.size(); ++index) {
    const Made& made = commits[index];
    const bool is_known = made.is_rightly_dated && commits[index + 1].is_rightly_dated;
    EXPECT_EQ(commit_at(made.true_time + 1min), is_known ? std::optional(made.id) : std::nullopt)
        << index;
    if (made.is_rightly_dated) {
      EXPECT_EQ(commit_at(made.true_time), made.id) << index;
    }
  }
}

TEST_F(TimeTest, AClockThatIsBehindTheWholeHistoryPutsNoLaterRowsInThePast) {
  const Commit first = write_after(1min);
  const Commit second = write_after(1min);
  const auto expect_the_past = [&](const std::string& branch) {
    for (const Microseconds error : {Microseconds(-24h), Microseconds(0)}) {
      clock_->error = error;
      EXPECT_EQ(commit_at(first.created_at + 1s, branch), first.id);
      EXPECT_EQ(commit_at(second.created_at, branch), second.id);
    }
  };
  expect_the_past("main");
  const Commit behind = write_after(1min, -24h);
  expect_the_past("main");
  EXPECT_EQ(commit_at(clock_->wall_time()), behind.id);
  EXPECT_EQ(commit_at(second.created_at + 1s), std::nullopt);

  write_after(1min);
  must(graph_->create_branch("child", *must(graph_->head("main")), {}));
  must(graph_->write({.branch = "child"}, [](Draft& draft) -> Result<Json> {
    draft.editor.touch(draft.base.snapshot.schema().types[0]->id);
    return Json();
  }));
  expect_the_past("child");
}

TEST_F(TimeTest, ATimeThatEitherClockMayHaveShownIsRefused) {
  const Commit first = write_after(1min);
  // Either the second was made two hours before its date, or the third two hours after.
  const Commit second = write_after(5h);
  write_after(1min, -2h);
  const Commit fourth = write_after(5h);
  EXPECT_EQ(commit_at(second.created_at - 1h), std::nullopt);
  EXPECT_EQ(commit_at(first.created_at + 1min), first.id);
  EXPECT_EQ(commit_at(fourth.created_at), fourth.id);
}

TEST_F(TimeTest, AYearAheadTroublesNoReadOfTheYearThatFollows) {
  const Commit ahead = write_after(1min, std::chrono::years(1));
  clock_->sleep(1min);
  EXPECT_EQ(commit_at(clock_->wall_time()), ahead.id);
  std::vector<Commit> commits;
  commits.reserve(15);
  for (int month = 0; month < 15; ++month) {
    commits.push_back(write_after(month == 0 ? 1h : 24h * 30));
    for (const Commit& commit : commits) EXPECT_EQ(commit_at(commit.created_at + 1h), commit.id);
  }
}

TEST_F(TimeTest, FoldsUnderAWrongClockEraseNoKey) {
  const Ulid first = write("k").commit->id;
  for (int round = 0; round < 10; ++round) {
    clock_->error = std::chrono::years(1);
    for (int fold = 0; fold < 3; ++fold) write_and_fold_after(1min);
    clock_->error = 0s;
    write_and_fold_after(1min);
  }
  EXPECT_EQ(write("k").commit->id, first);
}

TEST_F(TimeTest, ARetryIsReplayedWhicheverOfTheTwoClocksWasWrong) {
  const Ulid first = write("right").commit->id;
  clock_->error = std::chrono::years(1);
  EXPECT_EQ(write("right").commit->id, first);

  clock_->error = -24h * 10;
  write();
  const Ulid second = write("behind").commit->id;
  clock_->error = 0s;
  EXPECT_EQ(write("behind").commit->id, second);
  for (int step = 0; step < 8; ++step) write_and_fold_after(6h);
  EXPECT_FALSE(write("behind").replayed);
}

TEST_F(TimeTest, ARetryIsReplayedAfterAClockThatWasBehindOnAnIdleBranch) {
  clock_->sleep(24h * 3);
  clock_->error = -24h * 10;
  const Ulid first = write("k").commit->id;
  clock_->error = 0s;
  EXPECT_EQ(write("k").commit->id, first);
  const Ulid rightly_dated = write("other").commit->id;
  clock_->sleep(25h);
  EXPECT_NE(write("other").commit->id, rightly_dated);
}

TEST_F(TimeTest, CleanupByAgeIsMisledByNeitherWrongClock) {
  const auto dropped_commits = [&] {
    return must(clean_up(*graph_, {.older_than = 24h * 7})).commits;
  };
  write();
  for (const Microseconds error : {Microseconds(-24h * 10), Microseconds(-24h * 20)}) {
    clock_->error = error;
    write();
  }
  clock_->error = std::chrono::years(1);
  const Ulid misdated = write().commit->id;
  clock_->error = 0s;
  clock_->sleep(1min);
  EXPECT_EQ(commit_at(clock_->wall_time()), misdated);
  write();
  EXPECT_EQ(dropped_commits(), 0U);
  clock_->sleep(24h * 8);
  // The commit from the future stays only until the one after it is old.
  EXPECT_EQ(dropped_commits(), 4U);
  write();
  EXPECT_EQ(dropped_commits(), 2U);
}

TEST_F(TimeTest, KeysAreErasedBetweenOneDayAndTwoWhateverTheirDates) {
  clock_->error = std::chrono::years(1);
  write("from the future");
  clock_->error = 0s;
  const Ulid first = write("k").commit->id;
  for (int hour = 1; hour < 24; ++hour) write_and_fold_after(1h);
  EXPECT_EQ(write("k").commit->id, first);
  for (int hour = 24; hour < 48; ++hour) write_and_fold_after(1h);
  EXPECT_EQ(stored_keys(kIdempotencyTable), 0U);
}

TEST_F(TimeTest, KeyedWritesGoOnAfterEveryOrdinalIsUsed) {
  const auto use_up_ordinals = [&] {
    const Ordinal used = cold_snapshot().table(kIdempotencyTable).ordinal_limit();
    must(graph_->reserve_ordinals("main", {{kIdempotencyTable, kNoOrdinal - 1 - used}}));
  };
  for (int round = 0; round < 3; ++round) {
    const std::string old_key = fmt::format("old {}", round);
    const Ulid old_commit = write(old_key).commit->id;
    write_and_fold_after(1h);
    write(old_key + " in the tail");
    use_up_ordinals();
    write_and_fold_after(7h);

    const std::string new_key = fmt::format("new {}", round);
    const Ulid new_commit = write(new_key).commit->id;
    EXPECT_EQ(last_format(), 2U);
    for (int reopened = 0; reopened < 2; ++reopened) {
      graph_.reopen();
      EXPECT_EQ(write(old_key).commit->id, old_commit);
      EXPECT_TRUE(write(old_key + " in the tail").replayed);
      EXPECT_EQ(write(new_key).commit->id, new_commit);
      write_and_fold_after(1h);
    }
    for (int step = 0; step < 8; ++step) write_and_fold_after(6h);
    EXPECT_EQ(stored_keys(kOlderIdempotencyTable), 0U);
    EXPECT_EQ(stored_keys(kIdempotencyTable), 0U);
  }
}

}  // namespace
}  // namespace omnigraph::testing
