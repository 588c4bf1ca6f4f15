// The part of a PendingWrite's way that lies outside the committer.

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "branch/idempotency.h"
#include "branch/pending_write.h"
#include "branch/preconditions.h"
#include "branch/rehearsal.h"
#include "branch/states_read.h"
#include "branch/write_rights.h"
#include "log/layout.h"

namespace omnigraph {
namespace {

// Enough to get from no hold to a hold on the whole branch, however long each attempt takes.
constexpr uint32_t kLeastAttemptsAside = 6;
// A purge sweeps twice, and a cleanup may follow it.
constexpr uint32_t kMostCleanupsMet = 4;
// About how long a busy server takes to notice a request for a turn.
constexpr Microseconds kTurnRequestInterval = std::chrono::milliseconds(200);

// A purge also removes the temporary files in which a local store was building segments.
bool may_have_lost_its_file(GraphContext& context, const BranchState& base, const Error& error) {
  if (error.reason() != Reason::kStorageUnavailable || !context.is_local()) return false;
  const Result<RetentionPtr> record = context.logs->retention().current();
  return record && (*record)->rewrite.epoch != base.rewrite;
}

}  // namespace

Status PendingWrite::commit_aside(const OpenBranchPtr& branch) {
  const Microseconds timeout_ends = deadline_;
  HoldKeeper hold(branch);
  std::vector<TypeId> held;

  for (uint32_t attempt = 1;; ++attempt) {
    const Microseconds started = context_.environment.steady_time();
    const Aside prepared = OG_TRY(prepare_on_head(branch, attempt == 1));
    deadline_ += context_.environment.steady_time() - started;
    if (prepared == Aside::kAnswered) return {};
    OG_TRY(ask_witness(is_large_));

    bool lost_ordinals = false;
    if (prepared == Aside::kPrepared) {
      if (is_large_) ask_rivals_for_turn(branch);
      Status committed = branch->committer().run(job());
      if (goes_aside_ && prepared_) {
        const BranchStatePtr now = branch->head().known()->state;
        lost_ordinals = prepared_->lost_its_ordinals(now->snapshot);
        lost_an_endpoint_ = !prepared_->follow_endpoints_to(now);
      }
      prepared_.reset();
      if (!goes_aside_) return committed;
    }

    // It has been overtaken.
    OG_TRY(ask_witness(is_large_));
    if (attempt >= kLeastAttemptsAside && context_.environment.steady_time() >= timeout_ends) {
      return branch_was_busy(options_.branch);
    }
    // A view that was stale from the start shows no rival, and a fast-forward that is none any more
    // has yet to find out which tables it needs.
    if (attempt == 1 && (!has_rivals(*branch) || relied_on_ == Reliance::kWholeBranch)) continue;
    ask_rivals_for_turn(branch);
    OG_TRY(hold_what_it_read(hold, held, lost_ordinals));
  }
}

// A pin covers only the write's new segments, and not against a purge. The next attempt stores them
// again, on the head's. If the loss was damage, that fails alike, and its error is the answer.
bool PendingWrite::may_store_again(const Error& error) {
  const std::string* object = error.details()["object"].as_string();
  if (object == nullptr || cleanups_met_ == kMostCleanupsMet) return false;
  // A load stores its Blobs only once, as it reads them.
  if (relied_on_ == Reliance::kOwnChecks && object->starts_with(kBlobsPrefix)) return false;
  const Result<RetentionPtr> record = context_.logs->retention().current();
  if (!record || (*record)->epoch == last_cleanup_met_) return false;
  if (error.reason() != Reason::kOverloaded && !is_about_a_missing_object(context_, error))
    return false;
  last_cleanup_met_ = (*record)->epoch;
  ++cleanups_met_;
  return true;
}

bool PendingWrite::has_rivals(const OpenBranch& branch) const {
  return branch.head().known()->state->commit.created_at >= arrived_;
}

// A busy rival takes a while to notice, so this does not wait to lose twice first. It also reads
// what the rivals have appended, which the first attempt would otherwise be spent on.
void PendingWrite::ask_rivals_for_turn(const OpenBranchPtr& branch) {
  const Microseconds now = context_.environment.steady_time();
  if (context_.is_local() || now < next_turn_request_ || !has_rivals(*branch)) return;
  next_turn_request_ = now + kTurnRequestInterval;
  context_.scheduler.try_spawn([branch, deadline = now + kUpkeepTimeout] {
    std::ignore = branch->head().log().request_turn(deadline);
    std::ignore = branch->head().latest();
  });
}

// If a hold on those very tables was not enough, it takes the whole branch. That would not help
// against a load that has set its ordinals aside, which no hold prevents. Such a load then waits
// for the hold, and so cannot do it again.
Status PendingWrite::hold_what_it_read(HoldKeeper& hold, std::vector<TypeId>& held,
                                       bool lost_ordinals) {
  std::vector<TypeId> needed = tables_read_.whole;
  std::erase_if(needed, is_tombstone_table);
  // Claims on the ends of its edges do it no harm, so it holds those only against deletions.
  if (lost_an_endpoint_) std::ranges::copy(tables_read_.endpoints, std::back_inserter(needed));
  std::ranges::sort(needed);
  std::vector<TypeId> tables;
  std::ranges::set_union(held, needed, std::back_inserter(tables));
  const bool holds_all = hold.holder() != kNoHolder && held.empty();
  if ((tables == held && !lost_ordinals) || holds_all) tables.clear();
  held = std::move(tables);
  OG_TRY(hold.take(held, deadline_, options_.cancelled));
  own_hold_ = hold.holder();
  return {};
}

// A refusal or a write that changes nothing needs no commit, so the state that it is true of must
// have been the head at some moment since the write arrived.
Result<PendingWrite::Aside> PendingWrite::prepare_on_head(const OpenBranchPtr& branch,
                                                          bool is_first) {
  // Most merges are small and succeed. Their append then checks the view, and saves a round trip.
  const bool postpones_look = is_first && options_.placement == Placement::kAside &&
                              !context_.is_local() && branch->head().known();
  // Taking a hold is an append, and so as good as a look.
  ViewPtr view =
      OG_TRY(postpones_look || own_hold_ != kNoHolder ? branch->known() : branch->latest());
  bool is_confirmed = !postpones_look;
  while (true) {
    saw_branch_live_ |= is_confirmed;
    Result<Aside> prepared = prepare_on(branch, view->state);
    if (prepared && *prepared != Aside::kAnswered) return prepared;
    // Nothing keeps the snapshot from a cleanup, but the head is always kept.
    const bool was_dropped =
        !prepared && (was_dropped_under(context_, *view->state, prepared.error()) ||
                      may_have_lost_its_file(context_, *view->state, prepared.error()));
    if (!prepared && !was_dropped && may_store_again(prepared.error())) {
      view = OG_TRY(branch->latest());
      is_confirmed = true;
      continue;
    }
    if (is_confirmed && !was_dropped) return prepared;

    const ViewPtr latest = OG_TRY(branch->latest());
    // A purge changes the rows and makes no commit.
    if (latest->state->rewrite == view->state->rewrite &&
        (was_dropped ? latest->slot == view->slot
                     : latest->state->commit.id == view->state->commit.id)) {
      return prepared;
    }
    view = latest;
    is_confirmed = true;
  }
}

Result<PendingWrite::Aside> PendingWrite::prepare_on(const OpenBranchPtr& branch,
                                                     const BranchStatePtr& base) {
  prepared_.reset();
  BranchState recorded = *base;
  const std::shared_ptr<const TableReads> reads = recorded.snapshot.record_reads();
  Draft draft = provisional_draft(recorded, options_, context_.environment);
  if (options_.idempotency) {
    if (auto replay = OG_TRY(find_replay(context_, base->snapshot, options_, draft.now))) {
      outcome_ = *std::move(replay);
      return Aside::kAnswered;
    }
  }
  OG_TRY(check_preconditions(options_.preconditions, *base, options_.rights.visible));

  // Under a hold it runs to its end, which shows every table that the next hold needs.
  AsideMeter meter(branch, *base, own_hold_ == kNoHolder ? reads.get() : nullptr);
  draft.meter = &meter;
  draft.is_aside = true;
  Result<WriteResult> result = prepare_(draft);
  // What this compares counts as read, so the verdict holds wherever the write is installed.
  if (const Status allowed = result ? check_write_rights(draft) : Status(); !allowed) {
    result = Failure(allowed.error());
  }
  lost_an_endpoint_ = false;
  tables_read_ = reads->so_far();
  relied_on_ = draft.relies_on;
  if (meter.has_ended_work()) return Aside::kOvertaken;
  if (!result) return Failure(std::move(result).error());
  if (draft.editor.changes().empty() && draft.at_commit.empty() && !draft.merged_source) {
    outcome_ = {.result = *std::move(result)};
    return Aside::kAnswered;
  }

  PreparedWrite prepared(base, std::move(draft), *std::move(result), tables_read_);
  // A hold leaves the tombstone tables to other writers, and only segments can be laid under those.
  const bool needs_segments = prepared.exceeds(context_.options.small_write) ||
                              (own_hold_ != kNoHolder && prepared.writes_tombstones());
  is_large_ = needs_segments || meter.is_large();
  if (is_large_ &&
      is_overtaken(*base, *branch->head().known()->state, relied_on_, tables_read_.whole)) {
    return Aside::kOvertaken;
  }
  if (needs_segments) {
    // Segments that nothing will name could still hold what has been purged.
    if (OG_TRY(context_.replayer.retention())->rewrite.epoch != base->rewrite)
      return Aside::kOvertaken;
    ask_rivals_for_turn(branch);
    OG_TRY(prepared.write_segments(context_));
  }
  lost_an_endpoint_ = !prepared.follow_endpoints_to(branch->head().known()->state);
  if (lost_an_endpoint_) return Aside::kOvertaken;
  prepared_.emplace(std::move(prepared));
  return Aside::kPrepared;
}

}  // namespace omnigraph
