#include "admin/rewrite/segment_rewriter.h"

#include <algorithm>

#include "segment/segment.h"
#include "segment/segment_store.h"
#include "segment/segment_writer.h"
#include "table/layer_merge.h"
#include "table/segment_stack.h"
#include "table/table_editor.h"

namespace omnigraph {
namespace {

Result<Table> table_of_segment(const std::shared_ptr<SegmentStore>& store,
                               const SegmentFacts& facts) {
  return table_with(store, facts.type,
                    {.ordinal_limit = facts.ref.last_ordinal + 1, .segments = {facts.ref}});
}

// Whether the cell is of a dead row that stays for its large values, and is none of those.
bool is_beside_kept_values(const SegmentFacts& facts, Ordinal ordinal, ColumnId column) {
  const auto kept = facts.kept_columns.find(ordinal);
  return kept != facts.kept_columns.end() && column != kIdColumn && !kept->second.contains(column);
}

Result<bool> has_unread_values_at(const Table& table, const SegmentFacts& facts,
                                  std::span<const Ordinal> ordinals) {
  std::vector<RowPlace> places;
  for (const Ordinal ordinal : ordinals) {
    places.push_back({0, OG_TRY(table.segments()[0].position_of(ordinal))});
  }
  for (const ColumnId column : row_columns(table.type())) {
    if (column == kSourceColumn || column == kTargetColumn) continue;
    const Column cells = OG_TRY(read_places(table, column, places));
    const ColumnId stored = table.storage_layout().stored_column(column);
    for (size_t row = 0; row < ordinals.size(); ++row) {
      if (cells.is_null(row)) continue;
      if (!facts.kept_columns.contains(ordinals[row]) ||
          is_beside_kept_values(facts, ordinals[row], stored)) {
        return true;
      }
    }
  }
  return false;
}

void erase_cells(RowBatch& batch, const SegmentFacts& facts, const CellEraser& eraser) {
  const auto erase_in = [&](Column& cells, ColumnId column) {
    Column changed(cells.layout);
    std::string scratch;
    for (size_t row = 0; row < cells.size(); ++row) {
      const bool is_target = facts.targets.contains(batch.ordinals[row]);
      const Cell cell =
          is_beside_kept_values(facts, batch.ordinals[row], column)
              ? Cell()
              : eraser.erase(facts.type, column, cell_at(cells, row), is_target, scratch);
      if (cell.is_null) {
        changed.append_null();
      } else if (cells.layout == Layout::kWords) {
        changed.append_word(cell.word);
      } else {
        changed.append_copy(cell.bytes);
      }
    }
    cells = std::move(changed);
  };
  erase_in(batch.notes(kStreamColumn), kStreamColumn);
  erase_in(batch.notes(kMarksColumn), kMarksColumn);
  for (size_t place = 0; place < batch.properties.size(); ++place) {
    erase_in(batch.properties[place], facts.type.properties[place].column);
  }
}

}  // namespace

Result<Table> table_with(const std::shared_ptr<SegmentStore>& store, const EntityType& type,
                         const TableContents& contents) {
  Snapshot snapshot(store);
  if (type.id >= kFirstDeclaredType) {
    auto schema = std::make_shared<Schema>();
    schema->types.push_back(std::make_shared<EntityType>(type));
    TableEditor::set_schema(snapshot, std::move(schema), {});
  }
  if (TableEditor(snapshot, type.id).set_contents(contents)) return snapshot.table(type.id);
  return corrupt(type.table_key(), "a stored state of it is malformed");
}

Result<bool> has_unreadable_values(const std::shared_ptr<SegmentStore>& store,
                                   SegmentFacts& facts) {
  const Table table = OG_TRY(table_of_segment(store, facts));
  facts.dropped_columns.clear();
  for (const SectionId& section : OG_TRY(table.segments()[0].section_ids())) {
    const auto column = static_cast<ColumnId>(section.argument);
    if (section.kind == SectionKind::kColumn && column >= kFirstPropertyColumn &&
        !facts.type.index_of(column)) {
      facts.dropped_columns.push_back(column);
    }
  }
  if (!facts.dropped_columns.empty()) return true;
  for (std::span<const Ordinal> rest = facts.dead; !rest.empty();) {
    const auto some = rest.first(std::min<size_t>(rest.size(), kRowsPerGroup));
    if (OG_TRY(has_unread_values_at(table, facts, some))) return true;
    rest = rest.subspan(some.size());
  }
  return false;
}

Status settle_segment(const std::shared_ptr<SegmentStore>& store, SegmentFacts& facts,
                      const Erasure& erasure, const CellEraser& eraser,
                      const Interrupt& interrupt) {
  facts.is_settled = true;
  facts.successor = facts.ref;
  const bool changes_any_row = eraser.changes_any_row_of(facts.type.id);
  if (!OG_TRY(has_unreadable_values(store, facts)) && facts.targets.empty() && !changes_any_row) {
    return {};
  }
  const auto is_target = [&](Ordinal ordinal) { return facts.targets.contains(ordinal); };
  const auto loses_cells = [&](Ordinal ordinal) {
    return is_target(ordinal) || facts.kept_columns.contains(ordinal);
  };
  const MergeEdits edits{
      .choose =
          [&](std::vector<MergedRow>& rows) {
            if (erasure.removes_rows()) {
              std::erase_if(rows, [&](const MergedRow& row) { return is_target(row.ordinal); });
            }
            for (MergedRow& row : rows) {
              row.is_blank = std::ranges::binary_search(facts.dead, row.ordinal) &&
                             !facts.kept_columns.contains(row.ordinal);
            }
          },
      .change =
          [&](RowBatch& batch) {
            if (changes_any_row || std::ranges::any_of(batch.ordinals, loses_cells)) {
              erase_cells(batch, facts, eraser);
            }
            return Status();
          }};
  // Past the readers' cache, since these pages are about to be retired.
  SegmentStore apart = store->for_one_pass();
  const Table table = TableEditor::reopened(OG_TRY(table_of_segment(store, facts)), apart);
  facts.successor = OG_TRY(write_merged_layers(apart, table, {0, 1}, interrupt, &edits));
  return {};
}

}  // namespace omnigraph
