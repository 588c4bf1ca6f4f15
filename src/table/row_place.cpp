// Reading the cells at given places. locate_rows.cpp finds the places.

#include "table/row_place.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/hash_map.h"
#include "segment/cursors.h"
#include "segment/page_fetch.h"
#include "segment/table_layout.h"
#include "table/point_read.h"
#include "table/row_codec.h"
#include "table/segment_stack.h"

namespace omnigraph {
namespace {

// With less of the cache than this for each row, a column of text is large beside it.
constexpr uint64_t kAmpleCacheBytesPerRow = 256;
constexpr size_t kFewScatteredRows = 32;

struct PageSpan {
  size_t page = 0;
  uint32_t first = 0;
  uint32_t count = 0;  // may reach past the section's end
};

// A uniform section is answered without its directory, which would be a miss of the processor's
// cache for each cell.
Result<PageSpan> page_holding(const Section& section, uint32_t position) {
  const size_t page = OG_TRY(section.page_of_position(position));
  if (section.is_uniform()) {
    return PageSpan{page, static_cast<uint32_t>(page * kRowsPerGroup), kRowsPerGroup};
  }
  const Extent& extent = *OG_TRY(section.extent(page));
  return PageSpan{page, extent.first, extent.count};
}

// Reads scattered cells of one column into `out`, taking each page from the cache only once.
class PlaceReader {
 public:
  enum class Pages : uint8_t { kKept, kPassing };

  PlaceReader(const Table& table, ColumnId column, size_t rows, Pages pages, Reuse reuse,
              Column& out)
      : table_(table),
        column_(table.storage_layout().stored_column(column)),
        rows_(rows),
        pages_(pages),
        reuse_(reuse),
        out_(out) {}

  template <Layout kLayout>
  Status read(std::span<const RowPlace> places) {
    const bool is_few = places.size() > 1 && places.size() <= kFewScatteredRows;
    OG_TRY(is_few ? read_few<kLayout>(places) : read_in_turn<kLayout>(places));
    return kept_rows_.empty() ? Status() : read_kept_values();
  }

 private:
  // Taking a page from the cache waits for every load before it. So the pages are found first, and
  // the processor then waits for all the cells at once.
  template <Layout kLayout>
  Status read_few(std::span<const RowPlace> places) {
    struct Spot {
      const Column* page = nullptr;
      uint32_t offset = 0;
      bool is_passing = false;
      ColumnPtr hold;  // only the first spot in a page has it
    };
    std::array<Spot, kFewScatteredRows> spots;
    for (size_t row = 0; row < places.size(); ++row) {
      const RowPlace place = places[row];
      if (place.layer >= table_.segments().size()) {
        read_outside_segments(place, row);
        continue;
      }
      if (!window_.holds(place)) OG_TRY(seek(place));
      Spot& spot = spots[row];
      spot.page = window_.page;
      spot.offset = place.position - window_.first;
      spot.is_passing = window_.is_passing;
      if (spot.is_passing) spot.hold = std::move(layers_[place.layer].passing_page);
      __builtin_prefetch(spot.page);
      if (window_.page == nullptr) set_null(row);
    }
    for (size_t row = 0; row < places.size(); ++row) {
      const Spot& spot = spots[row];
      if (spot.page == nullptr) continue;
      if (spot.page->is_null(spot.offset)) {
        set_null(row);
      } else if constexpr (kLayout == Layout::kWords) {
        out_.words[row] = spot.page->words[spot.offset];
      } else {
        out_.bytes[row] = spot.page->bytes[spot.offset];
        __builtin_prefetch(out_.bytes[row].data());
      }
    }
    for (size_t row = 0; kLayout == Layout::kBytes && row < places.size(); ++row) {
      if (spots[row].is_passing) out_.bytes[row] = out_.store(out_.bytes[row]);
    }
    return {};
  }

