#pragma once

#include <memory>

#include "python/arrow_abi.h"
#include "python/rows.h"

namespace omnigraph::python {

// Makes `out` a stream of the rows that are left. Its batches share their buffers with ours.
void export_rows(std::shared_ptr<RowsPass> pass, ArrowArrayStream& out);

}  // namespace omnigraph::python
