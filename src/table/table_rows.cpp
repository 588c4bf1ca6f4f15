// Table's reads by ordinal.

#include <algorithm>
#include <optional>
#include <span>

#include "segment/table_layout.h"
#include "table/point_read.h"
#include "table/row_codec.h"
#include "table/row_place.h"
#include "table/segment_stack.h"
#include "table/table.h"

namespace omnigraph {
namespace {

// Makes a Row by asking `cell_of` for each of row_columns() in turn; a cell need last only until
// the next is asked for.
template <typename CellOf>
Result<Row> assemble_row(const EntityType& type, const CellOf& cell_of) {
  Row row;
  row.id = OG_TRY(cell_of(kIdColumn, Layout::kBytes)).bytes;
  row.stream = OG_TRY(cell_of(kStreamColumn, Layout::kBytes)).bytes;
  row.marks = OG_TRY(cell_of(kMarksColumn, Layout::kBytes)).bytes;
  if (type.is_edge()) {
    row.source = static_cast<Ordinal>(OG_TRY(cell_of(kSourceColumn, Layout::kWords)).word);
    row.target = static_cast<Ordinal>(OG_TRY(cell_of(kTargetColumn, Layout::kWords)).word);
  }
  row.values.reserve(type.properties.size());
  for (const Property& property : type.properties) {
    const Layout layout = layout_of(property.type);
    const Cell cell = OG_TRY(cell_of(property.column, layout));
    row.values.push_back(cell.is_null               ? Value()
                         : layout == Layout::kWords ? value_of_word(cell.word, property.type)
                                                    : value_of_bytes(cell.bytes, property.type));
  }
  return row;
}

// Where the first of these rows is, if they lie side by side in one segment, as a scan's mostly do.
std::optional<RowPlace> place_of_run(const Table& table, std::span<const Ordinal> ordinals) {
  const Ordinal first = ordinals.front();
  const Ordinal last = ordinals.back();
  if (last < first || last - first != ordinals.size() - 1) return std::nullopt;
  Ordinal differences = 0;
  for (Ordinal row = 0; row < ordinals.size(); ++row) differences |= ordinals[row] ^ (first + row);
  bool is_run = differences == 0;
  table.tail().rows().visit(first, last, [&](uint64_t, const TailRow&) { return is_run = false; });

  for (auto layer = static_cast<uint32_t>(table.segments().size()); is_run && layer-- > 0;) {
    const Segment& segment = table.segments()[layer];
    const SegmentRef& ref = segment.ref();
    if (last < ref.first_ordinal || first > ref.last_ordinal) continue;
    const bool has_all = first >= ref.first_ordinal && last <= ref.last_ordinal &&
                         segment.is_dense() && ref.deleted_count == 0;
    if (!has_all) break;
    return RowPlace{layer, first - ref.first_ordinal};
  }
  return std::nullopt;
}

// Copies the cells a page at a time. None unless the rows are a run in pages of small cells, since
// the result keeps its pages.
Result<std::optional<Column>> read_run(const Table& table, ColumnId column,
                                       std::span<const Ordinal> ordinals) {
  // On a remote store, read_places() asks for all the pages at once.
  if (ordinals.size() < kRowsPerGroup || table.segments().is_remote()) return std::nullopt;
  const std::optional<RowPlace> start = place_of_run(table, ordinals);
  if (!start) return std::nullopt;
  Column cells(table.layout(column));
  const Section* section = OG_TRY(table.segments()[start->layer].column(
      table.storage_layout().stored_column(column), cells.layout));
  if (section == nullptr || !section->is_uniform()) return std::nullopt;

  cells.layout == Layout::kWords ? cells.words.reserve(ordinals.size())
                                 : cells.bytes.reserve(ordinals.size());
  while (cells.size() < ordinals.size()) {
    const auto position = static_cast<uint32_t>(start->position + cells.size());
    const size_t index = OG_TRY(section->page_of_position(position));
    const ColumnPtr page = OG_TRY(section->column_page(index));
    const size_t skipped = position % kRowsPerGroup;
    OG_ASSERT(skipped < page->size());
    const size_t count = std::min(page->size() - skipped, ordinals.size() - cells.size());
    cells.append_range(*page, skipped, count);
  }
  if (std::ranges::find(cells.nulls, 1) == cells.nulls.end()) cells.nulls.clear();
  return cells;
}

Result<Column> read_ordinals(const Table& table, ColumnId column,
                             std::span<const Ordinal> ordinals) {
  if (std::optional<Column> run = OG_TRY(read_run(table, column, ordinals))) return *std::move(run);
  if (ordinals.size() != 1) return read_places(table, column, OG_TRY(locate_rows(table, ordinals)));
  const RowPlace place = OG_TRY(locate_row(table, ordinals[0]));
  if (place.layer >= table.segments().size()) return read_places(table, column, {&place, 1});
  ColumnPtr page;
  const Cell cell = OG_TRY(read_segment_cell(table, column, place, page));
  Column one(table.layout(column));
  if (cell.is_null) {
    one.append_null();
  } else {
    one.layout == Layout::kWords ? one.append_word(cell.word) : one.append_copy(cell.bytes);
  }
  return one;
}

// The place of the property whose text is each row's id, if there is one.
std::optional<size_t> text_key_of(const EntityType& type) {
  if (type.is_edge() || type.key.size() != 1) return std::nullopt;
  const size_t place = *type.index_of(type.key.front());
  return type.properties[place].type.is(Scalar::kString) ? std::optional(place) : std::nullopt;
}

Failure missing_row(const Table& table, Ordinal ordinal) {
  return corrupt(table.type().table_key(),
                 fmt::format("row {} is referred to but does not exist", ordinal));
}

}  // namespace

Layout Table::layout(ColumnId column) const { return layout_of(*type_, column); }

Result<bool> Table::contains(Ordinal ordinal) const {
  return OG_TRY(locate_row(*this, ordinal)).exists();
}

Result<std::string> Table::id_of(Ordinal ordinal) const {
  const Column ids = OG_TRY(gather(kIdColumn, {&ordinal, 1}));
  if (ids.is_null(0)) return missing_row(*this, ordinal);
  return std::string(ids.bytes[0]);
}

Result<Column> Table::gather(ColumnId column, std::span<const Ordinal> ordinals) const {
  Result<Column> cells = read_ordinals(*this, column, ordinals);
  if (cells && column == kIdColumn) spell_generated_ids(*this, ordinals, *cells);
  return cells;
}

Result<Row> Table::row(Ordinal ordinal) const {
  if (const TailRow* stored = tail_.find(ordinal); stored != nullptr && stored->is_live()) {
    Column kept;
    return assemble_row(*type_, [&](ColumnId column, Layout) -> Result<Cell> {
      const Cell cell = find_cell(*stored->bytes, layout_->stored_column(column));
      if (!is_kept_value(*stored->bytes, column, cell)) return cell;
      kept = OG_TRY(gather(column, {&ordinal, 1}));
      return cell_at(kept, 0);
    });
  }
  const RowPlace place = OG_TRY(locate_row(*this, ordinal));
  if (!place.exists()) return missing_row(*this, ordinal);
  if (segments_->is_remote()) OG_TRY(prefetch_places(*this, row_columns(*type_), {&place, 1}));

  // The key's page is read in any case, and that of the ids would only repeat it.
  const std::optional<size_t> key = text_key_of(*type_);
  const std::string stored_id = key ? "" : OG_TRY(read_segment_id(*this, place)).value_or("");
  ColumnPtr page;
  Row row = OG_TRY(assemble_row(*type_, [&](ColumnId column, Layout) -> Result<Cell> {
    if (column == kIdColumn) return Cell{.is_null = false, .bytes = stored_id};
    return read_segment_cell(*this, column, place, page);
  }));
  if (key && !row.values[*key].is_null()) {
    row.id = row.values[*key].as_string();
  } else if (row.id.empty()) {
    if (const std::optional<Ulid> id = segments_->generated_id(ordinal)) row.id = id->text();
  }
  return row;
}

Result<std::vector<Row>> Table::rows(std::span<const Ordinal> ordinals) const {
  std::vector<Row> rows;
  rows.reserve(ordinals.size());
  if (ordinals.size() == 1) {
    rows.push_back(OG_TRY(row(ordinals[0])));
    return rows;
  }
  const std::vector<RowPlace> places = OG_TRY(locate_rows(*this, ordinals));
  const std::vector<ColumnId> column_ids = row_columns(*type_);
  OG_TRY(prefetch_places(*this, column_ids, places));
  std::vector<Column> columns;
  for (const ColumnId column : column_ids) {
    columns.push_back(OG_TRY(read_places(*this, column, places)));
  }
  spell_generated_ids(*this, ordinals, columns[0]);

  for (size_t i = 0; i < ordinals.size(); ++i) {
    if (!places[i].exists()) return missing_row(*this, ordinals[i]);
    size_t next = 0;
    rows.push_back(OG_TRY(assemble_row(
        *type_, [&](ColumnId, Layout) -> Result<Cell> { return cell_at(columns[next++], i); })));
  }
  return rows;
}

}  // namespace omnigraph
