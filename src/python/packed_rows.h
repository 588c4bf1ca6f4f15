#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "python/rows.h"

// A result's rows as an Arrow IPC stream, so that a pickle keeps their types.
namespace omnigraph::python {

// The batches that are left.
Result<std::string> pack_rows(RowsPass& pass);
Result<std::shared_ptr<Rows>> unpack_rows(std::string packed, uint64_t row_count);

}  // namespace omnigraph::python
