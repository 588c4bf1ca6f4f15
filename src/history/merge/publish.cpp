#include "history/merge/publish.h"

#include <utility>

#include "branch/proposals.h"
#include "branch/states_read.h"
#include "history/merge/ancestry.h"
#include "history/merge/fast_forward.h"
#include "lang/migration/migration.h"

namespace omnigraph {
namespace {

Result<WriteOutcome> write_publication(Graph& graph, const Commit& proposal,
                                       const PublishOptions& options, StatesRead& states) {
  const BranchStatePtr proposed = OG_TRY(graph.state_at(proposal.id));
  states.add(proposed);
  const Ancestry source = OG_TRY(Ancestry::of(graph, *proposed));
  const CommitStep record_merge = [&](Draft& draft, WriteResult&) -> Result<bool> {
    OG_TRY(check_not_dropped(graph, proposal));
    const Ancestry target = OG_TRY(Ancestry::of(graph, draft.base));
    OG_TRY(target.record_merge(source, draft));
    return true;
  };
  const Prepare fast_forward = [&](Draft& draft) -> Result<WriteResult> {
    OG_TRY(states.check_not_rewritten());
    if (options.allow_schema_change &&
        schemas_differ(draft.base.snapshot.schema(), proposed->snapshot.schema())) {
      OG_TRY(options.allow_schema_change());
    }
    OG_TRY(adopt_snapshot(proposed->snapshot, draft));
    draft.at_commit.push_back(record_merge);
    draft.merged_source = proposed;
    return WriteResult();
  };
  // A branch that is made again under the name starts with a commit of its own, so the precondition
  // also tells it from the target.
  const WriteOptions write{.branch = proposal.branch,
                           .actor = proposal.actor,
                           .message = proposal.message,
                           .preconditions = {.commit = proposal.parent.value_or(Ulid{}).text()},
                           .cancelled = options.interrupt.cancelled,
                           .placement = Placement::kAside,
                           .publisher = options.publisher,
                           .rights = options.rights};
  return graph.write(write, fast_forward);
}

}  // namespace

Result<Commit> publish_commit(Graph& graph, const Commit& commit, const PublishOptions& options) {
  if (!commit.proposal) return commit;
  if (commit.proposal->kind == ProposalKind::kUnattached) {
    OG_TRY(graph.commit(commit.id));
    return Failure(make_error(Reason::kWrongCommitKind,
                              "commit '{}' is unattached, so it cannot be published",
                              commit.id.text())
                       .with("code", "unattached_cannot_publish"));
  }
  for (int tries = 1;; ++tries) {
    if (auto publication = OG_TRY(find_publication(graph, commit, options.interrupt)))
      return *std::move(publication);
    StatesRead states(graph);
    Result<WriteOutcome> outcome =
        states.explain(write_publication(graph, commit, options, states));
    if (outcome) {
      OG_ASSERT(outcome->commit.has_value());
      return *std::move(outcome->commit);
    }
    if (states.should_start_again(outcome, tries)) continue;
    // What got in first may have been another publication of this very commit.
    const Reason reason = outcome.error().reason();
    if (reason == Reason::kPreconditionFailed || reason == Reason::kNotFound) {
      if (auto publication = OG_TRY(find_publication(graph, commit, options.interrupt)))
        return *std::move(publication);
    }
    return Failure(outcome.error());
  }
}

}  // namespace omnigraph
