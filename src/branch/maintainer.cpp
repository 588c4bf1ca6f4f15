#include "branch/maintainer.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/exceptions.h"
#include "base/limits.h"
#include "base/strings.h"
#include "branch/checkpoint.h"
#include "branch/compaction_notice.h"
#include "branch/key_expiry.h"
#include "branch/states_read.h"
#include "log/object_log.h"
#include "log/planted_bug.h"
#include "search/upkeep/search_indexes.h"
#include "table/order_upkeep.h"
#include "table/segment_stack.h"

namespace omnigraph {
namespace {

// A fold is lost when another process publishes one first, or a cleanup fences the branch.
constexpr int kFoldTries = 8;
constexpr uint64_t kMostBytesCompactedTogether = 16 * kMiB;
constexpr Microseconds kIndexCheckInterval = std::chrono::seconds(2);

}  // namespace

Maintainer::Maintainer(std::shared_ptr<BranchHead> head, std::shared_ptr<Committer> committer)
    : head_(std::move(head)), committer_(std::move(committer)), schedule_(head_->context()) {}

void Maintainer::after_append(const View& before, const View& after, bool adds_segments) {
  const GraphContext& context = head_->context();
  const bool background = context.options.background_maintenance;
  if (schedule_.is_overfull(after)) {
    committer_->pause_writes(true);
    hurry();
    want(kFold, true);
  } else if (schedule_.falls_to_writer(before, after)) {
    want(kFold, background);
  }
  if (adds_segments && context.options.fold_policy != FoldPolicy::kNever)
    want(kCompact, background);
  if (!context.is_local() && (after.slot % kHintEverySlots == 0 || after.base != before.base)) {
    want(kHint, background);
  }
}

Status Maintainer::admit_write(const View& view) {
  if (!schedule_.is_at_its_limit(view)) return {};
  std::unique_lock lock(mutex_);
  const std::optional<Error> cause = last_fold_failure_;
  lock.unlock();
  // One large commit can take a tail this far, and its fold may be under way.
  if (!cause) return {};
  // No append will ask for the next try.
  want(kFold, true);
  return fail(Reason::kOverloaded,
              "branch {} takes no more writes until its latest commits can be folded into "
              "segments, which keeps failing: {}",
              in_quotes(head_->record().name), cause->message());
}

void Maintainer::after_read(const View& view) {
  const GraphContext& context = head_->context();
  if (!context.options.background_maintenance ||
      context.environment.steady_time() < next_index_check_.load()) {
    return;
  }
  next_index_check_ = context.deadline_in(kIndexCheckInterval);
  want_indexes(view);
}

// Only a long-lived process builds them unasked, since a short one would wait for them to finish.
void Maintainer::want_indexes(const View& view) {
  const GraphOptions& options = head_->context().options;
  const Snapshot& snapshot = view.state->snapshot;
  if (options.background_maintenance) {
    // A read does not fail for want of a thread to build them on.
    std::ignore = catching([&] {
      if (has_search_indexes(snapshot.schema()) || has_deferred_orders(snapshot))
        want(kIndex, true);
      return Status();
    });
  }
}

void Maintainer::want(Chore chore, bool on_a_thread) {
  const std::lock_guard lock(mutex_);
  chores_[chore].is_wanted = true;
  if (!on_a_thread || chores_[chore].is_running) return;
  head_->context().scheduler.spawn([self = shared_from_this(), chore] { self->work_on(chore); });
  chores_[chore].is_running = true;
}

void Maintainer::work_on(Chore chore) {
  std::unique_lock lock(mutex_);
  while (std::exchange(chores_[chore].is_wanted, false)) {
    lock.unlock();
    Status done = catching([&] { return do_chore(chore); });
    if (!done) until_allocated([&] { report_failure(chore, done.error()); });
    lock.lock();
    if (!done && !failure_ && !head_->is_deleted()) failure_ = std::move(done).error();
  }
  chores_[chore].is_running = false;
  changed_.notify_all();
}

void Maintainer::report_failure(Chore chore, const Error& error) {
  constexpr std::array<std::string_view, kChoreCount> kNames = {"fold", "compaction", "hint",
                                                                "index"};
  const GraphContext& context = head_->context();
  if (!context.options.on_maintenance_failure || *context.is_closing || head_->is_deleted()) return;
  context.options.on_maintenance_failure({context.logs->objects().location(), head_->record().name,
                                          kNames[chore], head_->known()->cost.bytes, error});
}

Status Maintainer::do_chore(Chore chore) {
  if (chore == kHint) return publish_hint();
  const Interrupt interrupt{.cancelled = head_->context().is_closing};
  if (chore == kIndex) {
    return outlast_cleanups([&]() -> Status {
      const ViewPtr view = OG_TRY(view_since_last_rewrite());
      OG_TRY(store_deferred_orders(view->state->snapshot, interrupt));
      return build_search_indexes(view->state->snapshot, interrupt);
    });
  }
  if (chore == kCompact) {
    OG_TRY(outlast_cleanups([&] { return compact(false, interrupt); }));
    want_indexes(*head_->known());
    return {};
  }
  wait_between_folds();
  Status folded = catching([&] { return outlast_cleanups([&] { return fold_if_due(); }); });
  until_allocated([&] {
    const std::lock_guard lock(mutex_);
    last_fold_failure_ = folded ? std::nullopt : std::optional(folded.error());
  });
  // Also after a failure: the next append holds them again, so they slow down but never hang.
  committer_->pause_writes(false);
  return folded;
}

Status Maintainer::outlast_cleanups(const std::function<Status()>& work) {
  for (int tries = 1;; ++tries) {
    const ViewPtr view = head_->known();
    Status done = work();
    if (done || tries == kFoldTries ||
        !was_dropped_under(head_->context(), *view->state, done.error())) {
      return done;
    }
    OG_TRY(head_->latest());
  }
}

// An older view would put what has been purged into new segments, even if nothing came to name
// them.
Result<ViewPtr> Maintainer::view_since_last_rewrite() {
  ViewPtr view = head_->known();
  if (OG_TRY(head_->context().replayer.retention())->rewrite.epoch == view->state->rewrite)
    return view;
  return head_->latest();
}

void Maintainer::wait_between_folds() {
  GraphContext& context = head_->context();
  if (!context.options.background_maintenance) return;
  std::unique_lock lock(mutex_);
  while (!std::exchange(is_hurried_, false) && !*context.is_closing) {
    const Microseconds left = next_fold_ - context.environment.steady_time();
    if (left <= Microseconds(0)) break;
    context.scheduler.wait(lock, changed_, left);
    // A test's clock may stand still.
    if (next_fold_ - context.environment.steady_time() == left) break;
  }
  next_fold_ = context.deadline_in(schedule_.pause());
}

void Maintainer::hurry() {
  const std::lock_guard lock(mutex_);
  is_hurried_ = true;
  changed_.notify_all();
}

void Maintainer::do_due_chores() {
  std::unique_lock lock(mutex_);
  while (true) {
    const auto due = std::ranges::find_if(
        chores_, [](const ChoreState& chore) { return chore.is_wanted && !chore.is_running; });
    if (due == chores_.end() && std::ranges::none_of(chores_, &ChoreState::is_running)) break;
    if (!std::exchange(is_hurried_, true)) changed_.notify_all();
    if (due == chores_.end()) {
      head_->context().scheduler.wait(lock, changed_, std::nullopt);
      continue;
    }
    due->is_running = true;
    lock.unlock();
    work_on(static_cast<Chore>(due - chores_.begin()));
    lock.lock();
  }
  is_hurried_ = false;
}

Status Maintainer::finish() {
  do_due_chores();
  const std::lock_guard lock(mutex_);
  if (auto failure = std::exchange(failure_, std::nullopt)) return Failure(*std::move(failure));
  return {};
}

Status Maintainer::publish_hint() {
  // Whoever calls this does the chore too, as the view is taken afterwards.
  std::unique_lock lock(mutex_);
  chores_[kHint].is_wanted = false;
  lock.unlock();
  const ViewPtr view = head_->known();
  if (view->slot == 0) return {};
  return head_->log().publish_hint(view->base.covered_slot + 1, view->slot);
}

Status Maintainer::fold_if_due() {
  const GraphContext& context = head_->context();
  if (*context.is_closing || !schedule_.is_due(*head_->known())) return {};
  if (OG_TRY(fold({}))) want(kCompact, context.options.background_maintenance);
  return {};
}

Status Maintainer::fold_now(const Interrupt& interrupt) {
  const Slot end = OG_TRY(head_->latest())->slot;
  return outlast_cleanups([&] { return fold_through(end, interrupt); });
}

Status Maintainer::fold_through(Slot slot, const Interrupt& interrupt) {
  for (int tries = 0; tries < kFoldTries; ++tries) {
    const ViewPtr view = head_->known();
    const bool is_folded = view->cost.commits == 0 && view->state->snapshot.tail_rows() == 0;
    const bool is_covered = view->base.checkpoint_slot != 0 && view->base.covered_slot >= slot;
    if (is_folded || is_covered || OG_TRY(fold(interrupt))) return {};
  }
  return fail(Reason::kOverloaded, "other processes keep maintaining branch {}",
              in_quotes(head_->record().name));
}

Status Maintainer::optimize(const Interrupt& interrupt) {
  OG_TRY(fold_now(interrupt));
  OG_TRY(outlast_cleanups([&] { return compact(true, interrupt); }));
  return publish_hint();
}

Result<bool> Maintainer::fold(const Interrupt& interrupt, std::span<const Compacted> compacted) {
  std::unique_lock lock(mutex_);
  OG_TRY(head_->context().wait_until(lock, changed_, interrupt, [&] { return !is_folding_; }));
  is_folding_ = true;
  lock.unlock();
  Result<bool> published = catching([&] { return write_checkpoint(compacted, interrupt); });
  lock.lock();
  is_folding_ = false;
  changed_.notify_all();
  // Whether a checkpoint landed makes no difference that anyone could ask about.
  if (!published && published.error().reason() == Reason::kRecoveryRequired) {
    return fail(Reason::kStorageUnavailable, "storage did not confirm a checkpoint of branch {}",
                in_quotes(head_->record().name));
  }
  return published;
}

Result<bool> Maintainer::write_checkpoint(std::span<const Compacted> compacted,
                                          const Interrupt& interrupt) {
  GraphContext& context = head_->context();
  const ViewPtr view = OG_TRY(view_since_last_rewrite());
  Snapshot snapshot = view->state->snapshot;
  bool has_installed = false;
  for (const Compacted& one : compacted) {
    has_installed |= one.epoch == view->epoch &&
                     install_compaction(snapshot, one.compaction, one.type, one.output);
  }
  if (!compacted.empty() && !has_installed) return false;
  snapshot = OG_TRY(fold_tails(snapshot));
  // Otherwise the next write would wait for these round trips.
  if (context.options.background_maintenance) {
    std::vector<SegmentPtr> changed;
    for (const Table* table : snapshot.tables()) {
      const SegmentStack& now = table->segments();
      if (!now.is_remote() || &now == &view->state->snapshot.table(table->type().id).segments()) {
        continue;
      }
      changed.insert(changed.end(), now.all().begin(), now.all().end());
    }
    OG_TRY(Segment::open_all(changed));
  }
  const std::string checkpoint = encode_checkpoint(*view, snapshot);
  const KeyExpiry expiry = OG_TRY(KeyExpiry::plan(snapshot, context.now()));

  bool is_published = false;
  const auto publish = [&](EntryBuilder& builder) -> Status {
    // A cleanup that has fenced the branch since may have condemned the new segments.
    const bool was_fenced =
        builder.base().epoch != view->epoch && !is_planted(PlantedBug::kPublishCondemnedFold);
    is_published = builder.is_empty() && builder.base().base == view->base && !was_fenced;
    if (!is_published) return {};
    OG_TRY(builder.add_checkpoint(*view, snapshot, checkpoint));
    return builder.add_upkeep([&](SnapshotEditor& editor) { return expiry.apply(editor); });
  };
  OG_TRY(committer_->run_own(publish, interrupt));
  return is_published;
}

Status Maintainer::compact(bool thorough, const Interrupt& interrupt) {
  for (bool has_progressed = true; has_progressed && !*head_->context().is_closing;) {
    has_progressed = false;
    const ViewPtr view = OG_TRY(view_since_last_rewrite());
    if (view->sealed_at) break;
    const std::vector<Compaction> plans = OG_TRY(plan_compactions(view->state->snapshot, thorough));
    std::vector<uint64_t> sizes(plans.size());
    std::ranges::transform(plans, sizes.begin(), &Compaction::input_bytes);
    for (size_t first = 0, count = 0; first < plans.size(); first += count) {
      count = count_within(std::span(sizes).subspan(first), kMostBytesCompactedTogether);
      has_progressed |= OG_TRY(
          compact_together(*view, std::span(plans).subspan(first, count), thorough, interrupt));
    }
  }
  return {};
}

Result<bool> Maintainer::compact_together(const View& view, std::span<const Compaction> compactions,
                                          bool thorough, const Interrupt& interrupt) {
  GraphContext& context = head_->context();
  ObjectStore& store = context.logs->objects();
  const Snapshot& snapshot = view.state->snapshot;
  std::vector<std::optional<CompactionNotice>> notices(compactions.size());
  std::vector<Compacted> compacted(compactions.size());
  const Status ran = store.overlap(compactions.size(), [&](size_t index) -> Status {
    const Compaction& compaction = compactions[index];
    notices[index] = CompactionNotice::post(store, context.environment, compaction);
    if (!notices[index] && !thorough) return {};
    const std::optional<SegmentRef> output =
        OG_TRY(run_compaction(snapshot, compaction, interrupt));
    compacted[index] = {compaction, snapshot.table(compaction.type).type(), output, view.epoch};
    return {};
  });
  std::erase_if(compacted, [](const Compacted& one) { return one.compaction.inputs.empty(); });
  Result<bool> installed = ran ? install(compacted, interrupt) : Failure(ran.error());
  OG_TRY(store.overlap(notices.size(), [&](size_t index) {
    if (const auto& notice = notices[index]) notice->withdraw(store);
    return Status();
  }));
  return installed;
}

Result<bool> Maintainer::install(std::span<const Compacted> compacted, const Interrupt& interrupt) {
  for (int tries = 0; !compacted.empty() && tries < kFoldTries; ++tries) {
    const ViewPtr before = OG_TRY(head_->latest());
    if (OG_TRY(fold(interrupt, compacted))) return true;
    if (head_->known()->base == before->base) break;
  }
  return false;
}

}  // namespace omnigraph
