#pragma once

#include "base/error.h"
#include "lang/ir.h"
#include "query/batch.h"
#include "query/exec/execution.h"
#include "table/column.h"

namespace omnigraph {

// `exists {…}` or an aggregate over a block, for all the rows in one run of the block's pipeline.
Result<ColumnPtr> evaluate_block(Execution& execution, const ir::Expr& expr, const Batch& rows);

}  // namespace omnigraph
