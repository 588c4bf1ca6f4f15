#include "branch/view.h"

#include <algorithm>
#include <utility>

#include "table/snapshot_editor.h"

namespace omnigraph {
namespace {

// Why `entry` cannot follow `view`; null if it can.
const char* contradiction(const View& view, const Entry& entry) {
  const Commit& head = view.state->commit;
  if (view.sealed_at) return "follows the seal of its branch";
  if (entry.slot != view.slot + 1 || entry.previous_hash != view.hash) {
    return "does not follow the entry before it";
  }
  if (entry.parent.value_or(Ulid{}) != head.id || entry.parent_time != head.created_at) {
    return "names a parent that is not the commit before it";
  }
  const Version expected = head.version + entry.commits.size();
  if (entry.restarts ? entry.version < expected : entry.version != expected) {
    return "has the wrong version";
  }
  return nullptr;
}

}  // namespace

View View::empty(std::shared_ptr<SegmentStore> segments, uint64_t rewrite) {
  return {.state = std::make_shared<BranchState>(BranchState{
              kMainBranch, "main", Commit{}, Snapshot(std::move(segments)), {}, rewrite})};
}

View View::forked(const View& parent, CommitPosition position, BranchId id, std::string name) {
  const Commit& commit = parent.state->commit;
  SnapshotEditor editor(parent.state->snapshot, {commit.version, commit.id});
  for (const TypeId keys : {kIdempotencyTable, kOlderIdempotencyTable}) {
    if (editor.snapshot().table(keys).row_count() > 0) editor.clear(keys);
  }
  View view{.state = std::make_shared<BranchState>(BranchState{
                id, std::move(name), commit, editor.snapshot(), position, parent.state->rewrite}),
            .origin = {.created_from = commit.id},
            .base = {.origin = position},
            .cost = parent.cost};
  ++view.cost.forks;
  return view;
}

std::vector<EntryPtr> View::tail_after(Slot after) const {
  std::vector<EntryPtr> entries;
  tail_entries.visit(after + 1, slot, [&](uint64_t /*slot*/, const EntryPtr& entry) {
    entries.push_back(entry);
    return true;
  });
  return entries;
}

Status View::apply(const EntryPtr& entry, uint32_t index, std::string_view object) {
  const bool resumes = is_mid_entry();
  OG_ASSERT(!resumes || entry->slot == slot);
  if (const char* cause = resumes ? nullptr : contradiction(*this, *entry)) {
    return corrupt(object, fmt::format("entry {} {}", entry->slot, cause));
  }
  auto next = std::make_shared<BranchState>(*state);
  if (!resumes && !entry->upkeep.empty()) {
    OG_TRY(apply_changes(next->snapshot, entry->upkeep, {next->commit.version, next->commit.id},
                         object));
  }
  const size_t end = std::min<size_t>(index + 1, entry->commits.size());
  for (size_t i = resumes ? state->position.index + 1 : 0; i < end; ++i) {
    OG_TRY(apply_changes(next->snapshot, entry->commits[i].changes,
                         {entry->commit_version(i), entry->commit_id(i)}, object));
  }
  if (end > 0) next->commit = commit_of(*entry, end - 1);
  next->position = {entry->branch, entry->slot, end == entry->commits.size() ? kWholeEntry : index};
  if (resumes) {
    state = std::move(next);
  } else {
    advance(entry, std::move(next));
  }
  return {};
}

void View::advance(const EntryPtr& entry, BranchStatePtr after) {
  state = std::move(after);
  slot = entry->slot;
  hash = entry->hash;
  epoch = entry->epoch;
  base = entry->base;
  setback_slot = entry->setback_slot;
  hold = entry->hold;
  sealed_at = entry->sealed_at;
  if (entry->restarts) origin.empty_commit = entry->commit_id(0);
  tail_entries.edit(slot) = entry;
  ++cost.entries;
  cost.commits += entry->commits.size();
  cost.bytes += entry->change_bytes();
}

Commit with_public_branch(Commit commit) {
  if (std::optional<ProposalName> name = ProposalName::parse(commit.branch)) {
    commit.branch = name->target;
    commit.proposal = std::make_shared<const ProposalName>(*std::move(name));
  }
  return commit;
}

Commit commit_of(const Entry& entry, size_t index) {
  const EntryCommit& stored = entry.commits[index];
  return with_public_branch({.id = entry.commit_id(index),
                             .version = entry.commit_version(index),
                             .branch = entry.branch_name,
                             .parent = index == 0 ? entry.parent : entry.commit_id(index - 1),
                             .merged_parent = stored.merged_parent,
                             .actor = stored.actor,
                             .message = stored.message,
                             .created_at = stored.time,
                             .operation_id = entry.operation(index).text(),
                             .publisher = stored.publisher});
}

}  // namespace omnigraph
