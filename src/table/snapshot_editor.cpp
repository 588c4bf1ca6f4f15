#include "table/snapshot_editor.h"

#include "base/limits.h"
#include "table/change_kind.h"
#include "table/layer_merge.h"
#include "table/row_codec.h"
#include "table/table_contents.h"
#include "table/table_editor.h"

namespace omnigraph {
namespace {

// Ordinals run out one short of kNoOrdinal, so that the limit itself is an ordinal.
Status check_ordinal_room(const Table& table, uint64_t count) {
  const uint64_t needed = uint64_t{table.ordinal_limit()} + count;
  if (needed < kNoOrdinal) return {};
  return over_limit("rows ever added to " + table.type().table_key(), kNoOrdinal - 1, needed);
}

Result<bool> mentions_any(const Table& table, Ordinal first, Ordinal last) {
  bool found = false;
  table.tail().rows().visit(first, last, [&](uint64_t, const TailRow&) { return !(found = true); });
  for (const SegmentPtr& segment : table.segments().all()) {
    if (found) break;
    found = segment->ref().first_ordinal <= last && OG_TRY(segment->next_ordinal(first)) <= last;
  }
  return found;
}

Result<std::vector<ColumnId>> columns_to_keep(const Table& table, Ordinal ordinal, const Row& row) {
  constexpr size_t kLeastKeptBytes = 16 * kKiB;
  std::vector<ColumnId> kept;
  std::string scratch;
  for (size_t i = 0; i < row.values.size(); ++i) {
    const Property& property = table.type().properties[i];
    if (row.values[i].is_null() || layout_of(property.type) != Layout::kBytes) continue;
    const std::string_view bytes = bytes_of(row.values[i], scratch);
    const ColumnId column = table.storage_layout().stored_column(property.column);
    if (bytes.size() < kLeastKeptBytes || column == kIdColumn) continue;
    // A value in the tail is soon folded, and until then a rewrite of history needs it in each row.
    const TailRow* recent = table.tail().find(ordinal);
    if (recent != nullptr &&
        !is_kept_value(*recent->bytes, column, find_cell(*recent->bytes, column))) {
      continue;
    }
    if (OG_TRY(table.gather(column, {&ordinal, 1})).bytes[0] == bytes) kept.push_back(column);
  }
  return kept;
}

}  // namespace

SnapshotEditor::SnapshotEditor(Snapshot base, CommitLabel label)
    : snapshot_(std::move(base)), label_(label) {}

ByteWriter SnapshotEditor::begin_change(ChangeKind kind, TypeId type) {
  ByteWriter out(changes_);
  if (selected_ != type) {
    out.fixed(ChangeKind::kSelectTable);
    out.fixed(type);
    selected_ = type;
  }
  out.fixed(kind);
  return out;
}

// A process of format 1 would drop the marks of the rows that it rewrites or folds, and misread
// kept values, so it has to stop. Setting an ordinal of their table aside is enough to raise
// Snapshot::format().
void SnapshotEditor::raise_to_format_2() {
  if (snapshot_.table(kDetachedMarksTable).ordinal_limit() > 0) return;
  TableEditor(snapshot_, kDetachedMarksTable).raise_limit(1);
  begin_change(ChangeKind::kReserve, kDetachedMarksTable).varint(1);
}

void SnapshotEditor::inherit_format(const Snapshot& other) {
  if (other.table(kDetachedMarksTable).ordinal_limit() > 0) raise_to_format_2();
}

void SnapshotEditor::write_row(TypeId type, Ordinal ordinal, RowState change, const Row& row,
                               std::span<const ColumnId> kept) {
  if (!row.marks.empty() || !kept.empty()) raise_to_format_2();
  TableEditor editor(snapshot_, type);
  const Table& table = editor.table();
  row_bytes_.clear();
  encode_row(table.type(), table.storage_layout(), row, change == RowState::kDeleted, kept,
             row_bytes_);
  ByteWriter out = begin_change(static_cast<ChangeKind>(change), type);
  out.varint(ordinal);
  out.sized(row_bytes_);
  editor.record(ordinal, change, row_bytes_);
  editor.mark_written(label_);
}

Result<Ordinal> SnapshotEditor::add(TypeId type, const Row& row) {
  const Table& table = snapshot_.table(type);
  OG_TRY(check_ordinal_room(table, 1));
  const Ordinal ordinal = table.ordinal_limit();
  write_row(type, ordinal, RowState::kAdded, row);
  return ordinal;
}

void SnapshotEditor::replace(TypeId type, Ordinal ordinal, const Row& row) {
  write_row(type, ordinal, RowState::kReplaced, row);
}

Status SnapshotEditor::update(TypeId type, Ordinal ordinal, const Row& row) {
  const std::vector<ColumnId> kept = OG_TRY(columns_to_keep(snapshot_.table(type), ordinal, row));
  write_row(type, ordinal, RowState::kReplaced, row, kept);
  return {};
}

void SnapshotEditor::erase(TypeId type, Ordinal ordinal, const Row& row) {
  write_row(type, ordinal, RowState::kDeleted, row);
}

void SnapshotEditor::set_schema(SchemaPtr schema) {
  ByteWriter out(changes_);
  out.fixed(ChangeKind::kSetSchema);
  out.sized(encode_schema(*schema));
  TableEditor::set_schema(snapshot_, std::move(schema), label_);
}

void SnapshotEditor::clear(TypeId type) {
  begin_change(ChangeKind::kClear, type);
  TableEditor editor(snapshot_, type);
  editor.clear();
  editor.mark_written(label_);
}

Result<Ordinal> SnapshotEditor::reserve(TypeId type, uint64_t count) {
  TableEditor editor(snapshot_, type);
  OG_TRY(check_ordinal_room(editor.table(), count));
  const Ordinal first = editor.table().ordinal_limit();
  editor.raise_limit(static_cast<Ordinal>(first + count));
  begin_change(ChangeKind::kReserve, type).varint(first + count);
  return first;
}

Status SnapshotEditor::add_segment(TypeId type, const SegmentRef& segment,
                                   std::optional<IdRange> ids) {
  TableEditor editor(snapshot_, type);
  const Table& table = editor.table();
  if (segment.first_added_ordinal != kNoOrdinal &&
      OG_TRY(mentions_any(table, segment.first_added_ordinal, segment.last_ordinal))) {
    return fail(Reason::kReadSetConflict, "{} was replaced while rows were being written for it",
                table.type().table_key());
  }
  if (segment.shadows()) {
    // The layers are written out even with an empty tail: a reader that starts from an older
    // checkpoint would otherwise still have a tail here, on top of the new segment.
    const size_t top = table.segments().size();
    editor.replace_layers(top, top, true,
                          OG_TRY(write_merged_layers(snapshot_.store(), table, {top, top, true})));
    ByteWriter out = begin_change(ChangeKind::kRestack, type);
    encode_table_contents(table, out);
  }
  ByteWriter out = begin_change(ChangeKind::kAddSegment, type);
  encode_segment_ref(segment, out);
  out.byte(ids ? 1 : 0);
  if (ids) encode_id_range(*ids, out);
  editor.add_segment(segment, ids);
  editor.mark_written(label_);
  return {};
}

void SnapshotEditor::adopt(const Table& table, bool rows_changed) {
  adopt_as(table.type().id, table, rows_changed, table.last_commit());
}

void SnapshotEditor::adopt_as_written(const Table& table) {
  adopt_as(table.type().id, table, true, label_.id);
}

Status SnapshotEditor::replay(std::string_view changes) {
  OG_TRY(apply_changes(snapshot_, changes, label_, "a prepared write"));
  changes_ += changes;
  selected_.reset();
  return {};
}

void SnapshotEditor::move_rows(TypeId from, TypeId to) {
  const Table moved = snapshot_.table(from);
  clear(to);
  adopt_as(to, moved, true, moved.last_commit());
  clear(from);
}

void SnapshotEditor::adopt_as(TypeId type, const Table& table, bool rows_changed,
                              Ulid last_commit) {
  ByteWriter out = begin_change(ChangeKind::kAdopt, type);
  out.byte(rows_changed ? 1 : 0);
  out.fixed(last_commit);
  encode_table_contents(table, out);
  TableEditor editor(snapshot_, type);
  editor.copy_contents(table);
  editor.set_last_commit(last_commit);
  if (rows_changed) editor.set_version(label_.version);
}

void SnapshotEditor::touch(TypeId type) {
  begin_change(ChangeKind::kTouch, type);
  TableEditor(snapshot_, type).set_version(label_.version);
}

}  // namespace omnigraph
