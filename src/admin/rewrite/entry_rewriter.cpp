#include "admin/rewrite/entry_rewriter.h"

#include <algorithm>

#include "admin/rewrite/segment_rewriter.h"
#include "branch/checkpoint.h"
#include "branch/context.h"
#include "log/layout.h"
#include "table/row_codec.h"
#include "table/row_place.h"
#include "table/table_editor.h"

namespace omnigraph {
namespace {

// Keeps what a change did to the table's version and its last commit.
Change redaction_of(TypeId table, bool in_bulk) {
  return {.kind = ChangeKind::kRedacted, .table = table, .in_bulk = in_bulk};
}

Change reservation_past(TypeId table, Ordinal ordinal) {
  return {.kind = ChangeKind::kReserve, .table = table, .ordinal = ordinal + 1};
}

}  // namespace

Result<Entry> EntryRewriter::rewrite(Entry entry) {
  GraphContext& context = graph_.context();
  object_ = context.logs->object_name(entry.branch, entry.slot);
  rows_.clear();
  if (entry.slot > floor_.first_slot) {
    floor_state_ = nullptr;
  } else if (!floor_state_) {
    const CommitPosition first{entry.branch, floor_.first_slot, floor_.first_index};
    floor_state_ = OG_TRY(context.replayer.view_at(first, Need::kIfKept))->state;
  }

  if (!entry.checkpoint.empty()) {
    const Slot covered = entry.base.covered_slot;
    const View folded = OG_TRY(decode_checkpoint(context.segments, entry.checkpoint,
                                                 {entry.branch, covered, kWholeEntry}, object_));
    entry.checkpoint = encode_checkpoint(
        folded, OG_TRY(rewrite_snapshot(folded.state->snapshot, {covered, ChangePoint::kEnd})));
  }
  entry.upkeep = OG_TRY(rewrite_changes(entry.upkeep, {entry.slot}));
  for (uint32_t index = 0; index < entry.commits.size(); ++index) {
    std::string& changes = entry.commits[index].changes;
    changes = OG_TRY(rewrite_changes(changes, {entry.slot, index + 1}));
  }
  entry.format = 2;
  return entry;
}

// An anchor's changes are never replayed. They only say where to look for differences.
Result<Anchor> EntryRewriter::rewrite(const Anchor& anchor) {
  object_ = owner_prefix(anchor.view.state->branch_id) + "anchors/";
  floor_state_ = anchor.view.state;
  auto state = std::make_shared<BranchState>(*floor_state_);
  state->snapshot = OG_TRY(rewrite_snapshot(state->snapshot, {}));
  ChangeJoiner changes;
  std::set<TypeId> tables;
  for (const Change& change : OG_TRY(split_changes(anchor.changes, object_))) {
    has_found_unreadable_ |=
        !change.contents.tail.empty() ||
        (change.is_row() && !is_read_at_floor(change.table, change.ordinal, change.bytes));
    if (change.kind == ChangeKind::kSetSchema) {
      changes.add(change);
    } else if (tables.insert(change.table).second) {
      changes.add(redaction_of(change.table, true));
    }
  }
  Anchor rewritten{anchor.view, std::move(changes).take()};
  rewritten.view.state = std::move(state);
  return rewritten;
}

bool EntryRewriter::leads_to_floor(ChangePoint point) const {
  return floor_state_ && point.part != ChangePoint::kEnd &&
         std::pair(point.slot, point.part) <= std::pair(floor_.first_slot, floor_.first_index + 1);
}

bool EntryRewriter::is_read_at_floor(TypeId table, Ordinal ordinal, std::string_view row) const {
  const Table* at_floor = TableEditor::find(floor_state_->snapshot, table);
  const TailRow* read = at_floor != nullptr ? at_floor->tail().find(ordinal) : nullptr;
  return read != nullptr && read->is_live() && *read->bytes == row;
}

bool EntryRewriter::goes(const TableRun& run, Ordinal ordinal) const {
  return erasure_.removes_rows() && run.targets.contains(ordinal);
}

Result<Snapshot> EntryRewriter::rewrite_snapshot(Snapshot snapshot, ChangePoint point) {
  const Snapshot old = snapshot;
  for (const Table* table : old.tables()) {
    const TypeId type = table->type().id;
    const TableContents contents = OG_TRY(rewrite_contents(type, contents_of(*table), point));
    const bool fits = TableEditor(snapshot, type).set_contents(contents);
    OG_ASSERT(fits);
  }
  return snapshot;
}

Result<std::string> EntryRewriter::rewrite_changes(std::string_view changes, ChangePoint start) {
  std::vector<Change> list = OG_TRY(split_changes(changes, object_));
  ChangeJoiner out;
  for (size_t index = 0; index < list.size(); ++index) {
    Change& change = list[index];
    const ChangePoint point = start.at(index);
    if (change.is_row()) {
      rewrite_row_change(std::move(change), point, out);
    } else if (change.kind == ChangeKind::kAddSegment) {
      rewrite_added_segment(std::move(change), point, out);
    } else {
      if (change.kind == ChangeKind::kAdopt || change.kind == ChangeKind::kRestack) {
        change.contents = OG_TRY(rewrite_contents(change.table, std::move(change.contents), point));
      }
      out.add(change);
    }
  }
  return std::move(out).take();
}

void EntryRewriter::rewrite_row_change(Change change, ChangePoint point, ChangeJoiner& out) {
  const TableRun& run = lineage_.run_at(change.table, point);
  if (!run.type || goes(run, change.ordinal)) {
    has_found_unreadable_ |= !run.type;
    if (change.kind == ChangeKind::kAddRow) out.add(reservation_past(change.table, change.ordinal));
    return out.add(redaction_of(change.table, false));
  }
  if (leads_to_floor(point) && !is_read_at_floor(change.table, change.ordinal, change.bytes)) {
    const std::string_view blank = blanked(change.bytes);
    // The first kept commit can still be compared with its parent, if that has an anchor.
    const bool is_kept = point.slot == floor_.first_slot && point.part == floor_.first_index + 1;
    // As a blank, it would hide the large values that the row's next version keeps.
    if (change.kind == ChangeKind::kReplaceRow) return out.add(redaction_of(change.table, is_kept));
    if (is_kept && blank != change.bytes) out.add(redaction_of(change.table, true));
    change.bytes = blank;
  } else {
    change.bytes = rewrite_row(run, change.ordinal, change.bytes);
  }
  out.add(change);
}

void EntryRewriter::rewrite_added_segment(Change change, ChangePoint point, ChangeJoiner& out) {
  SegmentRef& segment = change.contents.segments.front();
  const auto facts = survey_.segments.find(segment.id);
  const bool is_read = lineage_.run_at(change.table, point).type && facts != survey_.segments.end();
  const std::optional<SegmentRef> successor = is_read ? facts->second.successor : std::nullopt;
  has_found_unreadable_ |= !is_read;
  if (!successor || successor->last_ordinal != segment.last_ordinal) {
    out.add(reservation_past(change.table, segment.last_ordinal));
  }
  if (!successor) return out.add(redaction_of(change.table, false));
  segment = *successor;
  out.add(change);
}

Result<TableContents> EntryRewriter::rewrite_contents(TypeId table, TableContents contents,
                                                      ChangePoint point) {
  const TableRun& run = lineage_.run_at(table, point);
  const auto is_read = [&](const SegmentRef& segment) {
    return survey_.segments.contains(segment.id);
  };
  if (!run.type || !std::ranges::all_of(contents.segments, is_read)) {
    // Other layers take the place of these before any kept state. The changes until then need only
    // the counts, and cleanup may have removed the segments.
    has_found_unreadable_ |= !contents.segments.empty() || !contents.tail.empty();
    return TableContents{contents.row_count, contents.ordinal_limit};
  }

  TableContents rewritten{contents.row_count, contents.ordinal_limit, {}, contents.id_ranges};
  if (erasure_.removes_rows() && !run.targets.empty()) {
    const Table old = OG_TRY(table_with(graph_.context().segments, *run.type, contents));
    const std::vector<Ordinal> targets(run.targets.begin(), run.targets.end());
    rewritten.row_count -=
        std::ranges::count_if(OG_TRY(locate_rows(old, targets)), &RowPlace::exists);
  }
  for (const SegmentRef& segment : contents.segments) {
    if (const auto& successor = survey_.segments.at(segment.id).successor) {
      rewritten.segments.push_back(*successor);
    }
  }
  for (TableContents::TailEntry row : contents.tail) {
    if (goes(run, row.ordinal)) continue;
    const bool is_unread =
        row.state == RowState::kDeleted ||
        (leads_to_floor(point) && !is_read_at_floor(table, row.ordinal, row.bytes));
    row.bytes = is_unread ? blanked(row.bytes) : rewrite_row(run, row.ordinal, row.bytes);
    if (!is_unread || row.state != RowState::kReplaced) rewritten.tail.push_back(row);
  }
  return rewritten;
}

// All that replay needs of a row: that it is there, and an edge's endpoints.
std::string_view EntryRewriter::blanked(std::string_view row) {
  rows_.push_back(map_cells(row, [](ColumnId column, Cell cell) {
    if (column == kIdColumn) return Cell{.is_null = false};
    return column == kSourceColumn || column == kTargetColumn ? cell : Cell();
  }));
  has_found_unreadable_ |= rows_.back() != row;
  return rows_.back();
}

std::string_view EntryRewriter::rewrite_row(const TableRun& run, Ordinal ordinal,
                                            std::string_view row) {
  const EntityType& type = *run.type;
  const bool is_target = run.targets.contains(ordinal);
  std::string scratch;
  bool follows_prefix = false;
  rows_.push_back(map_cells(row, [&](ColumnId column, Cell cell) {
    // The mark of a kept value goes with the value. Replay would drop it, and a later rewrite would
    // then not know this version for the one that the first kept state reads.
    if (column == kKeptColumn) return follows_prefix ? cell : Cell();
    const bool is_dropped = column >= kFirstPropertyColumn && !type.index_of(column);
    has_found_unreadable_ |= is_dropped;
    const Cell left = is_dropped ? Cell() : eraser_.erase(type, column, cell, is_target, scratch);
    follows_prefix = left.bytes.size() == kKeptPrefixBytes;
    return left;
  }));
  return rows_.back();
}

}  // namespace omnigraph
