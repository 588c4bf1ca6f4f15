// Table's reads by key. An index gives candidates by hash, in any layer and of any age, and the
// rows as they are now decide.

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/limits.h"
#include "segment/cursors.h"
#include "segment/table_layout.h"
#include "table/point_read.h"
#include "table/row_codec.h"
#include "table/row_place.h"
#include "table/segment_stack.h"
#include "table/table.h"

namespace omnigraph {
namespace {

// Whoever looks a few rows up is about to read them, and on a remote store their small pages cost
// less now than another round trip would later.
constexpr size_t kRowsWorthPrefetching = 8;
constexpr uint32_t kPageBytesWorthPrefetching = 96 * kKiB;

struct HashedKey {
  uint32_t hash;
  uint32_t key;  // its place among those sought
  auto operator<=>(const HashedKey&) const = default;
};

struct Candidates {
  std::vector<Ordinal> ordinals;
  std::vector<uint32_t> keys;  // which key each is a candidate for

  // Attributes the ordinals added since the last call.
  void close(uint32_t key) { keys.resize(ordinals.size(), key); }
};

// Stands in for an index that was declared after the segment was written.
Status scan_for_candidates(const Segment& segment, const IndexDefinition& index,
                           std::span<const HashedKey> sought, Candidates& candidates) {
  std::vector<CellCursor> cursors;
  for (const IndexDefinition::Member& member : index.members) {
    cursors.emplace_back(OG_TRY(segment.column(member.column, member.layout)));
  }
  std::vector<Cell> cells(cursors.size());
  std::string scratch;
  for (uint32_t position = 0; position < segment.ref().row_count; ++position) {
    for (size_t i = 0; i < cells.size(); ++i) cells[i] = OG_TRY(cursors[i].at(position));
    const auto key = index.key([&](size_t i) { return cells[i]; }, scratch);
    if (!key) continue;
    for (const HashedKey& match :
         std::ranges::equal_range(sought, index.hash(*key), {}, &HashedKey::hash)) {
      candidates.ordinals.push_back(OG_TRY(segment.ordinal_at(position)));
      candidates.close(match.key);
    }
  }
  return {};
}

Status prefetch_index(const SegmentStack& segments, const IndexDefinition& index,
                      std::span<const HashedKey> sought) {
  if (!segments.is_remote()) return {};
  OG_TRY(segments.open_all());
  PageFetch fetch;
  for (const SegmentPtr& segment : segments.all()) {
    const PostingsCursor cursor(OG_TRY(segment->postings(SectionKind::kIndex, index.id)));
    for (const HashedKey& key : sought) OG_TRY(cursor.want(key.hash, fetch));
  }
  return fetch.run();
}

void add_tail_candidates(const Table& table, const IndexDefinition& index,
                         std::span<const HashedKey> sought, Candidates& candidates) {
  const bool is_indexed = table.storage_layout().has_index(index.id);
  for (const HashedKey& key : sought) {
    if (is_indexed) {
      table.tail().find_candidates(key.hash, candidates.ordinals);
    } else {
      table.tail().rows().visit(0, kNoOrdinal, [&](uint64_t ordinal, const TailRow&) {
        candidates.ordinals.push_back(static_cast<Ordinal>(ordinal));
        return true;
      });
    }
    candidates.close(key.key);
  }
}

// `sought` ascends.
Status add_segment_candidates(const Segment& segment, const IndexDefinition& index,
                              std::span<const HashedKey> sought, Reuse reuse,
                              Candidates& candidates) {
  const Section* section = OG_TRY(segment.postings(SectionKind::kIndex, index.id));
  if (section == nullptr) return scan_for_candidates(segment, index, sought, candidates);
  const HashFilter* filter = section->filter();
  PostingsCursor cursor(section, reuse);
  size_t misses = 0;
  for (const HashedKey& key : sought) {
    if (filter != nullptr && !filter->may_contain(key.hash)) continue;
    const std::span<const Ordinal> found = OG_TRY(cursor.find(key.hash));
    misses += found.empty() ? 1 : 0;
    candidates.ordinals.insert(candidates.ordinals.end(), found.begin(), found.end());
    candidates.close(key.key);
  }
  return section->note_misses(misses);
}

// `sought` ascends.
Status add_candidates(const Table& table, const IndexDefinition& index,
                      std::span<const HashedKey> sought, Candidates& candidates) {
  add_tail_candidates(table, index, sought, candidates);
  OG_TRY(prefetch_index(table.segments(), index, sought));
  for (const SegmentPtr& segment : table.segments().all()) {
    OG_TRY(add_segment_candidates(*segment, index, sought, Reuse::kLikely, candidates));
  }
  return {};
}

// Takes each id's candidates from the newest layer that has any, which is nearly always enough.
// Returns the ids for which it left older layers unread.
Result<std::vector<HashedKey>> add_newest_candidates(const Table& table,
                                                     std::vector<HashedKey> sought, Reuse reuse,
                                                     Candidates& candidates) {
  const IndexDefinition& index = table.storage_layout().id_index();
  std::vector<HashedKey> cut_short;
  size_t next = candidates.keys.size();
  add_tail_candidates(table, index, sought, candidates);
  for (const SegmentPtr& segment : table.segments().all() | std::views::reverse) {
    // A layer adds its candidates in the order of `sought`.
    size_t kept = 0;
    for (const HashedKey key : sought) {
      const size_t first = next;
      while (next < candidates.keys.size() && candidates.keys[next] == key.key) ++next;
      if (next == first) {
        sought[kept++] = key;
      } else {
        cut_short.push_back(key);
      }
    }
    sought.resize(kept);
    if (sought.empty()) break;
    OG_TRY(add_segment_candidates(*segment, index, sought, reuse, candidates));
  }
  return cut_short;
}

Result<std::vector<RowPlace>> locate_candidates(const Table& table,
                                                std::span<const Ordinal> ordinals) {
  std::vector<RowPlace> places = OG_TRY(locate_rows(table, ordinals));
  if (table.segments().is_remote() && places.size() <= kRowsWorthPrefetching) {
    OG_TRY(prefetch_places(table, row_columns(table.type()), places, kPageBytesWorthPrefetching));
  }
  return places;
}

// Sets `found` for each of `ids` that one of its candidates has.
Status confirm_ids(const Table& table, std::span<const std::string_view> ids,
                   const Candidates& candidates, Reuse reuse, std::span<Ordinal> found) {
  if (candidates.ordinals.empty()) return {};
  const std::vector<RowPlace> places = OG_TRY(locate_candidates(table, candidates.ordinals));
  Column actual = OG_TRY(read_places(table, kIdColumn, places, reuse));
  spell_generated_ids(table, candidates.ordinals, actual);
  for (size_t i = 0; i < places.size(); ++i) {
    const uint32_t key = candidates.keys[i];
    if (places[i].exists() && actual.bytes[i] == ids[key]) found[key] = candidates.ordinals[i];
  }
  return {};
}

// As find_many(), for one id that no live row of the tail has.
Result<Ordinal> find_in_segments(const Table& table, std::string_view id) {
  if (table.segments().is_remote() || table.segments().generated_ordinal(id)) {
    return OG_TRY(table.find_many({&id, 1}))[0];
  }
  const IndexDefinition& index = table.storage_layout().id_index();
  const uint32_t hash = index.hash(id);
  for (const SegmentPtr& segment : table.segments().all() | std::views::reverse) {
    const Section* section = OG_TRY(segment->postings(SectionKind::kIndex, index.id));
    if (section == nullptr) return OG_TRY(table.find_many({&id, 1}))[0];
    if (section->filter() != nullptr && !section->filter()->may_contain(hash)) continue;
    PostingsCursor cursor(section);
    const std::span<const Ordinal> candidates = OG_TRY(cursor.find(hash));
    for (const Ordinal ordinal : candidates) {
      const RowPlace place = OG_TRY(locate_row(table, ordinal));
      if (place.layer >= table.segments().size()) continue;
      if (OG_TRY(read_segment_id(table, place)) == id) return ordinal;
    }
    if (candidates.empty()) OG_TRY(section->note_misses(1));
  }
  return kNoOrdinal;
}

std::string key_of_values(const IndexDefinition& index, std::span<const Value> values) {
  OG_ASSERT(values.size() == index.members.size());
  std::string cell_scratch;
  std::string key_scratch;
  const auto cell_of = [&](size_t i) -> Cell {
    if (index.members[i].layout == Layout::kWords) return {false, word_of(values[i]), {}};
    return {false, 0, bytes_of(values[i], cell_scratch)};
  };
  return std::string(*index.key(cell_of, key_scratch));
}

}  // namespace

Result<std::optional<Ordinal>> Table::find(std::string_view id) const {
  if (!tail_.empty()) {
    std::vector<Ordinal> recent;
    tail_.find_candidates(layout_->id_index().hash(id), recent);
    for (const Ordinal ordinal : recent) {
      const TailRow& row = *tail_.find(ordinal);
      if (row.is_live() && find_cell(*row.bytes, kIdColumn).bytes == id) return ordinal;
    }
  }
  if (segments_->size() == 0 || row_count_ == 0) return std::nullopt;
  const Ordinal found = OG_TRY(find_in_segments(*this, id));
  return found == kNoOrdinal ? std::nullopt : std::optional(found);
}

Result<std::vector<Ordinal>> Table::find_many(std::span<const std::string_view> ids,
                                              Reuse reuse) const {
  std::vector<Ordinal> found(ids.size(), kNoOrdinal);
  if (row_count_ == 0) return found;

  const IndexDefinition& index = layout_->id_index();
  std::vector<HashedKey> sought(ids.size());
  Candidates candidates;
  for (uint32_t i = 0; i < ids.size(); ++i) {
    sought[i] = {index.hash(ids[i]), i};
    if (const std::optional<Ordinal> ordinal = segments_->generated_ordinal(ids[i])) {
      candidates.ordinals.push_back(*ordinal);
      candidates.close(i);
    }
  }
  std::ranges::sort(sought);
  // On a remote store, a second pass would cost round trips.
  if (!segments_->is_remote()) {
    sought = OG_TRY(add_newest_candidates(*this, std::move(sought), reuse, candidates));
    OG_TRY(confirm_ids(*this, ids, std::exchange(candidates, {}), reuse, found));
    std::erase_if(sought, [&](HashedKey key) { return found[key.key] != kNoOrdinal; });
    if (sought.empty()) return found;
    std::ranges::sort(sought);
  }
  OG_TRY(add_candidates(*this, index, sought, candidates));
  OG_TRY(confirm_ids(*this, ids, candidates, reuse, found));
  return found;
}

Result<std::vector<Ordinal>> Table::find_equal(const Members& members,
                                               std::span<const Value> values) const {
  const IndexDefinition index = layout_->define_index(*type_, members);
  const std::string key = key_of_values(index, values);
  const HashedKey sought{index.hash(key), 0};
  Candidates candidates;
  OG_TRY(add_candidates(*this, index, {&sought, 1}, candidates));
  std::vector<Ordinal>& ordinals = candidates.ordinals;
  if (!std::ranges::is_sorted(ordinals)) std::ranges::sort(ordinals);
  ordinals.erase(std::ranges::unique(ordinals).begin(), ordinals.end());

  constexpr size_t kCheckedAtOnce = 16 * kRowsPerGroup;
  std::vector<Ordinal> found;
  std::string scratch;
  for (size_t first = 0; first < ordinals.size(); first += kCheckedAtOnce) {
    const auto some =
        std::span(ordinals).subspan(first, std::min(kCheckedAtOnce, ordinals.size() - first));
    const std::vector<RowPlace> places = OG_TRY(locate_candidates(*this, some));
    std::vector<Column> columns;
    for (const ColumnId column : members) {
      columns.push_back(OG_TRY(read_places(*this, column, places)));
    }
    for (size_t row = 0; row < some.size(); ++row) {
      const auto cell_of = [&](size_t member) { return cell_at(columns[member], row); };
      if (index.key(cell_of, scratch) == key) found.push_back(some[row]);
    }
  }
  return found;
}

Result<uint64_t> Table::estimate_equal(const Members& members,
                                       std::span<const Value> values) const {
  const IndexDefinition index = layout_->define_index(*type_, members);
  const HashedKey sought{index.hash(key_of_values(index, values)), 0};
  std::vector<Ordinal> recent;
  tail_.find_candidates(sought.hash, recent);
  uint64_t estimate = recent.size();
  OG_TRY(segments_->open_all());
  for (const SegmentPtr& segment : segments_->all()) {
    const Section* section = OG_TRY(segment->postings(SectionKind::kIndex, index.id));
    if (section == nullptr) {
      estimate += segment->ref().row_count;
    } else {
      // A round trip for each segment would cost more than the estimate could save.
      estimate += OG_TRY(PostingsCursor(section).count(sought.hash, !segment->is_remote()));
    }
  }
  return std::min(estimate, row_count_);
}

}  // namespace omnigraph
