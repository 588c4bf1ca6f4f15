// Applies and summarises the changes that SnapshotEditor records.

#include <algorithm>
#include <iterator>
#include <utility>

#include "table/change_list.h"
#include "table/row_codec.h"
#include "table/snapshot_editor.h"
#include "table/table_editor.h"

namespace omnigraph {
namespace {

bool replay_row(TableEditor& editor, const Change& change) {
  const Table& table = editor.table();
  const Ordinal ordinal = change.ordinal;
  const TailRow* recent = table.tail().find(ordinal);
  const bool fits = change.kind == ChangeKind::kAddRow
                        ? ordinal >= table.ordinal_limit()
                        : ordinal < table.ordinal_limit() && table.row_count() > 0 &&
                              (recent == nullptr || recent->is_live());
  if (!fits || !is_well_formed_row(change.bytes, table.type().is_edge())) return false;
  editor.record(ordinal, static_cast<RowState>(change.kind), change.bytes);
  return true;
}

// False if the change does not fit the table.
bool replay_table_change(TableEditor& editor, const Change& change, CommitLabel label) {
  switch (change.kind) {
    case ChangeKind::kAddRow:
    case ChangeKind::kReplaceRow:
    case ChangeKind::kEraseRow: editor.mark_written(label); return replay_row(editor, change);
    case ChangeKind::kClear:
      editor.mark_written(label);
      editor.clear();
      return true;
    case ChangeKind::kReserve: editor.raise_limit(change.ordinal); return true;
    case ChangeKind::kAddSegment: {
      const std::vector<IdRange>& ids = change.contents.id_ranges;
      editor.add_segment(change.contents.segments.front(),
                         ids.empty() ? std::nullopt : std::optional(ids.front()));
      editor.mark_written(label);
      return true;
    }
    case ChangeKind::kAdopt:
      if (change.rows_changed) editor.set_version(label.version);
      editor.set_last_commit(change.last_commit);
      [[fallthrough]];
    case ChangeKind::kRestack: return editor.set_contents(change.contents);
    case ChangeKind::kTouch: editor.set_version(label.version); return true;
    case ChangeKind::kRedacted: editor.mark_written(label); return true;
    default: return false;
  }
}

}  // namespace

Status apply_changes(Snapshot& snapshot, std::string_view changes, CommitLabel label,
                     std::string_view object) {
  std::vector<TypeId> adopted;
  ChangeReader reader(changes);
  for (Change change; reader.next(change);) {
    if (change.kind == ChangeKind::kSetSchema) {
      Result<SchemaPtr> schema = decode_schema(change.bytes);
      if (!schema) return corrupt(object, "a schema is malformed");
      TableEditor::set_schema(snapshot, *std::move(schema), label);
      continue;
    }
    if (TableEditor::find(snapshot, change.table) == nullptr) {
      return corrupt(object, "it writes to a table that was dropped or never existed");
    }
    TableEditor editor(snapshot, change.table);
    if (change.kind == ChangeKind::kAdopt) {
      if (std::ranges::count(adopted, change.table) > 0) {
        return corrupt(object, "it has two states of " + editor.table().type().table_key());
      }
      adopted.push_back(change.table);
    }
    if (!replay_table_change(editor, change, label)) {
      return corrupt(object, "a change does not fit " + editor.table().type().table_key());
    }
  }
  return reader.finish(object);
}

Result<ChangeSummary> summarize_changes(std::string_view changes, std::string_view object) {
  ChangeSummary summary;
  auto& tables = summary.tables;
  auto table = tables.end();
  ChangeReader reader(changes);
  for (Change change; reader.next(change);) {
    if (change.kind == ChangeKind::kSetSchema) {
      summary.sets_schema = true;
      continue;
    }
    if (table == tables.end() || table->type != change.table) {
      table = std::ranges::find(tables, change.table, &ChangeSummary::TableChanges::type);
      if (table == tables.end()) table = tables.insert(table, {.type = change.table});
    }
    if (change.is_row()) {
      table->ids.push_back(find_cell(change.bytes, kIdColumn).bytes);
      continue;
    }
    table->in_bulk |= change.in_bulk || change.starts_afresh() ||
                      change.kind == ChangeKind::kAddSegment || change.kind == ChangeKind::kRestack;
    std::ranges::copy(change.contents.segments, std::back_inserter(summary.segments));
  }
  OG_TRY(reader.finish(object));
  return summary;
}

}  // namespace omnigraph
