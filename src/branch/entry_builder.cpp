#include "branch/entry_builder.h"

#include <algorithm>
#include <set>
#include <utility>

#include "blob/blob_finder.h"
#include "branch/branch_head.h"
#include "branch/idempotency.h"
#include "branch/preconditions.h"
#include "branch/write_hooks.h"
#include "branch/write_rights.h"
#include "log/planted_bug.h"
#include "table/segment_stack.h"

namespace omnigraph {
namespace {

constexpr size_t kMostCommitsPerEntry = 4096;
constexpr size_t kFullEntryBytes = 16 * kMiB;
constexpr size_t kMaxCommitBytes = kGiB;

void add_segment_ids(const Snapshot& snapshot, std::set<Ulid>& ids) {
  for (const Table* table : snapshot.tables()) {
    for (const SegmentPtr& segment : table->segments().all()) ids.insert(segment->ref().id);
  }
}

// One that would last much longer than any was dated by a wrong clock.
bool is_in_force(const TableHold& hold, Microseconds now) {
  return now < hold.until && hold.until <= now + 2 * kHoldLifetime;
}

bool is_held(const TableHold& hold, const ChangeSummary& changes) {
  return hold.tables.empty() || changes.sets_schema ||
         std::ranges::any_of(changes.tables, [&](const ChangeSummary::TableChanges& changed) {
           return std::ranges::count(hold.tables, changed.type) > 0;
         });
}

}  // namespace

EntryBuilder::EntryBuilder(GraphContext& context, const BranchRecord& branch, const View& base)
    : context_(&context), base_(&base), view_(base), state_(base.state) {
  OG_ASSERT(!base.sealed_at && !base.is_mid_entry() && state_->branch_id == branch.id);
  const Commit& head = state_->commit;
  entry_ = {.branch = branch.id,
            .slot = base.slot + 1,
            .previous_hash = base.hash,
            .nonce = context.environment.random(),
            .branch_name = branch.name,
            .epoch = base.epoch,
            .parent = head.version == 0 ? std::nullopt : std::optional(head.id),
            .parent_time = head.created_at,
            .version = head.version,
            .base = base.base,
            .setback_slot = base.setback_slot};
  if (base.hold && is_in_force(*base.hold, context.now())) entry_.hold = base.hold;
  if (base.slot == 0 && branch.used_version > 0) restart(branch);
}

void EntryBuilder::restart(const BranchRecord& branch) {
  Commit commit = next_commit(std::max(branch.used_version, entry_.version) + 1);
  commit.actor = branch.actor;
  SnapshotEditor editor(state_->snapshot, {commit.version, commit.id});
  for (const EntityTypePtr& type : state_->snapshot.schema().types) editor.touch(type->id);
  entry_.restarts = true;
  push_commit(std::move(commit), editor);
  operation_index_.reset();
}

bool EntryBuilder::is_full() const {
  return entry_.sealed_at || entry_.commits.size() >= kMostCommitsPerEntry ||
         change_bytes_ >= kFullEntryBytes;
}

Status EntryBuilder::add_checkpoint(const View& covered, const Snapshot& folded,
                                    std::string encoded) {
  OG_ASSERT(is_empty() && covered.base == base_->base);
  auto state = std::make_shared<BranchState>(*covered.state);
  state->snapshot = folded;
  View view{.state = std::move(state),
            .origin = covered.origin,
            .slot = covered.slot,
            .hash = covered.hash};
  OG_TRY(context_->replayer.apply(view, base_->tail_after(covered.slot)));
  view_ = std::move(view);
  state_ = view_.state;
  entry_.base = {.checkpoint_slot = entry_.slot, .covered_slot = covered.slot};
  entry_.checkpoint = std::move(encoded);
  names_a_publisher_ = covered.state->commit.publisher.has_value();
  note_effect(kWholeEntry);
  return {};
}

Status EntryBuilder::add_upkeep(const std::function<Status(SnapshotEditor&)>& edit) {
  OG_ASSERT(entry_.commits.empty() && entry_.upkeep.empty());
  SnapshotEditor editor(state_->snapshot, {state_->commit.version, state_->commit.id});
  OG_TRY(edit(editor));
  if (editor.changes().empty()) return {};
  auto state = std::make_shared<BranchState>(*state_);
  state->snapshot = editor.snapshot();
  state_ = std::move(state);
  entry_.upkeep = editor.changes();
  note_effect(kWholeEntry);
  return {};
}

Commit EntryBuilder::next_commit(Version version) const {
  const Commit& head = state_->commit;
  const auto index = static_cast<uint32_t>(entry_.commits.size());
  // Only an entry's first commit can set the time back.
  const Microseconds now = index == 0 ? time_after(head.created_at, context_->now())
                                      : std::max(head.created_at, context_->now());
  return with_public_branch({.id = make_commit_id({entry_.branch, entry_.slot, index}, now),
                             .version = version,
                             .branch = entry_.branch_name,
                             .parent = index == 0 ? entry_.parent : head.id,
                             .created_at = now,
                             .operation_id = entry_.operation(index).text()});
}

void EntryBuilder::push_commit(Commit commit, const SnapshotEditor& editor) {
  const CommitPosition position = position_of(commit.id);
  // Each commit follows the one before it, with the next version. Only a restart may skip some.
  OG_ASSERT(position == (CommitPosition{entry_.branch, entry_.slot,
                                        static_cast<uint32_t>(entry_.commits.size())}));
  OG_ASSERT(commit.parent.value_or(Ulid{}) == state_->commit.id && !entry_.sealed_at);
  OG_ASSERT(commit.version == entry_.version + 1 ||
            (entry_.restarts && entry_.commits.empty() && commit.version > entry_.version));
  if (commit.created_at < state_->commit.created_at) entry_.setback_slot = entry_.slot;
  entry_.version = commit.version;
  entry_.commits.push_back({commit.created_at, commit.merged_parent, commit.actor, commit.message,
                            editor.changes(), commit.publisher});
  names_a_publisher_ |= commit.publisher.has_value();
  change_bytes_ += editor.changes().size() + (commit.message ? commit.message->size() : 0);
  state_ = std::make_shared<BranchState>(BranchState{entry_.branch, entry_.branch_name,
                                                     std::move(commit), editor.snapshot(), position,
                                                     state_->rewrite});
  note_effect(position.index);
}

Result<WriteOutcome> EntryBuilder::add_write(const WriteOptions& options, const Prepare& prepare,
                                             bool lost_race, HolderId own_hold) {
  if (options.witness) OG_TRY(options.witness->before_attempt());
  const BranchStatePtr base = state_;
  Commit commit = next_commit(entry_.version + 1);
  if (options.idempotency) {
    if (auto replay = OG_TRY(find_replay(*context_, base->snapshot, options, commit.created_at))) {
      const CommitPosition first = position_of(replay->commit->id);
      if (first.slot == entry_.slot) operation_index_ = first.index;
      return *std::move(replay);
    }
  }
  if (!lost_race || !is_planted(PlantedBug::kSkipPreconditionAfterLostRace)) {
    OG_TRY(check_preconditions(options.preconditions, *base, options.rights.visible));
  }

  const CommitLabel label{commit.version, commit.id};
  Draft draft{.base = *base,
              .options = options,
              .label = label,
              .now = commit.created_at,
              .environment = context_->environment,
              .editor = SnapshotEditor(base->snapshot, label),
              .lost_race = lost_race,
              .before_group = entry_.commits.empty() ? nullptr : base_->state.get()};
  WriteOutcome outcome;
  outcome.result = OG_TRY(prepare(draft));
  OG_ASSERT(draft.at_commit.empty());
  if (draft.editor.changes().empty() && !draft.merged_source) return outcome;
  OG_TRY(check_write_rights(draft));

  if (draft.merged_source) commit.merged_parent = draft.merged_source->commit.id;
  commit.publisher = options.publisher;
  commit.actor = options.actor;
  commit.message = options.message;
  if (options.idempotency) {
    OG_TRY(record_outcome(draft.editor, options, commit, outcome.result.record()));
  }
  const size_t bytes = draft.editor.changes().size();
  if (bytes > kMaxCommitBytes) return over_limit("commit bytes", kMaxCommitBytes, bytes);
  const ChangeSummary summary = OG_TRY(summarize_changes(draft.editor.changes(), "a new commit"));
  if (entry_.hold && holder() != own_hold && is_held(*entry_.hold, summary)) return wait_for_hold();
  OG_TRY(check_still_stored(draft, summary));

  adds_segments_ |= !summary.segments.empty() && !draft.merged_source;
  if (holder() == own_hold) entry_.hold.reset();
  outcome.commit = commit;
  push_commit(std::move(commit), draft.editor);
  if (options.witness) witnesses_.emplace_back(options.witness)->announce(outcome);
  return outcome;
}

// Every witness is asked, even after a refusal. The last is asked first: its answer comes last, so
// the committer usually waits only once.
bool EntryBuilder::has_consent() const {
  const auto refuses = [](const auto& witness) { return !witness->consents(); };
  return std::count_if(witnesses_.rbegin(), witnesses_.rend(), refuses) == 0;
}

// A cleanup fences the branch and then looks again at what is reachable. So a commit behind the
// fence must not name what the cleanup has condemned, and one ahead of it is seen.
Status EntryBuilder::check_still_stored(const Draft& draft, const ChangeSummary& summary) {
  if (entry_.epoch == 0) return {};
  Retention& retention = context_->logs->retention();
  // What a kept state names is safe even if it was condemned before that, and a cleanup that died
  // would otherwise keep it from being named again.
  std::set<Ulid> safe;
  if (!summary.segments.empty()) add_segment_ids(draft.base.snapshot, safe);
  if (const BranchStatePtr& source = draft.merged_source) {
    OG_TRY(retention.check_still_kept(entry_.epoch, position_of(source->commit.id)));
    const RetentionPtr record = OG_TRY(retention.at_least(entry_.epoch));
    if (record->keeps(source->position)) add_segment_ids(source->snapshot, safe);
  }
  std::vector<std::string> keys;
  // A merge's Blobs are those of its source, which is still kept.
  if (!draft.merged_source) {
    const std::vector<BlobObject> blobs =
        draft.new_blobs
            ? *draft.new_blobs
            : OG_TRY(blobs_brought_in(draft.base.snapshot, draft.editor.snapshot(), summary));
    for (const BlobObject& blob : blobs) keys.push_back(blob.key());
  }
  for (const SegmentRef& segment : summary.segments) {
    if (!safe.contains(segment.id)) keys.push_back(segment.key());
  }
  return retention.check_still_stored(entry_.epoch, keys);
}

void EntryBuilder::fence(uint64_t epoch) {
  entry_.epoch = std::max(entry_.epoch, epoch);
  note_effect(kWholeEntry);
}

void EntryBuilder::seal() {
  entry_.sealed_at = context_->now();
  note_effect(kWholeEntry);
}

Status EntryBuilder::take_hold(HolderId taker, const std::vector<TypeId>& tables) {
  if (entry_.hold && holder() != taker) return wait_for_hold();
  entry_.hold = {.holder = taker, .tables = tables};
  renew_hold();
  return {};
}

void EntryBuilder::renew_hold() {
  OG_ASSERT(entry_.hold);
  entry_.hold->until = context_->now() + kHoldLifetime;
  note_effect(kWholeEntry);
}

void EntryBuilder::release_hold() {
  entry_.hold.reset();
  note_effect(kWholeEntry);
}

Failure EntryBuilder::wait_for_hold() {
  deferral_ = Deferral::kUntilHoldEnds;
  return branch_was_busy(entry_.branch_name);
}

void EntryBuilder::note_effect(uint32_t index) {
  must_store_ = true;
  operation_index_ = index;
}

EntryBuilder::PartOutcome EntryBuilder::take_outcome() {
  PartOutcome outcome{.deferral = std::exchange(deferral_, Deferral::kNone)};
  if (const auto index = std::exchange(operation_index_, std::nullopt)) {
    outcome.operation = entry_.operation(*index);
  }
  return outcome;
}

EntryBuilder::Built EntryBuilder::finish() && {
  // The entry leads to the state that its writes were answered from.
  OG_ASSERT(!is_empty() && entry_.version == state_->commit.version);
  OG_ASSERT(view_.slot + 1 == entry_.slot && view_.hash == entry_.previous_hash);
  OG_ASSERT(entry_.epoch >= base_->epoch);
  // A process of format 1 knows of no pause, and so has to stop at the fence. It would judge the
  // right to read a proposal by the hidden name.
  const bool needs_format_2 = entry_.setback_slot > 0 || entry_.hold || names_a_publisher_ ||
                              is_hidden_name(entry_.branch_name) ||
                              context_->logs->retention().known()->format > 1;
  entry_.format = std::max<uint64_t>(state_->snapshot.format(), needs_format_2 ? 2 : 1);
  Record record = entry_.to_record(context_->logs->stamp().graph);
  auto state = std::make_shared<BranchState>(*state_);
  state->position = {entry_.branch, entry_.slot, kWholeEntry};
  auto entry = std::make_shared<const Entry>(std::move(entry_));
  view_.advance(entry, std::move(state));
  return {std::move(entry), std::move(record), std::make_shared<View>(std::move(view_)),
          std::move(witnesses_)};
}

}  // namespace omnigraph
