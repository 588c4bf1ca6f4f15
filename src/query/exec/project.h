#pragma once

#include <span>

#include "base/error.h"
#include "lang/ir.h"
#include "query/batch.h"
#include "query/exec/execution.h"
#include "query/result.h"

namespace omnigraph {

// Evaluates the outputs for rows that have no weights.
Result<QueryResult> project_rows(Execution& execution, std::span<const ir::Output> outputs,
                                 const Batch& rows);

}  // namespace omnigraph