  template <Layout kLayout>
  Status read_in_turn(std::span<const RowPlace> places) {
    for (size_t row = 0; row < places.size(); ++row) {
      const RowPlace place = places[row];
      if (!window_.holds(place)) {
        if (place.layer >= table_.segments().size()) {
          read_outside_segments(place, row);
          continue;
        }
        OG_TRY(seek(place));
      }
      if (window_.is_plain) {
        row += copy_run<kLayout>(places.subspan(row), row) - 1;
        continue;
      }
      const size_t offset = place.position - window_.first;
      if (window_.page == nullptr || window_.page->is_null(offset)) {
        set_null(row);
      } else if constexpr (kLayout == Layout::kWords) {
        out_.words[row] = window_.page->words[offset];
      } else {
        const std::string_view cell = window_.page->bytes[offset];
        out_.bytes[row] = window_.is_passing ? out_.store(cell) : cell;
      }
    }
    return {};
  }

  struct Window {
    uint32_t layer = RowPlace::kNowhere;
    uint32_t first = 0;
    uint32_t count = 0;
    const Column* page = nullptr;
    bool is_plain = false;    // a whole section without nulls
    bool is_passing = false;  // so its cells must be copied

    bool holds(RowPlace place) const {
      return place.layer == layer && place.position - first < count;
    }
  };
  struct Layer {
    bool is_open = false;
    const Section* section = nullptr;
    const Column* whole = nullptr;
    std::vector<const Column*> pages;
    // The last one, since rows in order of ordinal go back and forth between layers.
    ColumnPtr passing_page;
    Window passing;
  };

  // Copies the cells up to the first of another layer, and returns how many. The loop is kept short
  // so that the processor waits for many cache misses at once.
  template <Layout kLayout>
  size_t copy_run(std::span<const RowPlace> places, size_t first_row) {
    const auto copy = [places, layer = window_.layer](const auto* from, auto* to) {
      size_t i = 0;
      for (; i < places.size() && places[i].layer == layer; ++i) to[i] = from[places[i].position];
      return i;
    };
    return kLayout == Layout::kWords ? copy(window_.page->words.data(), &out_.words[first_row])
                                     : copy(window_.page->bytes.data(), &out_.bytes[first_row]);
  }

  void set_null(size_t row) {
    out_.nulls.resize(rows_);
    out_.nulls[row] = 1;
  }

  void read_outside_segments(RowPlace place, size_t row) {
    const TailRow* stored = place.exists() ? table_.tail().find(place.position) : nullptr;
    const Cell cell = stored != nullptr ? find_cell(*stored->bytes, column_) : Cell{};
    if (cell.is_null) {
      set_null(row);
    } else if (out_.layout == Layout::kWords) {
      out_.words[row] = cell.word;
    } else if (is_kept_value(*stored->bytes, column_, cell)) {
      kept_rows_.push_back(row);
      kept_ordinals_.push_back(place.position);
    } else {
      out_.bytes[row] = out_.store(cell.bytes);
    }
  }

  // Together, so that a remote store is asked once and not for each row.
  Status read_kept_values() {
    const auto places = OG_TRY(locate_oldest_values(table_, kept_ordinals_));
    ColumnPtr kept =
        std::make_shared<const Column>(OG_TRY(read_places(table_, column_, places, reuse_)));
    for (size_t index = 0; index < kept_rows_.size(); ++index) {
      if (kept->is_null(index)) set_null(kept_rows_[index]);
      out_.bytes[kept_rows_[index]] = kept->bytes[index];
    }
    out_.keep(std::move(kept));
    return {};
  }

  Status choose_pages(Layer& layer) {
    // Pages of large cells are not kept: a few cells would hold on to all of their memory. Those of
    // ids may only be small.
    const bool is_uniform = layer.section->is_uniform();
    const bool may_keep = is_uniform || (column_ == kIdColumn && reuse_ == Reuse::kLikely);
    if (pages_ == Pages::kPassing || !may_keep || rows_ < 16) return {};
    if (ColumnPtr whole = OG_TRY(layer.section->whole_column(rows_))) {
      layer.whole = whole.get();
      (out_.layout == Layout::kBytes ? out_ : held_).keep(std::move(whole));
    } else if (is_uniform && rows_ > kFewScatteredRows &&
               layer.section->page_count() <= rows_ * 32) {
      layer.pages.resize(layer.section->page_count());
    }
    return {};
  }

