#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/error.h"
#include "search/index_registry.h"
#include "search/search.h"
#include "table/segment_stack.h"

// A search reads the segments that have an index through it, and scans the rest of the table.
namespace omnigraph {

// Which positions of a segment a search may return.
struct PositionFilter {
  PositionSet marked;
  bool marked_pass = false;  // else the marked ones are those that fail

  bool passes(uint32_t position) const {
    return (!marked.empty() && (marked[position / 64] >> (position % 64) & 1) != 0) == marked_pass;
  }
};

template <typename Index>
struct SearchLayers {
  struct Indexed {
    size_t layer = 0;
    std::shared_ptr<const Index> index;
  };
  std::vector<Indexed> indexed;
  std::vector<size_t> unindexed_row_groups;
};

// With `use_indexes` false, all row groups are to be scanned.
template <typename Index>
Result<SearchLayers<Index>> search_layers(const SearchField& field, bool use_indexes = true) {
  const SegmentStack& segments = field.table.segments();
  SearchLayers<Index> layers;
  for (size_t layer = 0; layer <= segments.size(); ++layer) {
    const bool is_tail = layer == segments.size();
    if (!is_tail && use_indexes) {
      if (auto index =
              OG_TRY(find_index<Index>(field.snapshot, field.table, layer, field.property))) {
        layers.indexed.push_back({layer, std::move(index)});
        continue;
      }
    }
    const size_t past =
        is_tail ? field.table.row_group_count() : segments.first_row_groups()[layer + 1];
    for (size_t row_group = segments.first_row_groups()[layer]; row_group < past; ++row_group) {
      layers.unindexed_row_groups.push_back(row_group);
    }
  }
  return layers;
}

// Runs a search. An open index names objects that a repair may since have replaced, so after
// damage the indexes are looked up afresh, and it runs once more.
template <typename Index, typename Search>
auto reopening_damaged_indexes(const SearchField& field, const Search& search)
    -> decltype(search()) {
  auto found = search();
  if (found || found.error().reason() != Reason::kCorrupt) return found;
  for (size_t layer = 0; layer < field.table.segments().size(); ++layer) {
    OG_TRY(find_index<Index>(field.snapshot, field.table, layer, field.property, true));
  }
  return search();
}

// Calls `visit` with the live rows of each row group and their cells, on all cores if there are
// many.
using RowGroupVisitor = std::function<void(size_t worker, std::span<const Ordinal>, const Column&)>;
Status scan_row_groups(const SearchField& field, std::span<const size_t> row_groups,
                       const RowGroupVisitor& visit);

// Passes the positions that no newer layer, the tail included, hides.
Result<PositionFilter> live_positions(const Table& table, size_t layer);
// For each segment, passes the positions of these live rows.
Result<std::vector<PositionFilter>> positions_of_rows(const Table& table,
                                                      std::span<const Ordinal> rows);

std::vector<uint32_t> list_positions(const PositionSet& set);

}  // namespace omnigraph
