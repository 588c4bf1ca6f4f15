#pragma once

#include <cstdint>
#include <functional>

#include "base/error.h"
#include "graph/load/bulk/table_plan.h"

namespace omnigraph {

struct PlanContext {
  const StagedInput& input;
  const LoadOptions& options;
  // Has the load's nodes by the time that its edges are written.
  const Snapshot& preview;
  // Stands in for the commit's id in moved stream tokens, since segments come before the commit.
  Ulid load_id;
  std::function<void(uint64_t rows)> on_rows_written;
};

// Writes the plan's segments, in bounded memory. Refuses an edge whose endpoint is missing, and an
// upsert that leaves a required value out.
Status write_plan(TablePlan& plan, const PlanContext& context);

}  // namespace omnigraph
