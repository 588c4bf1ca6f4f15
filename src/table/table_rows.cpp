// Table's reads by ordinal.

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

Result<Column> read_ordinals(const Table& table, ColumnId column,
                             std::span<const Ordinal> ordinals) {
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

  const std::string stored_id = OG_TRY(read_segment_id(*this, place)).value_or("");
  ColumnPtr page;
  Row row = OG_TRY(assemble_row(*type_, [&](ColumnId column, Layout) -> Result<Cell> {
    if (column == kIdColumn) return Cell{.is_null = false, .bytes = stored_id};
    return read_segment_cell(*this, column, place, page);
  }));
  if (row.id.empty()) {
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
