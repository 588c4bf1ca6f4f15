#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "branch/branch_head.h"
#include "branch/entry_builder.h"
#include "branch/turn_taker.h"

namespace omnigraph {

// Something to put in a branch's log.
struct CommitJob {
  // Runs once for each attempt. Its verdict counts only if the attempt turns out to be on the head.
  std::function<Status(EntryBuilder&)> evaluate;
  // In steady time. It ends lost races, and waits behind other jobs or for another process.
  Microseconds deadline{0};
  // Other jobs begin an entry, and go ahead of waiting writes.
  bool is_write = false;
  // Runs once, on any of the graph's threads.
  std::function<void(Status)> finish;
  // May be null. Setting it ends a wait for others, with kCancelled.
  std::shared_ptr<const std::atomic<bool>> cancelled;
};

// Group commit for one branch in one process: takes every waiting job, evaluates each on top of the
// one before, appends once, and only then answers. A job that runs out of memory fails alone, and
// every job is answered whatever is thrown. Safe to share between threads.
class Committer : public std::enable_shared_from_this<Committer> {
 public:
  // Told of each entry that this committer stores, before its jobs are answered.
  using Observer = std::function<void(const View& before, const View& after, bool adds_segments)>;

  // May refuse a write, given the view that it would be added to.
  using Gate = std::function<Status(const View&)>;

  explicit Committer(std::shared_ptr<BranchHead> head) : head_(head), turns_(std::move(head)) {}

  // Before the first job.
  void observe(Observer observer) { observer_ = std::move(observer); }
  void guard_writes(Gate gate) { gate_ = std::move(gate); }

  // On a deleted branch a job fails with kNotFound, without being evaluated.
  void submit(CommitJob job);
  // Waits for the job, whose `finish` is unused. An idle committer runs on the calling thread.
  Status run(CommitJob job);
  // The same for a job that is no write, and waits for as long as `interrupt` allows.
  Status run_own(std::function<Status(EntryBuilder&)> evaluate, const Interrupt& interrupt);

  // Keeps writes waiting, while a fold catches up.
  void pause_writes(bool pause);
  bool is_idle();

 private:
  struct Pending {
    CommitJob job;
    // Of its latest evaluation.
    Status verdict;
    EntryBuilder::PartOutcome outcome;

    bool is_cancelled() const { return job.cancelled && *job.cancelled; }
  };
  // A job moves between lists without allocating, so none is lost when memory runs out.
  using Jobs = std::list<Pending>;

  // How sure it is that a view is the head.
  enum class Freshness : uint8_t {
    kStale,
    kLikely,
    kConfirmed,  // by a look at the log that began after every job of the group had arrived
  };
  // The view that an attempt builds on.
  struct Basis {
    ViewPtr view;
    Freshness freshness = Freshness::kStale;
  };

  // The queues (committer_queue.cpp).
  // True if the caller is now the one to commit.
  bool enqueue(CommitJob job);
  bool has_ready_job() const;
  void start_if_ready(std::unique_lock<std::mutex> lock);
  void start_draining();
  // Commits one group. False, having stepped down, if no job is ready after that.
  bool commit_next();
  // Adds waiting jobs to the group, and says whether there were any.
  bool take_waiting(Jobs& group);
  // Adds waiting writes to the end of a large group, and returns the first, if there are several.
  Jobs::iterator take_latecomers(Jobs& group);
  // After a wait that some of the group have given up: fails those, and requeues the rest.
  void requeue_still_waiting(Jobs& group);
  void answer(Jobs& group, const Status& outcome);
  size_t waiting_writes();
  // After answering a group that took `cycle`, behind which `backlog` writes were waiting.
  void linger(size_t answered, size_t backlog, Microseconds cycle);
  // With the lock held. False if there is no thread for it.
  bool start_watching();
  void watch_waiting_jobs();
  void retry_held_writes();
  // Takes out the jobs that are cancelled or past their deadline.
  Jobs take_given_up(Jobs& jobs) const;
  void fail_given_up(Jobs jobs) const;
  static void finish(Pending& pending, Status status);

  // The protocol (committer.cpp).
  Status commit(Jobs& group);
  Result<Freshness> gather(Jobs& group, uint32_t losses);
  Result<Basis> choose_basis(Freshness known, uint32_t losses);
  Result<Basis> look();
  // Moves `basis` on until it is a view that an entry may follow.
  Status wait_for_rewrite(Basis& basis, const Patience& patience);
  Result<EntryBuilder> evaluate(Jobs& group, Basis& basis, uint32_t losses);
  // From `pending` on. False if a job threw, which may have left `builder` half changed.
  bool evaluate_each(Jobs& group, Jobs::iterator pending, EntryBuilder& builder);
  // False if another process took the slot.
  Result<bool> append(EntryBuilder builder, uint32_t losses, const Patience& patience);
  // Until the last of its deadlines. A wait for another process is cancelled as soon as any of its
  // jobs gives up.
  Patience patience_of(const Jobs& group) const;

  std::shared_ptr<BranchHead> head_;
  TurnTaker turns_;
  Observer observer_;
  Gate gate_;

  std::mutex mutex_;
  std::condition_variable never_notified_;  // for the watcher to sleep on
  Jobs own_jobs_;                           // all but writes
  Jobs writes_;
  Jobs held_writes_;  // that wait for another write's hold on their tables to end
  bool is_running_ = false;
  bool is_watching_ = false;
  bool pauses_writes_ = false;
};

}  // namespace omnigraph
