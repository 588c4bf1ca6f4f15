#include "branch/proposals.h"

#include <algorithm>
#include <functional>
#include <set>
#include <string>
#include <utility>

#include "base/strings.h"
#include "branch/branch_table.h"
#include "branch/past_commits.h"
#include "branch/preconditions.h"
#include "log/planted_bug.h"

namespace omnigraph {
namespace {

struct Standing {
  bool is_dropped = false;
  bool has_expired = false;  // also true once it is published
  std::optional<Commit> publication;
  OpenBranchPtr target;
  ViewPtr target_head;
};

Ulid head_needed_by(const Commit& proposal) {
  return needed_head(*proposal.proposal, proposal.parent.value_or(Ulid{}));
}

Failure proposal_not_found(const Commit& proposal, std::string_view cause) {
  return fail(Reason::kNotFound, "commit '{}' not found: it has {}", proposal.id.text(), cause);
}

Failure proposal_dropped(const Commit& proposal) {
  return proposal_not_found(proposal, "been dropped");
}

Failure proposal_expired(const Commit& proposal) {
  return proposal_not_found(proposal, "expired, since its branch has moved or been deleted");
}

Failure already_published(const Commit& commit) {
  return fail(Reason::kWrongCommitKind,
              "commit '{}' is published, so it cannot be dropped; `commit revert` undoes it",
              commit.id.text());
}

// Reads one entry, and replays nothing.
Result<bool> is_sealed(GraphContext& context, BranchId branch) {
  const Suffix end = OG_TRY(context.logs->open_log(branch).read_end());
  return !end.empty() && OG_TRY(context.replayer.decode(branch, end)).back()->sealed_at;
}

// Opens the target even if it has been deleted, since its history may live on in other branches.
Status open_target(BranchTable& table, const Commit& proposal, Standing& standing) {
  const ProposalName& name = *proposal.proposal;
  Result<OpenBranchPtr> target = table.resolve(name.target);
  if (target ? (*target)->id() != name.target_id : target.error().reason() == Reason::kNotFound) {
    target = table.find_by_id(name.target_id);
  }
  const Result<ViewPtr> head = target ? (*target)->head().latest() : Failure(target.error());
  if (!head) {
    const Reason reason = head.error().reason();
    if (reason != Reason::kNotFound && reason != Reason::kHistoryDropped) {
      return Failure(head.error());
    }
    // Only the target's log could tell whether the proposal was published, so this must not say
    // that it has expired.
    return fail(Reason::kHistoryDropped, "cleanup has dropped the branch that commit '{}' was for",
                proposal.id.text());
  }
  standing.target = *target;
  standing.target_head = *head;
  return {};
}

Result<Standing> standing_of(Graph& graph, const Commit& proposal) {
  // The seal is read before the target's head. A publication that the seal did not stop is then
  // in that head, or still on its way.
  Standing standing;
  standing.is_dropped = OG_TRY(is_sealed(graph.context(), position_of(proposal.id).branch));
  OG_TRY(open_target(graph.branch_table(), proposal, standing));
  const Ulid needed = head_needed_by(proposal);
  const Commit& head = standing.target_head->state->commit;
  standing.has_expired = head.id != needed || standing.target_head->sealed_at;
  if (head.id == needed || proposal.proposal->kind != ProposalKind::kUnpublished) return standing;

  // Only the commit after its parent can have published it.
  Commit next = head;
  if (head.parent != needed) {
    next = OG_TRY(PastCommits(graph.context()).commits_after(needed, head.id, 1)).at(0).commit;
  }
  if (next.merged_parent == proposal.id) standing.publication = std::move(next);
  return standing;
}

// A publisher that looked for the seal just too early may be about to take the target's next slot.
// Once that is filled, every attempt has either landed or will see the seal.
Result<Standing> settled_standing_of(Graph& graph, const Commit& proposal,
                                     const Interrupt& interrupt) {
  Standing standing = OG_TRY(standing_of(graph, proposal));
  if (!standing.is_dropped || standing.has_expired ||
      proposal.proposal->kind != ProposalKind::kUnpublished ||
      is_planted(PlantedBug::kDropWithoutFence)) {
    return standing;
  }
  OG_TRY(standing.target->fill_slot(standing.target_head->slot + 1, interrupt));
  return standing_of(graph, proposal);
}

// Those that are built on `commit`, and any of its chain whose base is gone already, as after a
// drop that was cut short. Descendants come first.
Result<std::vector<BranchRecord>> live_descendants(BranchTable& table, const Commit& commit) {
  const Ulid root = commit.proposal->chain ? commit.proposal->chain->root : commit.id;
  std::vector<BranchRecord> records = OG_TRY(table.live_records());
  // A branch's id is above that of the branch that it was made from.
  std::ranges::sort(records, {}, &BranchRecord::id);
  std::vector<BranchRecord> descendants;
  std::set<BranchId> staying;
  for (BranchRecord& record : records) {
    const std::optional<ProposalName> name = ProposalName::parse(record.name);
    if (!name || record.id == position_of(commit.id).branch) continue;
    if (!name->chain || name->chain->root != root || staying.contains(record.origin.branch)) {
      staying.insert(record.id);
    } else {
      descendants.push_back(std::move(record));
    }
  }
  std::ranges::reverse(descendants);
  return descendants;
}

// Repeats until none is left, since a writer may be adding a descendant. Such a writer gives up
// once it sees that its base is sealed.
Status drop_descendants(BranchTable& table, const Commit& commit, const Interrupt& interrupt) {
  if (commit.proposal->kind != ProposalKind::kUnattached) return {};
  while (true) {
    const std::vector<BranchRecord> descendants = OG_TRY(live_descendants(table, commit));
    if (descendants.empty()) return {};
    for (const BranchRecord& record : descendants) OG_TRY(table.ensure_removed(record, interrupt));
  }
}

Status drop_unfinished(const Error& error) {
  return Failure(
      error.within("the drop may be incomplete until it is sent again")
          .with("disposition", Json::object({{"effects", "partial"}, {"action", "retry"}})));
}

}  // namespace

Result<Commit> stored_commit(Graph& graph, Ulid id) {
  return OG_TRY(PastCommits(graph.context()).commit(id)).commit;
}

Status check_proposal(Graph& graph, Commit& commit) {
  const Standing standing = OG_TRY(standing_of(graph, commit));
  if (standing.publication) {
    commit.published_as = standing.publication->id;
    return {};
  }
  if (standing.has_expired) return proposal_expired(commit);
  return standing.is_dropped ? proposal_dropped(commit) : Status();
}

Result<std::vector<Commit>> list_proposals(Graph& graph, const BranchState& head, ProposalKind kind,
                                           const Interrupt& interrupt) {
  BranchTable& table = graph.branch_table();
  std::vector<BranchRecord> records = OG_TRY(table.live_records());
  std::erase_if(records, [&](const BranchRecord& record) {
    const std::optional<ProposalName> name = ProposalName::parse(record.name);
    return !name || name->kind != kind || name->target_id != head.branch_id ||
           needed_head(*name, record.created_from) != head.commit.id;
  });
  std::vector<std::optional<Commit>> found(records.size());
  OG_TRY(graph.objects().overlap(records.size(), [&](size_t index) -> Status {
    OG_TRY(interrupt.check());
    const OpenBranchPtr branch = table.handle_for(records[index]);
    const Result<ViewPtr> view = branch->head().latest();
    if (branch->head().is_deleted()) return {};
    // It has no commit of its own if the write is under way, or its process has died.
    const Commit& commit = OG_TRY(view)->state->commit;
    if (commit.id != records[index].created_from) found[index] = commit;
    return {};
  }));
  std::vector<Commit> commits;
  for (std::optional<Commit>& commit : found) {
    if (commit) commits.push_back(*std::move(commit));
  }
  std::ranges::sort(commits, std::greater(),
                    [](const Commit& commit) { return std::pair(commit.created_at, commit.id); });
  return commits;
}

Result<std::optional<Commit>> find_publication(Graph& graph, const Commit& proposal,
                                               const Interrupt& interrupt) {
  Standing standing = OG_TRY(settled_standing_of(graph, proposal, interrupt));
  if (standing.publication) return std::move(standing.publication);
  if (!standing.has_expired) {
    if (standing.is_dropped) return proposal_dropped(proposal);
    return std::nullopt;
  }
  if (!standing.is_dropped && !standing.target_head->sealed_at) {
    const Status unmoved = check_preconditions({.commit = head_needed_by(proposal).text()},
                                               *standing.target_head->state);
    OG_ASSERT(!unmoved);
    return Failure(unmoved.error().within(
        fmt::format("commit '{}' has expired, and must be proposed again", proposal.id.text())));
  }
  return proposal_expired(proposal);
}

Status check_not_dropped(Graph& graph, const Commit& proposal) {
  const bool is_dropped = OG_TRY(is_sealed(graph.context(), position_of(proposal.id).branch));
  return is_dropped ? proposal_dropped(proposal) : Status();
}

Status drop_proposal(Graph& graph, const Commit& commit, const Interrupt& interrupt) {
  if (!commit.proposal) return already_published(commit);
  const Standing before = OG_TRY(settled_standing_of(graph, commit, interrupt));
  if (before.publication) return already_published(commit);

  BranchTable& table = graph.branch_table();
  // Even if the commit has been dropped already, since that drop may have been cut short.
  if (const Status done = drop_descendants(table, commit, interrupt); !done) {
    return drop_unfinished(done.error());
  }
  if (before.is_dropped) return proposal_dropped(commit);

  const BranchId id = position_of(commit.id).branch;
  const OpenBranchPtr branch = table.handle_for({.name = commit.proposal->text(), .id = id});
  const Status sealed = table.remove(*branch, std::nullopt, interrupt);
  if (!sealed && sealed.error().reason() != Reason::kNotFound) return sealed;
  if (const Status done = drop_descendants(table, commit, interrupt); !done) {
    return drop_unfinished(done.error());
  }
  const Result<Standing> after = settled_standing_of(graph, commit, interrupt);
  if (!after) return drop_unfinished(after.error());
  if (after->publication) return already_published(commit);
  return sealed ? Status() : proposal_dropped(commit);
}

}  // namespace omnigraph
