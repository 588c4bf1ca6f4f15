// Finding which layer of a table holds each row. row_place.cpp reads the cells from there.

#include <span>
#include <vector>

#include "segment/cursors.h"
#include "segment/table_layout.h"
#include "table/point_read.h"
#include "table/row_codec.h"
#include "table/row_place.h"
#include "table/segment_stack.h"

namespace omnigraph {
namespace {

// Marks a row that is settled as absent, so that older layers leave it alone.
constexpr uint32_t kKnownDead = RowPlace::kNowhere - 1;

// Returns how many rows it settled.
Result<size_t> locate_in_segment(const Segment& segment, uint32_t layer,
                                 std::span<const Ordinal> ordinals, std::span<RowPlace> places) {
  const Ordinal first = segment.ref().first_ordinal;
  const Ordinal spread = segment.ref().last_ordinal - first;
  size_t settled = 0;
  const auto settle = [&](const auto& position_of) {
    for (size_t i = 0; i < ordinals.size(); ++i) {
      if (places[i].exists() || ordinals[i] - first > spread) continue;
      const uint32_t position = position_of(ordinals[i]);
      if (position == kNoPosition) continue;
      places[i] = {layer, position};
      ++settled;
    }
  };

  if (segment.is_dense()) {
    settle([&](Ordinal ordinal) { return ordinal - first; });
  } else if (const OrdinalBitmap* bitmap = OG_TRY(segment.bitmap_for(ordinals.size()))) {
    settle([&](Ordinal ordinal) { return bitmap->position_of(ordinal); });
  } else {
    Status status;
    settle([&](Ordinal ordinal) {
      const Result<uint32_t> position = status ? segment.position_of(ordinal) : kNoPosition;
      if (!position) status = Failure(position.error());
      return position.value_or(kNoPosition);
    });
    OG_TRY(status);
  }

  if (settled == 0 || segment.ref().deleted_count == 0) return settled;
  CellCursor states(OG_TRY(segment.column(kStateColumn, Layout::kWords)));
  for (RowPlace& place : places) {
    if (place.layer == layer &&
        OG_TRY(states.at(place.position)).word == static_cast<int64_t>(RowState::kDeleted)) {
      place.layer = kKnownDead;
    }
  }
  return settled;
}

// `places` start as nowhere.
Status locate_layer_by_layer(const Table& table, std::span<const Ordinal> ordinals,
                             std::span<RowPlace> places) {
  const SegmentStack& segments = table.segments();
  size_t unsettled = ordinals.size();
  if (!table.tail().empty()) {
    for (size_t i = 0; i < ordinals.size(); ++i) {
      const TailRow* row = table.tail().find(ordinals[i]);
      if (row == nullptr) continue;
      places[i] = {row->is_live() ? static_cast<uint32_t>(segments.size()) : kKnownDead,
                   ordinals[i]};
      --unsettled;
    }
  }
  if (unsettled > 0) OG_TRY(segments.open_all());
  for (size_t layer = segments.size(); layer-- > 0 && unsettled > 0;) {
    unsettled -= OG_TRY(locate_in_segment(segments[layer], layer, ordinals, places));
  }
  for (RowPlace& place : places) {
    if (place.layer == kKnownDead) place = {};
  }
  return {};
}

// Most rows lie unchanged in the oldest segment, and are placed without a look at the others.
Status locate_into(const Table& table, std::span<const Ordinal> ordinals,
                   std::span<RowPlace> places) {
  const SegmentStack& segments = table.segments();
  if (!segments.is_worth_summarizing(ordinals.size()) || !segments[0].is_dense()) {
    return locate_layer_by_layer(table, ordinals, places);
  }
  const Ordinal first = segments[0].ref().first_ordinal;
  const uint32_t row_count = segments[0].ref().row_count;
  const PositionSet& dead = *OG_TRY(segments.dead_positions(0));
  const bool hides_none = dead.empty() && !table.tail().shadows();
  const auto is_hidden = [&](uint32_t position) {
    return (!dead.empty() && (dead[position / 64] >> (position % 64) & 1) != 0) ||
           table.tail().find(first + position) != nullptr;
  };

  std::vector<Ordinal> others;
  std::vector<size_t> other_rows;
  for (size_t row = 0; row < ordinals.size(); ++row) {
    const uint32_t position = ordinals[row] - first;
    if (position < row_count && (hides_none || !is_hidden(position))) [[likely]] {
      places[row] = {0, position};
    } else if (ordinals[row] != kNoOrdinal) {
      others.push_back(ordinals[row]);
      other_rows.push_back(row);
    }
  }
  if (others.empty()) return {};
  std::vector<RowPlace> found(others.size());
  OG_TRY(locate_layer_by_layer(table, others, found));
  for (size_t i = 0; i < found.size(); ++i) places[other_rows[i]] = found[i];
  return {};
}

}  // namespace

Result<std::vector<RowPlace>> locate_rows(const Table& table, std::span<const Ordinal> ordinals) {
  std::vector<RowPlace> places(ordinals.size());
  OG_TRY(locate_into(table, ordinals, places));
  return places;
}

Result<RowPlace> locate_row(const Table& table, Ordinal ordinal) {
  RowPlace place;
  OG_TRY(locate_into(table, {&ordinal, 1}, {&place, 1}));
  return place;
}

Result<std::vector<RowPlace>> locate_oldest_values(const Table& table,
                                                   std::span<const Ordinal> ordinals) {
  std::vector<RowPlace> places = OG_TRY(locate_rows(table, ordinals));
  if (!table.tail().keeps_values()) return places;
  const SegmentStack& segments = table.segments();
  for (size_t i = 0; i < places.size(); ++i) {
    RowPlace& place = places[i];
    if (place.layer != segments.size() ||
        !keeps_any_value(*table.tail().find(ordinals[i])->bytes)) {
      continue;
    }
    place = {};
    for (size_t layer = segments.size(); layer-- > 0 && !place.exists();) {
      OG_TRY(locate_in_segment(segments[layer], layer, ordinals.subspan(i, 1), {&place, 1}));
    }
    if (place.layer == kKnownDead) place = {};
  }
  return places;
}

}  // namespace omnigraph
