#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "table/table.h"

namespace omnigraph {

// An id whose row may differ between two tables; kNoOrdinal on the side that lacks it.
struct DiffCandidate {
  std::string id;
  Ordinal left = kNoOrdinal;
  Ordinal right = kNoOrdinal;
};

// Every id whose row differs between two states of a table, on any branches, and perhaps some whose
// rows are equal: compare the rows to be sure. Sorted by id. Segments that both share are not read,
// so the cost follows the change and not the table.
Result<std::vector<DiffCandidate>> diff_candidates(const Table& left, const Table& right);

}  // namespace omnigraph
