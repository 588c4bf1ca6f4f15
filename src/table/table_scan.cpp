// Table's scans.

#include <algorithm>

#include "table/row_codec.h"
#include "table/row_place.h"
#include "table/segment/cursors.h"
#include "table/segment_stack.h"
#include "table/table.h"
#include "table/table_layout.h"

namespace omnigraph {
namespace {

// The place of a segment's block, with no rows yet.
ScanBlock outline_block(const SegmentStack& segments, size_t index) {
  const std::span<const size_t> firsts = segments.first_blocks();
  ScanBlock block;
  block.layer = std::ranges::upper_bound(firsts, index) - firsts.begin() - 1;
  block.first_position = static_cast<uint32_t>((index - firsts[block.layer]) * kBlockRows);
  block.position_count =
      std::min(kBlockRows, segments[block.layer].ref().row_count - block.first_position);
  return block;
}

Status drop_dead_rows(const Table& table, ScanBlock& block) {
  std::array<uint64_t, kBlockRows / 64> dead{};
  const PositionSet& hidden = *OG_TRY(table.segments().dead_positions(block.layer));
  if (!hidden.empty()) {
    std::copy_n(hidden.begin() + block.first_position / 64, (block.position_count + 63) / 64,
                dead.begin());
  }
  std::vector<Ordinal>& ordinals = block.ordinals;
  if (table.tail().shadows()) {
    auto from = ordinals.begin();
    table.tail().rows().visit(ordinals.front(), ordinals.back(),
                              [&](uint64_t ordinal, const auto&) {
                                from = std::lower_bound(from, ordinals.end(), ordinal);
                                const size_t offset = from - ordinals.begin();
                                if (*from == ordinal)
                                  dead[offset / 64] |= uint64_t{1} << (offset % 64);
                                return true;
                              });
  }
  if (std::ranges::all_of(dead, [](uint64_t word) { return word == 0; })) return {};

  block.live.resize(ordinals.size());
  size_t kept = 0;
  for (uint32_t offset = 0; offset < ordinals.size(); ++offset) {
    block.live[kept] = offset;
    ordinals[kept] = ordinals[offset];
    kept += 1 - (dead[offset / 64] >> (offset % 64) & 1);
  }
  block.live.resize(kept);
  ordinals.resize(kept);
  return {};
}

}  // namespace

size_t Table::block_count() const {
  return segments_->first_blocks().back() + (tail_.rows().size() + kBlockRows - 1) / kBlockRows;
}

Result<ScanBlock> Table::block(size_t index) const {
  if (const size_t stored_blocks = segments_->first_blocks().back(); index >= stored_blocks) {
    ScanBlock block{.layer = segments_->size()};
    const size_t first = (index - stored_blocks) * kBlockRows;
    size_t seen = 0;
    tail_.rows().visit(0, kNoOrdinal, [&](uint64_t ordinal, const TailRow& row) {
      if (seen++ >= first && row.is_live()) block.ordinals.push_back(static_cast<Ordinal>(ordinal));
      return seen < first + kBlockRows;
    });
    return block;
  }
  OG_TRY(segments_->open_all());
  ScanBlock block = outline_block(*segments_, index);
  block.ordinals =
      OG_TRY((*segments_)[block.layer].ordinals(block.first_position, block.position_count));
  OG_TRY(drop_dead_rows(*this, block));
  return block;
}

Result<ColumnPtr> Table::read(const ScanBlock& block, ColumnId column) const {
  const Layout cell_layout = layout(column);
  if (block.ordinals.empty()) return std::make_shared<const Column>(cell_layout);
  if (block.layer == segments_->size()) {
    return std::make_shared<const Column>(OG_TRY(gather(column, block.ordinals)));
  }
  const Section* section =
      OG_TRY((*segments_)[block.layer].column(layout_->stored_column(column), cell_layout));
  ColumnPtr cells =
      OG_TRY(read_cells(section, cell_layout, block.first_position, block.position_count));
  const bool all_live = block.ordinals.size() == block.position_count;
  const bool has_generated_ids = column == kIdColumn && !cells->nulls.empty();
  if (all_live && !has_generated_ids) return cells;

  auto live = std::make_shared<Column>(cell_layout);
  all_live ? live->append_range(*cells, 0, cells->size()) : live->append_rows(*cells, block.live);
  if (has_generated_ids) spell_generated_ids(*this, block.ordinals, *live);
  return live;
}

Result<std::optional<WordRange>> Table::word_range(size_t block_index, ColumnId column) const {
  if (block_index >= segments_->first_blocks().back() || layout(column) != Layout::kWords) {
    return std::nullopt;
  }
  const ScanBlock block = outline_block(*segments_, block_index);
  const Section* section = OG_TRY((*segments_)[block.layer].column(column, Layout::kWords));
  if (section == nullptr || !section->is_uniform()) return std::nullopt;
  const Extent& extent = *OG_TRY(section->extent(block.first_position / kBlockRows));
  return WordRange{extent.minimum, extent.maximum};
}

}  // namespace omnigraph
