#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "segment/table_layout.h"
#include "table/row_place.h"
#include "table/table.h"

// One row or cell at a time, without the lists that a batch needs.
namespace omnigraph {

// As locate_rows().
Result<RowPlace> locate_row(const Table& table, Ordinal ordinal);

// As read_places(), for a place in a segment. The cell points into `page`.
Result<Cell> read_segment_cell(const Table& table, ColumnId column, RowPlace place,
                               ColumnPtr& page);

// The id of the row at a place in a segment; none if an IdRange generates it.
Result<std::optional<std::string>> read_segment_id(const Table& table, RowPlace place);

}  // namespace omnigraph
