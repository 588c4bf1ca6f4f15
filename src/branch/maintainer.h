#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "branch/committer.h"
#include "branch/fold_schedule.h"
#include "table/fold.h"

namespace omnigraph {

// One branch's maintenance: folds, compactions, search indexes and the hint. Each is a chore that
// runs by itself, so a long compaction holds up no fold. Safe to share between threads.
class Maintainer : public std::enable_shared_from_this<Maintainer> {
 public:
  Maintainer(std::shared_ptr<BranchHead> head, std::shared_ptr<Committer> committer);

  // The committer's observer.
  void after_append(const View& before, const View& after, bool adds_segments);
  // The committer's gate: kOverloaded while the tail is at its limit because folds fail.
  Status admit_write(const View& view);
  // Lets a process that only reads build the search indexes that others' commits have made due.
  void after_read(const View& view);

  // Does the chores that are due on the calling thread, or waits for those that are under way.
  void do_due_chores();
  // The same, and reports the first failure of a chore since the last call.
  Status finish();
  // Folds whatever tail there is.
  Status fold_now(const Interrupt& interrupt);
  Status optimize(const Interrupt& interrupt);
  Status publish_hint();
  // Ends the pause before the next fold: the tail is too long, or the graph is closing.
  void hurry();

 private:
  enum Chore : uint8_t { kFold, kCompact, kHint, kIndex, kChoreCount };
  struct ChoreState {
    bool is_wanted = false;
    bool is_running = false;
  };
  struct Compacted {
    Compaction compaction;
    EntityType type;
    std::optional<SegmentRef> output;
    uint64_t epoch = 0;  // when it began
  };

  void want(Chore chore, bool on_a_thread);
  // The caller has set is_running. Repeats the chore while it is wanted.
  void work_on(Chore chore);
  Status do_chore(Chore chore);
  void report_failure(Chore chore, const Error& error);
  void want_indexes(const View& view);
  void wait_between_folds();

  // Does `work`, which reads the known view. If a cleanup or a purge has taken that view's
  // segments, does it again on the head.
  Status outlast_cleanups(const std::function<Status()>& work);
  Result<ViewPtr> view_since_last_rewrite();

  Status fold_if_due();
  Status fold_through(Slot slot, const Interrupt& interrupt);
  // False if the result could not be published, or none of `compacted` fits any more.
  Result<bool> fold(const Interrupt& interrupt, std::span<const Compacted> compacted = {});
  Result<bool> write_checkpoint(std::span<const Compacted> compacted, const Interrupt& interrupt);
  Status compact(bool thorough, const Interrupt& interrupt);
  // Installs them with one checkpoint. False if none was.
  Result<bool> compact_together(const View& view, std::span<const Compaction> compactions,
                                bool thorough, const Interrupt& interrupt);
  Result<bool> install(std::span<const Compacted> compacted, const Interrupt& interrupt);

  std::shared_ptr<BranchHead> head_;
  std::shared_ptr<Committer> committer_;
  FoldSchedule schedule_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<ChoreState, kChoreCount> chores_;
  bool is_folding_ = false;  // a compaction ends with a fold too
  bool is_hurried_ = false;
  Microseconds next_fold_{0};
  std::atomic<Microseconds> next_index_check_{};
  std::optional<Error> failure_;
  std::optional<Error> last_fold_failure_;
};

}  // namespace omnigraph
