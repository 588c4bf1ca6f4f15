#include "transfer/load/bulk/plan_checks.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "transfer/load/load_rules.h"
#include "write/draft_checks.h"
#include "write/unique_check.h"

namespace omnigraph {
namespace {

std::vector<Ordinal> written_ordinals(const TablePlan& plan) {
  std::vector<Ordinal> written(plan.added_count);
  std::iota(written.begin(), written.end(), plan.first_added);
  for (uint32_t row = 0; row < plan.existing.size(); ++row) {
    if (plan.replaces(row)) written.push_back(plan.existing[row]);
  }
  return written;
}

std::vector<Ordinal> cardinality_suspects(const EntityType& edge, std::span<const TablePlan> plans,
                                          const Snapshot& loaded) {
  const TablePlan* edges = find_plan(plans, edge.id);
  const TablePlan* nodes = edge.cardinality.minimum > 0 ? find_plan(plans, edge.source) : nullptr;
  std::vector<Ordinal> suspects;
  if (edges == nullptr && nodes == nullptr) return suspects;
  const bool all = edges != nullptr && edges->clears && edge.cardinality.minimum > 0;
  for (Ordinal node = 0; node < loaded.table(edge.source).ordinal_limit(); ++node) {
    if (all || (edges != nullptr && edges->sources[node]) ||
        (nodes != nullptr && nodes->is_added(node))) {
      suspects.push_back(node);
    }
  }
  return suspects;
}

}  // namespace

const TablePlan* find_plan(std::span<const TablePlan> plans, TypeId type) {
  const auto found =
      std::ranges::find_if(plans, [&](const TablePlan& plan) { return plan.type().id == type; });
  return found == plans.end() ? nullptr : &*found;
}

Status check_plans(std::span<const TablePlan> plans, const Snapshot& loaded,
                   const StagedInput& input, const LoadTuning& tuning) {
  OG_TRY(input.overlap_tables(loaded.store(), 0, plans.size(), [&](size_t index) -> Status {
    const TablePlan& plan = plans[index];
    for (const EntityTypePtr& edge : input.schema->types) {
      if (plan.deleted.empty() || !edge->is_edge() || input.find(edge->id) != nullptr) continue;
      OG_TRY(check_no_edge_needs(loaded.table(edge->id), plan.base, plan.deleted));
    }
    if (plan.type().uniques.empty()) return {};
    ViolationList repeats{.limit = 1};
    OG_TRY(find_unique_violations(loaded, plan.type(), written_ordinals(plan), repeats,
                                  tuning.memory_bytes));
    if (repeats.found.empty()) return {};
    return violation_in_load(repeats.found[0], plans, loaded, input);
  }));
  ViolationList violations{.limit = 1};
  for (const EntityTypePtr& edge : input.schema->types) {
    if (edge->cardinality == Cardinality{}) continue;
    OG_TRY(find_cardinality_violations(loaded, *edge, cardinality_suspects(*edge, plans, loaded),
                                       violations));
  }
  if (violations.found.empty()) return {};
  return violation_in_load(violations.found[0], plans, loaded, input);
}

Failure violation_in_load(const Violation& violation, std::span<const TablePlan> plans,
                          const Snapshot& loaded, const StagedInput& input) {
  const Error error(Reason::kConstraintViolation, violation.message);
  const TypeId type = type_of_violating_row(violation, *input.schema);
  const TablePlan* plan = find_plan(plans, type);
  const Ordinal ordinal =
      loaded.table(type).find(violation.id).value_or(std::nullopt).value_or(kNoOrdinal);
  if (plan == nullptr || !plan->is_written(ordinal)) return Failure(error);
  return input.at_row(error, *plan->staged, plan->row_at(ordinal));
}

}  // namespace omnigraph
