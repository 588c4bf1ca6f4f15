#pragma once

#include <span>

#include "base/error.h"
#include "transfer/load/bulk/table_plan.h"
#include "write/draft_writer.h"

namespace omnigraph {

const TablePlan* find_plan(std::span<const TablePlan> plans, TypeId type);

// Checks @unique, @card and the edges of removed nodes in `loaded`, which has the plans applied.
Status check_plans(std::span<const TablePlan> plans, const Snapshot& loaded,
                   const StagedInput& input, const LoadTuning& tuning);

// The violation as an error, with the line of its row if the load writes that.
Failure violation_in_load(const Violation& violation, std::span<const TablePlan> plans,
                          const Snapshot& loaded, const StagedInput& input);

}  // namespace omnigraph
