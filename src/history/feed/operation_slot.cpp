#include "history/feed/operation_slot.h"

#include <utility>

#include "base/strings.h"
#include "branch/branch_table.h"
#include "log/position.h"

namespace omnigraph {

Result<OperationSlot> find_operation_slot(Graph& graph, std::string_view operation_id) {
  const auto not_found = [&] {
    return fail(Reason::kNotFound, "operation {} not found", in_quotes(operation_id));
  };
  const auto operation = OperationId::parse(operation_id);
  if (!operation || operation->position.branch == kRetentionLog) return not_found();
  const Slot slot = operation->position.slot;
  if (operation->position.branch == kCatalogLog) {
    const CatalogRootPtr root = OG_TRY(graph.branch_table().catalog().latest());
    return OperationSlot{.is_taken = slot <= root->slot};
  }

  auto found = graph.branch_table().find_by_id(operation->position.branch);
  if (!found && found.error().reason() == Reason::kNotFound) return not_found();
  const OpenBranchPtr branch = OG_TRY(std::move(found));
  const Result<ViewPtr> view = branch->head().latest();
  // Nothing can follow a seal.
  const bool is_taken = branch->head().is_deleted() || slot <= OG_TRY(view)->slot;
  return OperationSlot{std::string(public_name(branch->head().record().name)), is_taken};
}

}  // namespace omnigraph
