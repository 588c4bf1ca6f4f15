// Where a committer's jobs wait, which thread commits them, and how they are answered.

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "base/exceptions.h"
#include "base/strings.h"
#include "branch/committer.h"
#include "log/catalog.h"

namespace omnigraph {
namespace {

constexpr size_t kMostJobsPerGroup = 4096;
constexpr size_t kJobsWorthLingering = 8;
// A committer lingers in steps, each of which is this part of the time that its last group took.
constexpr int kLingerStepsPerCycle = 32;
constexpr Microseconds kLongestLingerStep = std::chrono::microseconds(1250);
constexpr int kMostLingerSteps = 12;
// It stops after this many in a row that brought few writes. The first clients can take that long
// to come back by way of another server.
constexpr int kPoorLingerSteps = 4;
// So many take a good part of a round trip to answer and to evaluate.
constexpr size_t kJobsOfLargeGroup = 256;

// How often waiting jobs are looked after. Trying a held write again costs a look at the log.
Microseconds watch_interval(const GraphContext& context) {
  return std::chrono::milliseconds(context.is_local() ? 10 : 50);
}

// What to tell a job whose group failed as a whole.
Error group_failure(const Error& error, const std::optional<OperationId>& operation) {
  if (error.reason() != Reason::kRecoveryRequired) return error;
  // A job that put nothing in the entry has no effect, whether or not the entry lands.
  return operation ? with_operation(error, *operation)
                   : Error(Reason::kStorageUnavailable, error.message());
}

}  // namespace

void Committer::submit(CommitJob job) {
  if (enqueue(std::move(job))) start_draining();
}

Status Committer::run(CommitJob job) {
  struct Answer {
    std::mutex mutex;
    std::condition_variable arrived;
    std::optional<Status> status;
  } answer;
  job.finish = [&answer](Status status) {
    const std::lock_guard lock(answer.mutex);
    answer.status = std::move(status);
    answer.arrived.notify_one();
  };
  // The caller commits only one group, so that it can return its answer. A thread takes the rest.
  if (enqueue(std::move(job)) && commit_next()) start_draining();
  std::unique_lock lock(answer.mutex);
  head_->context().scheduler.wait_until(lock, answer.arrived,
                                        [&] { return answer.status.has_value(); });
  return *std::move(answer.status);
}

Status Committer::run_own(std::function<Status(EntryBuilder&)> evaluate,
                          const Interrupt& interrupt) {
  return run({.evaluate = std::move(evaluate),
              .deadline = head_->context().deadline_of(interrupt),
              .cancelled = interrupt.cancelled});
}

void Committer::pause_writes(bool pause) {
  std::unique_lock lock(mutex_);
  pauses_writes_ = pause;
  start_if_ready(std::move(lock));
}

bool Committer::is_idle() {
  const std::lock_guard lock(mutex_);
  return !is_running_ && writes_.empty() && held_writes_.empty();
}

bool Committer::has_ready_job() const {
  return !own_jobs_.empty() || (!writes_.empty() && !pauses_writes_);
}

bool Committer::enqueue(CommitJob job) {
  const std::lock_guard lock(mutex_);
  Jobs& queue = job.is_write ? writes_ : own_jobs_;
  queue.push_back({std::move(job)});
  if (has_ready_job() && !std::exchange(is_running_, true)) return true;
  start_watching();
  return false;
}

void Committer::start_if_ready(std::unique_lock<std::mutex> lock) {
  if (!has_ready_job() || std::exchange(is_running_, true)) return;
  lock.unlock();
  start_draining();
}

void Committer::start_draining() {
  const auto drain = [self = shared_from_this()] {
    while (self->commit_next()) {
    }
  };
  // With no thread to be had the caller does it, since no one else would.
  if (!head_->context().scheduler.try_spawn(drain)) drain();
}

bool Committer::commit_next() {
  Environment& environment = head_->context().environment;
  const Microseconds started = environment.steady_time();
  Jobs group;
  const Status outcome = catching([&] { return commit(group); });
  turns_.after_batch();
  if (!outcome && outcome.error().reason() == Reason::kCancelled) requeue_still_waiting(group);
  const size_t backlog = waiting_writes();
  answer(group, outcome);
  const size_t answered = group.size();
  const bool had_writes = answered > 0 && group.back().job.is_write;
  group.clear();
  if (had_writes && !head_->context().is_local()) {
    linger(answered, backlog, environment.steady_time() - started);
  }
  const std::lock_guard lock(mutex_);
  OG_ASSERT(is_running_);
  is_running_ = has_ready_job();
  return is_running_;
}

bool Committer::take_waiting(Jobs& group) {
  const size_t before = group.size();
  const std::lock_guard lock(mutex_);
  if (!own_jobs_.empty() && (group.empty() || group.front().job.is_write)) {
    group.splice(group.begin(), own_jobs_, own_jobs_.begin());
  }
  while (!pauses_writes_ && !writes_.empty() && group.size() < kMostJobsPerGroup) {
    group.splice(group.end(), writes_, writes_.begin());
  }
  return group.size() > before;
}

Committer::Jobs::iterator Committer::take_latecomers(Jobs& group) {
  const std::lock_guard lock(mutex_);
  const bool is_worth_it = std::min(group.size(), writes_.size()) >= kJobsWorthLingering;
  if (!is_worth_it || pauses_writes_ || group.size() >= kMostJobsPerGroup) return group.end();
  const auto first = writes_.begin();
  const size_t count = std::min(writes_.size(), kMostJobsPerGroup - group.size());
  group.splice(group.end(), writes_, first, std::next(first, static_cast<ptrdiff_t>(count)));
  return first;
}

// This thread may belong to a caller who has given up, so it cannot go on waiting for the others.
void Committer::requeue_still_waiting(Jobs& group) {
  Jobs ended = take_given_up(group);
  if (ended.empty()) return;
  {
    const std::lock_guard lock(mutex_);
    if (!group.empty() && !group.front().job.is_write) {
      own_jobs_.splice(own_jobs_.begin(), group, group.begin());
    }
    writes_.splice(writes_.begin(), group);
    if (!writes_.empty() || !own_jobs_.empty()) start_watching();
  }
  fail_given_up(std::move(ended));
}

// Writes that ran into a hold leave the group, to wait.
void Committer::answer(Jobs& group, const Status& outcome) {
  for (auto next = group.begin(); next != group.end();) {
    const auto pending = next++;
    if (!outcome) {
      pending->verdict = Failure(until_allocated(
          [&] { return group_failure(outcome.error(), pending->outcome.operation); }));
    } else if (pending->outcome.deferral == Deferral::kUntilHoldEnds) {
      const std::lock_guard lock(mutex_);
      if (start_watching()) {
        held_writes_.splice(held_writes_.end(), group, pending);
        continue;
      }
    }
    finish(*pending, std::move(pending->verdict));
  }
}

// The other jobs must be answered even if this one's caller cannot be.
void Committer::finish(Pending& pending, Status status) {
  std::ignore = catching([&] {
    pending.job.finish(std::move(status));
    return Status();
  });
}

size_t Committer::waiting_writes() {
  const std::lock_guard lock(mutex_);
  return writes_.size();
}

// Clients that write again at once would otherwise just miss the next entry, and wait two trips.
// Waiting for one of them saves it a trip and delays all the rest, which pays for as long as they
// come back at twice the rate at which the branch commits.
void Committer::linger(size_t answered, size_t backlog, Microseconds cycle) {
  std::unique_lock lock(mutex_);
  const bool own_job_would_go_alone = !own_jobs_.empty() && writes_.empty();
  size_t waiting = writes_.size();
  lock.unlock();
  if (answered < kJobsWorthLingering && !own_job_would_go_alone) return;

  const Microseconds step =
      std::clamp(cycle / kLingerStepsPerCycle, Microseconds(1), kLongestLingerStep);
  if (answered >= kJobsOfLargeGroup) {
    // Nobody comes back until most replies are out. Once an eighth have, evaluating those lasts
    // long enough for the rest to join as latecomers.
    for (Microseconds slept{}; slept < cycle / 2 && waiting < answered / 8; slept += step) {
      head_->context().environment.sleep(step);
      waiting = waiting_writes();
    }
    return;
  }
  int poor_steps = 0;
  for (int steps = 0; steps < kMostLingerSteps && poor_steps < kPoorLingerSteps; ++steps) {
    if (waiting >= backlog + answered) return;
    head_->context().environment.sleep(step);
    const size_t before = std::exchange(waiting, waiting_writes());
    const bool has_paid =
        waiting > before && (waiting - before) * kLingerStepsPerCycle >= 2 * answered;
    poor_steps = has_paid ? 0 : poor_steps + 1;
  }
}

bool Committer::start_watching() {
  if (is_watching_) return true;
  is_watching_ = head_->context().scheduler.try_spawn(
      [self = shared_from_this()] { self->watch_waiting_jobs(); });
  return is_watching_;
}

// On a thread of its own, so that a deadline holds however long the committer is kept busy.
void Committer::watch_waiting_jobs() {
  GraphContext& context = head_->context();
  std::unique_lock lock(mutex_);
  Microseconds due = context.deadline_in(watch_interval(context));
  while (!own_jobs_.empty() || !writes_.empty() || !held_writes_.empty()) {
    const Microseconds before = context.environment.steady_time();
    context.scheduler.wait(lock, never_notified_, due - before);
    // A test's clock may stand still.
    const Microseconds now = context.environment.steady_time();
    if (now < due && now != before) continue;
    due = now + watch_interval(context);

    retry_held_writes();
    Jobs ended = take_given_up(own_jobs_);
    ended.splice(ended.end(), take_given_up(writes_));
    start_if_ready(std::move(lock));
    fail_given_up(std::move(ended));
    lock = std::unique_lock(mutex_);
  }
  is_watching_ = false;
}

// They arrived before those in the queue.
void Committer::retry_held_writes() { writes_.splice(writes_.begin(), held_writes_); }

Committer::Jobs Committer::take_given_up(Jobs& jobs) const {
  const Microseconds now = head_->context().environment.steady_time();
  Jobs ended;
  for (auto next = jobs.begin(); next != jobs.end();) {
    const auto pending = next++;
    if (pending->job.deadline <= now || pending->is_cancelled()) {
      ended.splice(ended.end(), jobs, pending);
    }
  }
  return ended;
}

void Committer::fail_given_up(Jobs jobs) const {
  for (Pending& pending : jobs) {
    finish(pending, until_allocated([&] {
             return pending.is_cancelled() ? cancelled_wait()
                                           : branch_was_busy(head_->record().name);
           }));
  }
}

}  // namespace omnigraph
