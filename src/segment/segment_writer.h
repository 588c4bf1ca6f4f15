#pragma once

#include <memory>
#include <vector>

#include "base/error.h"
#include "lang/schema/schema.h"
#include "segment/column.h"
#include "segment/page_layout.h"
#include "segment/row.h"
#include "segment/segment_ref.h"
#include "segment/segment_store.h"

namespace omnigraph {

// Rows for a segment, by column. Each column has one cell per ordinal, or is left empty, which
// means all null. A deleted row has nulls everywhere but in its endpoints.
struct RowBatch {
  explicit RowBatch(const EntityType& type);

  Column& notes(ColumnId column);
  const Column& notes(ColumnId column) const;

  std::vector<Ordinal> ordinals;
  std::vector<RowState> states;  // empty: all kAdded
  Column ids{Layout::kBytes};    // null for a row of an IdRange
  std::vector<Ordinal> sources;  // of edges
  std::vector<Ordinal> targets;
  std::vector<Column> properties;  // in the order of the type's
  Column probed_notes{Layout::kBytes};
  Column scanned_notes{Layout::kBytes};
  std::vector<int64_t> origins;  // empty unless the rows are copied from other segments
};

struct SegmentWriterOptions {
  // A posting takes 12 bytes until it is spilled, and as many again while it is sorted.
  size_t most_buffered_postings = 24'000'000;
  PageLayout id_layout = PageLayout::kForScans;  // of the ids and their index
};

// Writes one segment, of any size, in bounded memory: columns as they arrive, then the key, unique,
// scalar and adjacency indexes, sorted in temporary files if need be. Uses all cores for large
// batches. Until a commit names it the segment is invisible. For one thread at a time.
class SegmentWriter {
 public:
  SegmentWriter(SegmentStore& store, const EntityType& type, SegmentWriterOptions options = {});
  SegmentWriter(SegmentWriter&& other) noexcept;
  ~SegmentWriter();

  // Before the first row: the ranges that give ids to the rows that have none, by first ordinal.
  void set_id_ranges(std::vector<IdRange> ranges);
  // Ordinals ascend within a batch and from one to the next. Large batches are the fastest.
  Status append(const RowBatch& batch);
  uint64_t row_count() const;
  // Needs at least one row. On success the segment is durable.
  Result<SegmentRef> finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace omnigraph
