#include "table/layer_merge.h"

#include <algorithm>

#include "base/limits.h"
#include "segment/cursors.h"
#include "segment/page_layout.h"
#include "segment/segment_writer.h"
#include "segment/table_layout.h"
#include "table/segment_stack.h"

namespace omnigraph {
namespace {

constexpr uint64_t kMergeBatchBytes = 8 * kMiB;
// Merges run unasked beside other work, so their memory should not grow with the table.
constexpr size_t kPostingsBufferedByMerge = 1'000'000;

size_t rows_per_merge_batch(const Table& table, LayerRange range) {
  // How large the values are that a tail keeps is not known until they are read.
  constexpr size_t kRowsWithKeptValues = 32;
  if (range.with_tail && table.tail().keeps_values()) return kRowsWithKeptValues;
  uint64_t widest_row_bytes = 1;
  for (size_t layer = range.first; layer < range.past; ++layer) {
    const SegmentRef& ref = table.segments()[layer].ref();
    widest_row_bytes = std::max(widest_row_bytes, ref.size_bytes / ref.row_count);
  }
  // The tail holds whole rows, which each column visits again: they should still be in the cache.
  const uint64_t most_rows = range.with_tail ? kRowsPerGroup / 2 : 16 * kRowsPerGroup;
  return std::clamp<uint64_t>(kMergeBatchBytes / widest_row_bytes, 1, most_rows);
}

// A stream looks up the id of each line that it writes, so large layers that streams wrote in good
// part get ids that are laid out for that.
Result<PageLayout> id_layout_for(const Table& table, LayerRange range) {
  constexpr uint64_t kStateBytesPerRow = 32;  // about a third of a state
  uint64_t rows = 0;
  uint64_t state_bytes = 0;
  if (table.segments().is_remote()) return PageLayout::kForScans;
  for (size_t layer = range.first; layer < range.past; ++layer) {
    const Segment& segment = table.segments()[layer];
    rows += segment.ref().row_count;
    if (range.first == 0) rows -= std::min<uint64_t>(rows, segment.ref().replaced_count);
    const Section* states = OG_TRY(segment.column(kStreamColumn, Layout::kBytes));
    if (states != nullptr) state_bytes += states->page_count() * kPointReadPageBytes;
  }
  const bool is_streamed =
      rows >= kRowsOfUncachedSegment && state_bytes >= rows * kStateBytesPerRow;
  return is_streamed ? PageLayout::kForPointReads : PageLayout::kForScans;
}

Result<RowBatch> read_merged_rows(const Table& table, std::span<const MergedRow> rows) {
  const EntityType& type = table.type();
  RowBatch batch(type);
  std::vector<RowPlace> places;
  for (const MergedRow& row : rows) {
    batch.ordinals.push_back(row.ordinal);
    batch.states.push_back(row.state);
    places.push_back(row.place);
  }
  OG_TRY(prefetch_places(table, row_columns(type), places));
  if (type.is_edge()) {
    const Column sources = OG_TRY(read_places(table, kSourceColumn, places));
    const Column targets = OG_TRY(read_places(table, kTargetColumn, places));
    batch.sources.assign(sources.words.begin(), sources.words.end());
    batch.targets.assign(targets.words.begin(), targets.words.end());
  }

  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].state == RowState::kDeleted || rows[i].is_blank) places[i] = {};
  }
  batch.ids = OG_TRY(read_places(table, kIdColumn, places));
  batch.notes(kStreamColumn) = OG_TRY(read_places(table, kStreamColumn, places));
  batch.notes(kMarksColumn) = OG_TRY(read_places(table, kMarksColumn, places));
  batch.origins = OG_TRY(read_origins(table, places));
  for (size_t i = 0; i < type.properties.size(); ++i) {
    const ColumnId column = type.properties[i].column;
    if (table.storage_layout().stored_column(column) == kIdColumn) continue;
    batch.properties[i] = OG_TRY(read_places(table, column, places));
  }
  return batch;
}

}  // namespace