  Status seek(RowPlace place) {
    layers_.resize(table_.segments().size());
    Layer& layer = layers_[place.layer];
    if (!std::exchange(layer.is_open, true)) {
      layer.section = OG_TRY(table_.segments()[place.layer].column(column_, out_.layout));
      if (layer.section != nullptr) OG_TRY(choose_pages(layer));
    }
    if (layer.section == nullptr) {
      window_ = {place.layer, 0, kNoPosition, nullptr};
    } else if (layer.whole != nullptr) {
      window_ = {place.layer, 0, kNoPosition, layer.whole, layer.whole->nulls.empty()};
    } else if (const size_t index = place.position / kRowsPerGroup; index < layer.pages.size()) {
      if (layer.pages[index] == nullptr) {
        ColumnPtr page = OG_TRY(layer.section->column_page(index));
        layer.pages[index] = page.get();
        (out_.layout == Layout::kBytes ? out_ : held_).keep(std::move(page));
      }
      window_ = {place.layer, static_cast<uint32_t>(index * kRowsPerGroup), kRowsPerGroup,
                 layer.pages[index]};
    } else {
      if (place.position - layer.passing.first >= layer.passing.count)
        OG_TRY(pass_to(place, layer));
      window_ = layer.passing;
    }
    return {};
  }

  Status pass_to(RowPlace place, Layer& layer) const {
    const PageSpan span = OG_TRY(page_holding(*layer.section, place.position));
    layer.passing_page = OG_TRY(layer.section->column_page(span.page, reuse_));
    layer.passing = {.layer = place.layer,
                     .first = span.first,
                     .count = span.count,
                     .page = layer.passing_page.get(),
                     .is_passing = true};
    return {};
  }

