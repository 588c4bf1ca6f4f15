// How one group of jobs gets into the log. See docs/commit-protocol.md.

#include "branch/committer.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "base/exceptions.h"
#include "branch/pause.h"
#include "branch/write_hooks.h"
#include "log/planted_bug.h"
#include "storage/throttle.h"

namespace omnigraph {
namespace {

constexpr int kMostRoundsOfLatecomers = 64;

}  // namespace

// On success, the verdict of each job that is still in the group is true of the branch's head at
// some moment after the job arrived.
Status Committer::commit(Jobs& group) {
  for (uint32_t losses = 0;; ++losses) {
    const Freshness known = OG_TRY(gather(group, losses));
    if (group.empty()) return {};
    const Patience patience = patience_of(group);
    const ThrottleDeadline throttling(patience.deadline);

    Basis basis = OG_TRY(choose_basis(known, losses));
    EntryBuilder entry = OG_TRY(evaluate(group, basis, losses));

    // A successful append proves that our view was the head. With nothing to append, a refusal or
    // a write that changed nothing needs a look at the log to prove the same.
    while (entry.is_empty() && basis.freshness != Freshness::kConfirmed) {
      if (group.empty() || is_planted(PlantedBug::kRefuseOnStaleView)) return {};
      const Slot evaluated_at = basis.view->slot;
      basis = OG_TRY(look());
      if (basis.view->slot == evaluated_at) return {};
      entry = OG_TRY(evaluate(group, basis, losses));
    }
    if (entry.is_empty()) return {};

    if (OG_TRY(append(std::move(entry), losses, patience))) return {};
    // One loss may only mean that this process had been idle.
    if (losses > 0) fail_given_up(take_given_up(group));
  }
}

// Waits for this process's turn and fills up the group. Says what the known view is worth then.
Result<Committer::Freshness> Committer::gather(Jobs& group, uint32_t losses) {
  const bool has_waited = OG_TRY(turns_.before_attempt(losses, patience_of(group)));
  const bool has_new_jobs = take_waiting(group);
  if (has_waited || !head_->known()) return Freshness::kStale;
  // Losing a race reads the log to its end.
  return losses > 0 && !has_new_jobs ? Freshness::kConfirmed : Freshness::kLikely;
}

// On an object store a look costs as much as an append that fails. On a local disk it is cheaper
// than evaluating twice, unless there is unlikely to be anything new.
Result<Committer::Basis> Committer::choose_basis(Freshness known, uint32_t losses) {
  const bool look_pays = head_->context().is_local() && (losses > 0 || !turns_.is_on_a_run());
  if (known == Freshness::kStale || (known == Freshness::kLikely && look_pays)) return look();
  return Basis{head_->known(), known};
}

Result<Committer::Basis> Committer::look() {
  return Basis{OG_TRY(head_->latest()), Freshness::kConfirmed};
}

// A rewrite fences every branch with the epoch of its pause. An entry ahead of the fence is taken
// in, so only a view that has reached the fence has to wait.
Status Committer::wait_for_rewrite(Basis& basis, const Patience& patience) {
  while (true) {
    const uint64_t epoch = is_planted(PlantedBug::kAppendDuringPause) ? 0 : basis.view->epoch;
    const RetentionPtr record = OG_TRY(wait_out_pause(head_->context(), epoch, patience));
    if (record->rewrite.epoch == basis.view->state->rewrite) return {};
    basis = OG_TRY(look());
  }
}

Result<EntryBuilder> Committer::evaluate(Jobs& group, Basis& basis, uint32_t losses) {
  OG_TRY(wait_for_rewrite(basis, patience_of(group)));
  if (basis.view->sealed_at) return branch_not_found(head_->record().name);
  // After a lost race, rivals leave only a short pause for the next attempt.
  const bool takes_latecomers = !head_->context().is_local() && losses == 0;
  while (true) {
    EntryBuilder builder(head_->context(), head_->record(), *basis.view);
    bool is_sound = evaluate_each(group, group.begin(), builder);
    // While a large group is evaluated, the clients of the last one send their next writes. Taking
    // those along costs less than making them wait a whole round trip.
    for (int round = 0; takes_latecomers && round < kMostRoundsOfLatecomers; ++round) {
      if (!is_sound || builder.is_empty() || builder.is_full()) break;
      const auto first = take_latecomers(group);
      if (first == group.end()) break;
      basis.freshness = Freshness::kLikely;
      is_sound = evaluate_each(group, first, builder);
    }
    if (is_sound && builder.has_consent()) return builder;
  }
}

bool Committer::evaluate_each(Jobs& group, Jobs::iterator pending, EntryBuilder& builder) {
  while (pending != group.end() && !builder.is_full()) {
    try {
      pending->verdict = pending->job.is_write && gate_ ? gate_(builder.base()) : Status();
      if (pending->verdict) pending->verdict = pending->job.evaluate(builder);
    } catch (const std::exception& problem) {
      finish(*pending, Failure(error_from(problem)));
      group.erase(pending);
      return false;
    }
    pending->outcome = builder.take_outcome();
    const Deferral deferral = pending->outcome.deferral;
    OG_ASSERT(deferral == Deferral::kNone || !pending->outcome.operation);
    if (deferral == Deferral::kPreparedAside) {
      finish(*pending, std::move(pending->verdict));
      pending = group.erase(pending);
    } else {
      ++pending;
    }
  }
  // Writes that do not fit go back to wait.
  const std::lock_guard lock(mutex_);
  OG_ASSERT(is_running_);
  writes_.splice(writes_.begin(), group, pending, group.end());
  return true;
}

Result<bool> Committer::append(EntryBuilder builder, uint32_t losses, const Patience& patience) {
  const View& before = builder.base();
  const bool adds_segments = builder.adds_segments();
  const EntryBuilder::Built built = std::move(builder).finish();
  Environment& environment = head_->context().environment;
  const Microseconds started = environment.steady_time();
  // Whatever is thrown, the record may already have left.
  const auto store = [&] { return head_->append(built.record, built.view, patience); };
  if (!OG_TRY(catching(store, Reason::kRecoveryRequired))) {
    for (const std::shared_ptr<WriteWitness>& witness : built.witnesses) witness->lost_race();
    return false;
  }

  // The entry is stored, so nothing from here on may fail its jobs.
  const Status observed = catching([&] {
    turns_.after_win(losses, built.entry->slot, environment.steady_time() - started);
    if (observer_) observer_(before, *built.view, adds_segments);
    return Status();
  });
  // The fold that would let the writes go again may not have started.
  if (!observed) pause_writes(false);
  if (before.hold && !built.view->hold) {
    const std::lock_guard lock(mutex_);
    retry_held_writes();
  }
  return true;
}

Patience Committer::patience_of(const Jobs& group) const {
  const Microseconds soonest = head_->context().deadline_in(kShortestAppendTimeout);
  Microseconds last = soonest;
  for (const Pending& pending : group) last = std::max(last, pending.job.deadline);
  return {last, [this, &group, soonest, last] {
            const Microseconds now = head_->context().environment.steady_time();
            const bool is_between_deadlines = soonest < now && now < last;
            return std::ranges::any_of(group, [&](const Pending& pending) {
              return pending.is_cancelled() || (is_between_deadlines && pending.job.deadline < now);
            });
          }};
}

}  // namespace omnigraph
