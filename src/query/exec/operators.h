#pragma once

#include <optional>

#include "base/error.h"
#include "query/exec/batch.h"
#include "query/exec/pipeline.h"
#include "query/plan/plan.h"

// The steps that can make several batches of one. The input is never empty.
namespace omnigraph {

Status run_step(const ScanStep& scan, const Batch& input, const Outlet& outlet);
Status run_step(const LookupStep& lookup, const Batch& input, const Outlet& outlet);
Status run_step(const ExpandStep& expand, const Batch& input, const Outlet& outlet);
Status run_step(const IntersectStep& intersect, const Batch& input, const Outlet& outlet);
Status run_step(const CountComparedStep& step, const Batch& input, const Outlet& outlet);
Status run_step(const CountStep& count, const Batch& input, const Outlet& outlet);
Status run_step(const PathStep& search, const Batch& input, const Outlet& outlet);
Status run_step(const OptionalStep& optional, const Batch& input, const Outlet& outlet);
Status run_step(const JoinStep& join, const Batch& input, const Outlet& outlet);

// The row, if there is one, of a pipeline that has no input and only looks up one key or id. None
// for any other pipeline. Setting up a run and its sink would cost as much as the look-up.
Result<std::optional<Batch>> look_up_alone(Execution& execution, const Pipeline& pipeline);

// The share of its table's row groups that a scan with constant bounds would not skip.
Result<double> share_scanned(Execution& execution, const ScanStep& scan);

}  // namespace omnigraph