  const Table& table_;
  ColumnId column_;
  size_t rows_;
  Pages pages_;
  Reuse reuse_;
  Column& out_;
  Window window_;
  std::vector<Layer> layers_;
  // The rows of the tail that have left their value of this column in a segment.
  std::vector<size_t> kept_rows_;
  std::vector<Ordinal> kept_ordinals_;
  Column held_;  // only keeps pages of words alive
};

// Whether keeping the pages of these cells could hold much of a large column outside the cache.
bool would_keep_too_much(const Table& table, std::span<const RowPlace> places) {
  const SegmentStack& segments = table.segments();
  if (places.size() <= kRowsPerGroup || segments.size() == 0 ||
      table.row_count() * kAmpleCacheBytesPerRow <= segments[0].cache().capacity_bytes()) {
    return false;
  }
  std::vector<uint32_t> last_positions(segments.size());
  return std::ranges::any_of(places, [&](RowPlace place) {
    return place.layer < segments.size() &&
           std::exchange(last_positions[place.layer], place.position) > place.position;
  });
}

// Copies the cells out of one page after another.
Result<Column> read_bytes_in_page_order(const Table& table, ColumnId column,
                                        std::span<const RowPlace> places, Reuse reuse) {
  std::vector<std::pair<uint64_t, uint32_t>> order;
  order.reserve(places.size());
  for (const RowPlace place : places) {
    order.emplace_back(uint64_t{place.layer} << 32 | place.position, order.size());
  }
  std::ranges::sort(order);
  std::vector<RowPlace> ordered;
  ordered.reserve(places.size());
  for (const auto& [key, row] : order) ordered.push_back(places[row]);

  Column out(Layout::kBytes);
  out.bytes.resize(places.size());
  OG_TRY(PlaceReader(table, column, places.size(), PlaceReader::Pages::kPassing, reuse, out)
             .read<Layout::kBytes>(ordered));
  const auto cells = out.bytes;
  const auto nulls = out.nulls;
  for (size_t i = 0; i < order.size(); ++i) {
    out.bytes[order[i].second] = cells[i];
    if (!nulls.empty()) out.nulls[order[i].second] = nulls[i];
  }
  return out;
}

}  // namespace

Result<Cell> read_segment_cell(const Table& table, ColumnId column, RowPlace place,
                               ColumnPtr& page) {
  const Section* section = OG_TRY(table.segments()[place.layer].column(
      table.storage_layout().stored_column(column), table.layout(column)));
  if (section == nullptr) return Cell{};
  const PageSpan span = OG_TRY(page_holding(*section, place.position));
  page = OG_TRY(section->column_page(span.page));
  return cell_at(*page, place.position - span.first);
}

// A key of one integer spells the id, and a page of numbers is far cheaper to decode and to keep
// than one of texts.
Result<std::optional<std::string>> read_segment_id(const Table& table, RowPlace place) {
  const EntityType& type = table.type();
  ColumnPtr page;
  if (!type.is_edge() && type.key.size() == 1) {
    const Property& key = type.properties[*type.index_of(type.key.front())];
    const Cell cell =
        key.type.is_integer() ? OG_TRY(read_segment_cell(table, key.column, place, page)) : Cell{};
    if (!cell.is_null) {
      return key.type.is(Scalar::kU64) ? std::to_string(static_cast<uint64_t>(cell.word))
                                       : std::to_string(cell.word);
    }
  }
  const Cell id = OG_TRY(read_segment_cell(table, kIdColumn, place, page));
  return id.is_null ? std::nullopt : std::optional(std::string(id.bytes));
}

Result<Column> read_places(const Table& table, ColumnId column, std::span<const RowPlace> places,
                           Reuse reuse) {
  if (places.size() > 1) OG_TRY(prefetch_places(table, {&column, 1}, places));
  Column out(table.layout(column));
  if (out.layout == Layout::kBytes && would_keep_too_much(table, places)) {
    return read_bytes_in_page_order(table, column, places, reuse);
  }
  PlaceReader reader(table, column, places.size(), PlaceReader::Pages::kKept, reuse, out);
  if (out.layout == Layout::kWords) {
    out.words.resize(places.size());
    OG_TRY(reader.read<Layout::kWords>(places));
  } else {
    out.bytes.resize(places.size());
    OG_TRY(reader.read<Layout::kBytes>(places));
  }
  return out;
}

void spell_generated_ids(const Table& table, std::span<const Ordinal> ordinals, Column& ids) {
  for (size_t row = 0; row < ids.nulls.size(); ++row) {
    if (ids.nulls[row] == 0) continue;
    if (const std::optional<Ulid> id = table.segments().generated_id(ordinals[row])) {
      ids.bytes[row] = ids.store(id->text());
      ids.nulls[row] = 0;
    }
  }
  if (std::ranges::count(ids.nulls, 1) == 0) ids.nulls.clear();
}

Status prefetch_places(const Table& table, std::span<const ColumnId> columns,
                       std::span<const RowPlace> places, uint32_t largest_page_bytes) {
  const SegmentStack& segments = table.segments();
  if (!segments.is_remote()) return {};
  std::vector<std::vector<uint32_t>> positions(segments.size());
  for (const RowPlace place : places) {
    if (place.layer < segments.size()) positions[place.layer].push_back(place.position);
  }
  PageFetch fetch;
  for (size_t layer = 0; layer < segments.size(); ++layer) {
    if (positions[layer].empty()) continue;
    for (const ColumnId column : columns) {
      const ColumnId stored = table.storage_layout().stored_column(column);
      const Section* section = OG_TRY(segments[layer].column(stored, table.layout(column)));
      if (section == nullptr) continue;
      HashSet<size_t> asked;
      for (const uint32_t position : positions[layer]) {
        const size_t page = OG_TRY(section->page_of_position(position));
        if (asked.insert(page).second &&
            OG_TRY(section->extent(page))->size <= largest_page_bytes) {
          OG_TRY(fetch.want(*section, page));
        }
      }
    }
  }
  return fetch.run();
}

std::vector<ColumnId> row_columns(const EntityType& type) {
  std::vector<ColumnId> columns = {kIdColumn, kStreamColumn, kMarksColumn};
  if (type.is_edge()) columns.insert(columns.end(), {kSourceColumn, kTargetColumn});
  for (const Property& property : type.properties) columns.push_back(property.column);
  return columns;
}

}  // namespace omnigraph
