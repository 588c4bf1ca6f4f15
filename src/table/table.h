#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "lang/schema/schema.h"
#include "segment/column.h"
#include "segment/segment_ref.h"
#include "table/row.h"
#include "table/tail.h"

namespace omnigraph {

class SegmentStack;
class TableLayout;

// The live rows among at most kRowsPerGroup neighbouring rows of one layer.
struct RowGroup {
  std::vector<Ordinal> ordinals;  // ascending; may be empty

  size_t layer = 0;  // a segment's place in the stack; past the last one, the tail
  uint32_t first_position = 0;
  uint32_t position_count = 0;
  std::vector<uint32_t> live;  // offsets from first_position; unused when all are live
};

// The rows of one type at one version: a stack of immutable segments, newer above older, under a
// tail in memory. A copy costs nothing and never changes. Reads are safe from any thread, fetch
// pages as needed, and fail with kCorrupt or kStorageUnavailable.
class Table {
 public:
  const EntityType& type() const { return *type_; }
  Version version() const { return version_; }
  // The last commit to write the table. Between states that were committed, equal ids mean equal
  // rows with equal ordinals. Rivals for one slot can make the same id for different rows.
  Ulid last_commit() const { return last_commit_; }
  uint64_t row_count() const { return row_count_; }
  // Every ordinal is below this.
  Ordinal ordinal_limit() const { return ordinal_limit_; }
  Layout layout(ColumnId column) const;

  // Point reads. Their cost does not grow with the table.
  Result<std::optional<Ordinal>> find(std::string_view id) const;
  // kNoOrdinal for an id that is absent. Fetches pages together, so prefer it for many ids.
  Result<std::vector<Ordinal>> find_many(std::span<const std::string_view> ids,
                                         Reuse reuse = Reuse::kLikely) const;
  Result<bool> contains(Ordinal ordinal) const;
  // The ordinals given to the rest must be live.
  Result<std::string> id_of(Ordinal ordinal) const;
  Result<Row> row(Ordinal ordinal) const;
  Result<std::vector<Row>> rows(std::span<const Ordinal> ordinals) const;
  // One cell for each ordinal, in any order and with repeats; kNoOrdinal gives null.
  Result<Column> gather(ColumnId column, std::span<const Ordinal> ordinals) const;

  // The rows, ascending, whose `members` equal `values`: none null, each of its column's own kind
  // (an endpoint is its ordinal as an int). `members` is one of the type's uniques or indexes.
  Result<std::vector<Ordinal>> find_equal(const Members& members,
                                          std::span<const Value> values) const;
  // About how many rows find_equal would give, for a fraction of its cost.
  Result<uint64_t> estimate_equal(const Members& members, std::span<const Value> values) const;

  // Scans. Row groups are independent, so threads can share them out; together they hold each live
  // row once, in no overall order.
  size_t row_group_count() const;
  Result<RowGroup> row_group(size_t index) const;
  // Cells in the order of row_group.ordinals; the cached page itself when all its rows are live.
  Result<ColumnPtr> read(const RowGroup& row_group, ColumnId column) const;
  // Bounds on the row group's words that are not null, as signed integers, without reading them;
  // none where they are not known.
  Result<std::optional<WordRange>> word_range(size_t row_group_index, ColumnId column) const;

  // The layers, for code that works on them directly: adjacency, folds, diffs, search indexes.
  const SegmentStack& segments() const { return *segments_; }
  const Tail& tail() const { return tail_; }
  const TableLayout& storage_layout() const { return *layout_; }

 private:
  friend class TableEditor;

  EntityTypePtr type_;
  std::shared_ptr<const TableLayout> layout_;
  std::shared_ptr<const SegmentStack> segments_;
  Tail tail_;
  Version version_ = 0;
  Ulid last_commit_;
  uint64_t row_count_ = 0;
  Ordinal ordinal_limit_ = 0;
};

}  // namespace omnigraph
