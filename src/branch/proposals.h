#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "branch/graph.h"

// Commits that are on no branch that users see: each is the only one of a hidden branch. See
// "Proposals" in docs/commit-protocol.md.
namespace omnigraph {

// What Graph::write does for options that ask for a proposal.
Result<WriteOutcome> write_proposal(Graph& graph, const WriteOptions& options,
                                    const Prepare& prepare);

// As Graph::commit, but also of a proposal that has expired or been dropped.
Result<Commit> stored_commit(Graph& graph, Ulid id);

// For a proposal: sets `published_as` if it has been published, and is kNotFound if it has expired
// or been dropped instead. kHistoryDropped if cleanup has left no way to tell.
Status check_proposal(Graph& graph, Commit& commit);

// The branch's proposals that have neither expired nor been published or dropped, newest first.
Result<std::vector<Commit>> list_proposals(Graph& graph, const BranchState& head, ProposalKind kind,
                                           const Interrupt& interrupt);

// The commit that has published this unpublished one; none if that can still be done. Otherwise it
// never will be: kPreconditionFailed if the target has moved, or else kNotFound.
Result<std::optional<Commit>> find_publication(Graph& graph, const Commit& proposal,
                                               const Interrupt& interrupt);
// To be asked in each attempt at the commit that publishes it.
Status check_not_dropped(Graph& graph, const Commit& proposal);

// Takes an unattached commit's descendants along. After a success it can never be published.
Status drop_proposal(Graph& graph, const Commit& commit, const Interrupt& interrupt);

// The head of the target that a proposal needs. `parent` is the commit that its branch began at.
inline Ulid needed_head(const ProposalName& name, Ulid parent) {
  return name.chain ? name.chain->start : parent;
}

}  // namespace omnigraph
