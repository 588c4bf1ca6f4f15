#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "lang/schema/schema.h"
#include "segment/table_layout.h"
#include "table/row.h"

// A row in a commit and in the tail: its cells that are not null, each tagged with its column, so
// that it stays readable when properties are added, dropped or renamed.
namespace omnigraph {

// A replaced row may keep a large value of its version before. Its cell then holds only so much of
// the value, which is enough for an ordered index, and a cell of kKeptColumn names its column.
inline constexpr size_t kKeptPrefixBytes = 256;
inline constexpr ColumnId kKeptColumn{7};

// With `identity_only`, just the id and the endpoints: what a deletion records.
void encode_row(const EntityType& type, const TableLayout& layout, const Row& row,
                bool identity_only, std::span<const ColumnId> kept, std::string& out);

bool keeps_any_value(std::string_view bytes);
// Whether `cell`, which is the row's for that column, is only the start of a kept value.
bool is_kept_value(std::string_view bytes, ColumnId column, const Cell& cell);
// The row with the values that it keeps taken from `before`, which may itself keep them.
std::string fill_kept_values(std::string_view bytes, std::string_view before);

// Whether the bytes parse and hold an id, and an edge's endpoints.
bool is_well_formed_row(std::string_view bytes, bool is_edge);

// `column` is as stored. The cell points into `bytes`.
Cell find_cell(std::string_view bytes, ColumnId column);

// A well-formed row with each of its cells replaced by one of the same layout, or by null.
std::string map_cells(std::string_view bytes, const std::function<Cell(ColumnId, Cell)>& replace);

}  // namespace omnigraph
