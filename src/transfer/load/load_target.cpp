#include "transfer/load/load_target.h"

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
  const Result<BranchInfo> created = graph_.create_branch(options_.branch, *origin, options_.actor,
                                                          {.cancelled = options_.cancelled});
  if (!created) {
    return created.error().reason() == Reason::kAlreadyExists ? Status() : Failure(created.error());
  }
  created_at_ = OG_TRY(graph_.origin(created->id)).empty_commit.value_or(origin->commit.id);
  return {};
}

Result<WriteOutcome> LoadTarget::write(const Prepare& prepare) {
  if (is_missing()) OG_TRY(create());
  return graph_.write(options_, prepare);
}

void LoadTarget::abandon(const Error& error) {
  if (!created_at_ || error.reason() == Reason::kRecoveryRequired) return;
  // The load's own failure is the one to report; at worst an empty branch stays.
  std::ignore =
      graph_.delete_branch(options_.branch, created_at_, {.cancelled = options_.cancelled});
}

}  // namespace omnigraph
