#include "graph/load/load_target.h"

#include <tuple>
#include <utility>

namespace omnigraph {

Result<BranchStatePtr> LoadTarget::head() {
  origin_ = nullptr;
  Result<BranchStatePtr> head = graph_.head(options_.branch);
  if (head || !from_ || head.error().reason() != Reason::kNotFound) return head;
  origin_ = OG_TRY(graph_.head(*from_));
  return origin_;
}

Status LoadTarget::create() {
  const BranchStatePtr origin = std::exchange(origin_, nullptr);
  const Result<BranchInfo> created = graph_.create_branch(options_.branch, *origin, options_.actor);
  if (!created) {
    return created.error().reason() == Reason::kAlreadyExists ? Status() : Failure(created.error());
  }
  // Under a name that was used before, a branch starts with a commit that no write has made.
  const Commit first = OG_TRY(graph_.head(options_.branch))->commit;
  const bool is_opening =
      first.parent == origin->commit.id && first.version > origin->commit.version + 1;
  created_at_ = is_opening ? first.id : origin->commit.id;
  return {};
}

Result<WriteOutcome> LoadTarget::write(const Prepare& prepare) {
  if (is_missing()) OG_TRY(create());
  return graph_.write(options_, prepare);
}

void LoadTarget::abandon(const Error& error) {
  if (!created_at_ || error.reason() == Reason::kRecoveryRequired) return;
  // The load's own failure is the one to report; at worst an empty branch stays.
  std::ignore = graph_.delete_branch(options_.branch, *created_at_);
}

}  // namespace omnigraph
