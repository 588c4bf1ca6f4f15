#include "branch/branch_head.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/exceptions.h"
#include "base/strings.h"

namespace omnigraph {

Failure branch_not_found(std::string_view name) {
  return fail(Reason::kNotFound, "branch {} not found", in_quotes(name));
}

Failure branch_was_busy(std::string_view name) {
  return fail(Reason::kOverloaded,
              "other writers kept branch {} busy until the timeout; nothing was written",
              in_quotes(public_name(name)));
}

BranchHead::BranchHead(GraphContextPtr context, BranchRecord record)
    : context_(std::move(context)),
      record_(std::move(record)),
      log_(context_->logs->open_log(record_.id)) {
  context_->replayer.track(record_.id, cell_);
}

bool BranchHead::is_deleted() const {
  ViewPtr view = known();
  return is_gone_ || (view && view->sealed_at);
}

Result<ViewPtr> BranchHead::latest() {
  keep_lease_fresh();
  // On a local disk, looking is cheaper than waiting for another thread to.
  if (ViewPtr view = known(); view && context_->is_local()) {
    auto news = log_.read_after(view->slot);
    const uint64_t rewrite = view->state->rewrite;
    if (news && rewrite == context_->logs->retention().known()->rewrite.epoch) {
      if (news->empty()) return view;
      if (ViewPtr now = known(); now->slot >= news->back().slot()) return now;
      if (news->size() == 1) return adopt(view, std::move(news), rewrite);
    }
  }

  std::unique_lock lock(mutex_);
  const uint64_t needed = looks_started_ + 1;
  context_->scheduler.wait_until(
      lock, look_ended_, [&] { return looks_ended_ >= needed || looks_ended_ == looks_started_; });
  if (looks_ended_ >= needed) {
    if (last_look_error_) return Failure(*last_look_error_);
    return known();
  }
  ++looks_started_;
  postpone_poll();
  lock.unlock();
  Result<ViewPtr> view = catching([&] { return look(); });
  std::optional<Error> error;
  if (!view) error = until_allocated([&] { return view.error(); });
  lock.lock();
  ++looks_ended_;
  last_look_error_ = std::move(error);
  look_ended_.notify_all();
  return view;
}

Result<ViewPtr> BranchHead::look() {
  ViewPtr view = known();
  // Another handle on the branch may spare this one the search for the log's end.
  if (!view) view = context_->replayer.open_view(record_.id);
  if (view) return adopt(view, log_.read_after(view->slot), view->state->rewrite);
  const uint64_t rewrite = OG_TRY(context_->replayer.retention())->rewrite.epoch;
  return adopt(nullptr, log_.read_end(), rewrite);
}

Result<ViewPtr> BranchHead::adopt(ViewPtr before, Result<Suffix> news, uint64_t rewrite) {
  for (int tries = 1;; ++tries) {
    Result<ViewPtr> view = !news            ? Failure(news.error())
                           : !news->empty() ? context_->replayer.catch_up(log_, before, *news)
                           : before         ? before
                                            : initial_view();
    if (!news && news.error().reason() != Reason::kHistoryDropped) return view;
    if (const uint64_t latest = OG_TRY(context_->replayer.retention())->rewrite.epoch;
        std::exchange(rewrite, latest) != latest) {
      before = nullptr;
      news = log_.read_end();
      --tries;
      continue;
    }
    if (view) return publish(*std::move(view));
    if (view.error().reason() != Reason::kHistoryDropped) return view;
    if (OG_TRY(context_->logs->retention().renew())->is_gone(record_.id)) {
      is_gone_ = true;
      return branch_not_found(record_.name);
    }
    // A cleanup overtook the read, and the log's end has a later checkpoint by now.
    if (tries == 3) {
      const std::string* anchor = view.error().details()["object"].as_string();
      return anchor != nullptr ? corrupt(*anchor, "it is missing") : view;
    }
    news = log_.read_end();
  }
}

Result<ViewPtr> BranchHead::initial_view() {
  if (record_.id == kMainBranch) return std::make_shared<View>(View::empty(context_->segments, 0));
  // Only a deleted branch is opened without its record, and the seal is an entry.
  if (record_.origin.slot == 0) return corrupt(log().object_name(1), "it is missing");
  const ViewPtr parent = OG_TRY(context_->replayer.view_at(record_.origin, Need::kEvenIfDropped));
  auto view =
      std::make_shared<View>(View::forked(*parent, record_.origin, record_.id, record_.name));
  view->epoch = std::max(record_.epoch, view->state->rewrite);
  return view;
}

Status BranchHead::assume_empty() {
  publish(OG_TRY(initial_view()));
  return {};
}

ViewPtr BranchHead::publish(ViewPtr view) {
  // Readers and writers see a branch only between entries, and never go back.
  OG_ASSERT(view->state->branch_id == record_.id && !view->is_mid_entry());
  const Slot offered = view->slot;
  view = cell_->offer(std::move(view));
  OG_ASSERT(view->slot >= offered);
  const std::lock_guard lock(mutex_);
  moved_.notify_all();
  return view;
}

Result<bool> BranchHead::append(const Record& record, ViewPtr after, const Patience& patience) {
  keep_lease_fresh();
  const ViewPtr before = known();
  // An append leaves no gap: it follows an entry that this process has seen.
  OG_ASSERT(before && record.slot() <= before->slot + 1);
  OG_ASSERT(after->slot == record.slot() && after->hash == record.hash());
  auto outcome = log_.append(record, patience);
  if (outcome && outcome->stored) {
    publish(std::move(after));
    return true;
  }
  if (!outcome && outcome.error().reason() != Reason::kHistoryDropped) {
    return Failure(std::move(outcome).error());
  }
  OG_TRY(adopt(before,
               outcome ? Result<Suffix>(std::move(outcome->missed)) : Failure(outcome.error()),
               before->state->rewrite));
  return false;
}

// The caller holds the mutex.
void BranchHead::postpone_poll() {
  next_poll_ = context_->deadline_in(std::chrono::milliseconds(context_->is_local() ? 10 : 200));
}

Result<ViewPtr> BranchHead::wait_for_change(Slot slot, Microseconds timeout) {
  Environment& environment = context_->environment;
  std::unique_lock lock(mutex_);
  if (ViewPtr view = known(); view->slot != slot) return view;
  const Microseconds now = environment.steady_time();
  if (now < next_poll_) {
    const Microseconds pause = std::min(timeout, next_poll_ - now);
    context_->scheduler.wait(lock, moved_, pause);
    lock.unlock();
    // A test's clock moves only when someone sleeps.
    if (known()->slot == slot && environment.steady_time() == now) environment.sleep(pause);
    return known();
  }
  postpone_poll();
  lock.unlock();
  Result<ViewPtr> view = latest();
  if (!view) {
    // The others must learn of it too, and not one at each poll.
    lock.lock();
    next_poll_ = now;
    moved_.notify_all();
  }
  return view;
}

// If a renewal fails, the request that finds the lease expired tries again and reports it.
void BranchHead::keep_lease_fresh() {
  if (!context_->options.background_maintenance || context_->is_local()) return;
  if (context_->logs->retention().should_renew_early()) {
    context_->scheduler.try_spawn(
        [context = context_] { std::ignore = context->logs->retention().renew(); });
  }
  if (PlaceGuard* guard = context_->logs->place_guard(); guard && guard->should_look_early()) {
    context_->scheduler.try_spawn([context = context_, guard] { std::ignore = guard->look(); });
  }
}

}  // namespace omnigraph