LayerMerger::LayerMerger(const Table& table, LayerRange range) : table_(table) {
  for (size_t layer = range.first; layer < range.past; ++layer) {
    inputs_.push_back({.layer = static_cast<uint32_t>(layer)});
  }
  if (range.with_tail) inputs_.push_back({.layer = static_cast<uint32_t>(table.segments().size())});
}

Status LayerMerger::refill(Input& input) const {
  input.rows.clear();
  input.used = 0;
  if (input.layer == table_.segments().size()) {
    table_.tail().rows().visit(input.unread, kNoOrdinal, [&](uint64_t key, const TailRow& row) {
      const auto ordinal = static_cast<Ordinal>(key);
      if (row.bytes) input.rows.push_back({ordinal, row.state, {input.layer, ordinal}});
      input.unread = key + 1;
      return input.rows.size() < kRowsPerGroup;
    });
    return {};
  }
  const Segment& segment = table_.segments()[input.layer];
  const auto first = static_cast<uint32_t>(input.unread);
  const uint32_t count = std::min(kRowsPerGroup, segment.ref().row_count - first);
  const std::vector<Ordinal> ordinals = OG_TRY(segment.ordinals(first, count));
  const ColumnPtr states = OG_TRY(read_cells(OG_TRY(segment.column(kStateColumn, Layout::kWords)),
                                             Layout::kWords, first, count));
  for (uint32_t i = 0; i < count; ++i) {
    const auto state = static_cast<RowState>(states->words[i]);
    input.rows.push_back({ordinals[i], state, {input.layer, first + i}});
  }
  input.unread += count;
  return {};
}

Result<std::vector<MergedRow>> LayerMerger::next(size_t limit) {
  if (!std::exchange(started_, true)) {
    if (!inputs_.empty() && inputs_[0].layer < table_.segments().size()) {
      OG_TRY(table_.segments().open_all());
    }
    for (Input& input : inputs_) OG_TRY(refill(input));
  }
  std::vector<MergedRow> rows;
  while (rows.size() < limit) {
    Ordinal least = kNoOrdinal;
    for (const Input& input : inputs_) least = std::min(least, input.head());
    if (least == kNoOrdinal) break;

    MergedRow newest;
    bool is_added = false;
    for (Input& input : inputs_) {
      if (input.head() != least) continue;
      newest = input.rows[input.used++];
      is_added = is_added || newest.state == RowState::kAdded;
      if (input.used == input.rows.size()) OG_TRY(refill(input));
    }
    if (is_added && newest.state == RowState::kDeleted) continue;
    if (is_added) newest.state = RowState::kAdded;
    rows.push_back(newest);
  }
  return rows;
}

Result<std::vector<int64_t>> read_origins(const Table& table, std::span<const RowPlace> places) {
  std::vector<int64_t> origins = OG_TRY(read_places(table, kOriginColumn, places)).words;
  for (size_t i = 0; i < places.size(); ++i) {
    if (origins[i] != 0 || places[i].layer >= table.segments().size()) continue;
    origins[i] = static_cast<int64_t>(table.segments()[places[i].layer].ref().id.low | 1);
  }
  return origins;
}

Result<std::optional<SegmentRef>> write_merged_layers(SegmentStore& store, const Table& table,
                                                      LayerRange range, const Interrupt& interrupt,
                                                      const MergeEdits* edits) {
  LayerMerger merger(table, range);
  const SegmentWriterOptions options{kPostingsBufferedByMerge, OG_TRY(id_layout_for(table, range))};
  SegmentWriter writer(store, table.type(), options);
  writer.set_id_ranges(table.segments().id_ranges());
  const size_t batch_rows = rows_per_merge_batch(table, range);
  while (true) {
    OG_TRY(interrupt.check());
    std::vector<MergedRow> rows = OG_TRY(merger.next(batch_rows));
    if (rows.empty()) break;
    if (edits != nullptr) edits->choose(rows);
    RowBatch batch = OG_TRY(read_merged_rows(table, rows));
    if (edits != nullptr) OG_TRY(edits->change(batch));
    OG_TRY(writer.append(batch));
  }
  if (writer.row_count() == 0) return std::nullopt;
  return OG_TRY(writer.finish());
}

}  // namespace omnigraph
