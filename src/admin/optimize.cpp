#include "admin/optimize.h"

#include "base/limits.h"
#include "branch/branch_table.h"
#include "search/upkeep/search_indexes.h"
#include "table/order_upkeep.h"

namespace omnigraph {
namespace {

constexpr uint64_t kMostBytesOptimizedTogether = 32 * kMiB;

// Returns the bytes that are then left to compact.
Result<uint64_t> fold_and_plan(const OpenBranchPtr& branch, const Interrupt& interrupt) {
  OG_TRY(branch->known());
  OG_TRY(branch->maintainer().fold_now(interrupt));
  const ViewPtr view = OG_TRY(branch->known());
  uint64_t bytes = 0;
  for (const Compaction& compaction : OG_TRY(plan_compactions(view->state->snapshot, true))) {
    bytes += compaction.input_bytes();
  }
  return bytes;
}

// Goes on from the branch's head if a cleanup or a purge takes the state's segments meanwhile.
Status build_indexes(Graph& graph, BranchStatePtr state, const Interrupt& interrupt) {
  while (true) {
    Status built = build_search_indexes(state->snapshot, interrupt);
    if (built) built = store_declared_orders(state->snapshot, interrupt);
    if (built || !graph.was_dropped_under(*state, built.error())) return built;
    state = OG_TRY(graph.head(state->branch));
  }
}

template <typename T>
Status unless_branch_is_gone(const Result<T>& result) {
  return result || result.error().reason() == Reason::kNotFound ? Status()
                                                                : Failure(result.error());
}

}  // namespace

Result<std::vector<std::string>> optimize_all(Graph& graph, const std::vector<std::string>& names,
                                              const Interrupt& interrupt) {
  // A fold needs little memory, and shows how much its branch's compactions will.
  std::vector<uint64_t> sizes(names.size());
  OG_TRY(graph.objects().overlap(names.size(), [&](size_t index) -> Status {
    OG_TRY(interrupt.check());
    const Result<uint64_t> size = graph.branch_table().with_branch(
        names[index],
        [&](const OpenBranchPtr& branch) { return fold_and_plan(branch, interrupt); });
    sizes[index] = size.value_or(0);
    return unless_branch_is_gone(size);
  }));

  std::vector<BranchStatePtr> heads(names.size());
  const auto optimize = [&](size_t index) -> Status {
    OG_TRY(interrupt.check());
    OG_TRY(graph.optimize(names[index], interrupt));
    heads[index] = OG_TRY(graph.known_head(names[index]));
    return {};
  };
  OG_TRY(overlap_within(graph.objects(), sizes, kMostBytesOptimizedTogether,
                        [&](size_t index) { return unless_branch_is_gone(optimize(index)); }));

  // One at a time, so that a segment that branches share is indexed once.
  std::vector<std::string> found;
  for (size_t index = 0; index < names.size(); ++index) {
    if (!heads[index]) continue;
    OG_TRY(unless_branch_is_gone(build_indexes(graph, std::move(heads[index]), interrupt)));
    found.push_back(names[index]);
  }
  return found;
}

}  // namespace omnigraph
