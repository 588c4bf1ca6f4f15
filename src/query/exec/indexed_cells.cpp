#include "query/exec/indexed_cells.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>

#include "query/expr/cells.h"
#include "segment/order_key_reader.h"

namespace omnigraph {

IndexedCells::IndexedCells(const OrderDefinition& order, std::span<const KeyedOrdinal> rows) {
  size_t key_bytes = 0;
  for (const KeyedOrdinal& row : rows) {
    if (row.key.size() >= kMostOrderKeyBytes) return;  // it may have been cut off
    key_bytes += row.key.size();
  }
  // A copy, so that a small result does not keep whole pages of the index.
  const auto memory = std::make_shared_for_overwrite<char[]>(key_bytes);
  std::vector<std::string_view> unread(rows.size());
  ordinals_.resize(rows.size());
  char* next = memory.get();
  for (size_t row = 0; row < rows.size(); ++row) {
    ordinals_[row] = rows[row].ordinal;
    unread[row] = {next, rows[row].key.size()};
    next += rows[row].key.copy(next, rows[row].key.size());
  }

  columns_.reserve(order.members.size());
  for (const OrderMember& member : order.members) {
    if (member.column == kOrdinalMember) break;
    std::optional<Column> cells = take_member(member, unread);
    if (!cells) continue;
    if (cells->layout == Layout::kBytes) cells->keep({memory, memory.get()});
    columns_.emplace_back(member.column, share(*std::move(cells)));
  }
}

ColumnPtr IndexedCells::gather(ColumnId column, std::span<const Ordinal> ordinals) const {
  const auto held = std::ranges::find(columns_, column, &std::pair<ColumnId, ColumnPtr>::first);
  if (held == columns_.end()) return nullptr;
  if (std::ranges::equal(ordinals, ordinals_)) return held->second;
  std::vector<uint32_t> rows;
  rows.reserve(ordinals.size());
  for (const Ordinal ordinal : ordinals) {
    const auto found = std::ranges::find(ordinals_, ordinal);
    if (found == ordinals_.end()) return nullptr;
    rows.push_back(static_cast<uint32_t>(found - ordinals_.begin()));
  }
  return select_cells(*held->second, rows);
}

}  // namespace omnigraph
