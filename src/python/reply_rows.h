#pragma once

#include <memory>
#include <string_view>

#include "python/rows.h"

namespace omnigraph::python {

// The `rows` of a reply in the encoding `tagged`, as columns of its `row_type`. A write that
// goes through the table of operations has only those, as does a replay.
Result<std::shared_ptr<Rows>> rows_of_reply(std::string_view reply);

}  // namespace omnigraph::python
