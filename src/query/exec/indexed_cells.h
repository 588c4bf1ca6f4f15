#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "segment/column.h"
#include "segment/order_key.h"
#include "table/order_memo.h"

namespace omnigraph {

// The values that the keys of an ordered index hold, for a few rows. A scan in order has these at
// hand, while in the table each lies in a page of its own.
class IndexedCells {
 public:
  // Rows are found by a linear search.
  static constexpr size_t kMostRows = 256;

  IndexedCells(const OrderDefinition& order, std::span<const KeyedOrdinal> rows);

  // As Table::gather() of a column as stored; null unless the keys tell all of these cells.
  ColumnPtr gather(ColumnId column, std::span<const Ordinal> ordinals) const;

 private:
  std::vector<Ordinal> ordinals_;
  std::vector<std::pair<ColumnId, ColumnPtr>> columns_;
};

}  // namespace omnigraph
