#include "transfer/load/bulk/bulk_commit.h"

#include <algorithm>

#include "branch/base_changes.h"
#include "transfer/load/bulk/plan_checks.h"
#include "transfer/load/load_rules.h"
#include "transfer/load/stored_edges.h"
#include "write/draft_checks.h"
#include "write/kept_values.h"
#include "write/stream_state.h"
#include "write/unique_check.h"
#include "write/write_marks.h"

namespace omnigraph {
namespace {

std::vector<Ordinal> ordinals_on_side(const std::vector<DiffCandidate>& changes,
                                      Ordinal DiffCandidate::* side) {
  std::vector<Ordinal> ordinals;
  for (const DiffCandidate& change : changes) {
    if (change.*side != kNoOrdinal) ordinals.push_back(change.*side);
  }
  return ordinals;
}

Status append_endpoints(const Table& edges, ColumnId end, std::span<const Ordinal> ordinals,
                        std::vector<Ordinal>& nodes) {
  const Column endpoints = OG_TRY(edges.gather(end, ordinals));
  nodes.insert(nodes.end(), endpoints.words.begin(), endpoints.words.end());
  return {};
}

}  // namespace

Result<BulkCommit> BulkCommit::open(const BulkLoad& load, const StagedInput& input, LoadMode mode) {
  BulkCommit commit(load, input, mode);
  const Table& deleted = load.base.snapshot.table(kDeletedStreamTable);
  for (size_t index = 0; index < deleted.row_group_count(); ++index) {
    const RowGroup row_group = OG_TRY(deleted.row_group(index));
    const ColumnPtr keys = OG_TRY(deleted.read(row_group, kIdColumn));
    for (const std::string_view key : keys->bytes) OG_TRY(commit.note_deleted_stream(key));
  }
  return commit;
}

Result<bool> BulkCommit::apply(Draft& draft) {
  const Snapshot& now = draft.base.snapshot;
  if (!have_same_types(*input_.schema, now.schema()) || draft.base.rewrite != load_.base.rewrite ||
      (load_.has_reserved_ordinals && draft.base.branch_id != load_.base.branch_id)) {
    return false;
  }
  Changes changes = OG_TRY(changes_until(draft.base));
  for (const TablePlan& plan : load_.plans) {
    if (!OG_TRY(note_changes(plan, now, changes[plan.type().id]))) return false;
  }
  for (const DiffCandidate& change : changes[kDeletedStreamTable])
    OG_TRY(note_deleted_stream(change.id));

  for (const TablePlan& plan : load_.plans) {
    const Status applied = plan.apply(draft.editor);
    // Other rows have the ordinals: a fast-forward or an overwrite knows of no reservation.
    if (!applied && applied.error().reason() == Reason::kReadSetConflict) return false;
    OG_TRY(applied);
  }
  for (const TablePlan& plan : load_.plans) {
    if (!OG_TRY(has_its_endpoints(plan, draft.editor.snapshot(), changes))) return false;
  }
  OG_TRY(redo_contested_rows(draft));
  OG_TRY(move_deleted_streams(draft));
  OG_TRY(detach_marks_of_load(draft));
  OG_TRY(check_removed_nodes(draft.editor.snapshot(), changes));
  OG_TRY(check_constraints(draft, changes));
  seen_ = draft.base;
  return true;
}

// In the loaded tables and those that an edge type joins them to.
Result<BulkCommit::Changes> BulkCommit::changes_until(const BranchState& now) const {
  Changes changes{{kDeletedStreamTable, {}}};
  for (const TablePlan& plan : load_.plans) {
    const EntityType& type = plan.type();
    changes.try_emplace(type.id);
    if (type.is_edge()) {
      changes.try_emplace(type.source);
      changes.try_emplace(type.target);
    } else if (!plan.deleted.empty()) {
      for (const EntityTypePtr& edge : input_.schema->types) {
        if (edge->source == type.id || edge->target == type.id) changes.try_emplace(edge->id);
      }
    }
  }
  for (auto& [type, rows] : changes) rows = OG_TRY(BaseChanges(seen_, now).changed_rows(type));
  return changes;
}

Result<Ordinal> BulkCommit::written_ordinal(const TablePlan& plan, std::string_view id) const {
  const Ordinal ordinal = OG_TRY(load_.preview.table(plan.type().id).find(id)).value_or(kNoOrdinal);
  return plan.is_written(ordinal) ? ordinal : kNoOrdinal;
}

Status BulkCommit::note_deleted_stream(std::string_view key) {
  const auto [type, id] = parse_deleted_stream_key(key);
  const TablePlan* plan = find_plan(load_.plans, type);
  if (plan == nullptr) return {};
  const Ordinal ordinal = OG_TRY(written_ordinal(*plan, id));
  if (ordinal != kNoOrdinal) revived_[{type, ordinal}] = id;
  return {};
}

Result<bool> BulkCommit::note_changes(const TablePlan& plan, const Snapshot& now,
                                      const std::vector<DiffCandidate>& changes) {
  const EntityType& type = plan.type();
  const auto is_added = [&](Ordinal ordinal) { return plan.is_added(ordinal); };
  for (const DiffCandidate& change : changes) {
    if (OG_TRY(bears_on_stored_edges(change, now.table(type.id), *plan.staged,
                                     load_.preview.table(type.id), is_added))) {
      return false;
    }
    const Ordinal mine = OG_TRY(written_ordinal(plan, change.id));
    if (mine == kNoOrdinal && mode_ != LoadMode::kOverwrite) continue;
    if (mine == kNoOrdinal || change.left != change.right) return false;
    if (change.right == kNoOrdinal) continue;
    if (type.is_edge()) {
      // An overwrite may have given the same id and ordinal to an edge between other nodes.
      const Row was = OG_TRY(seen_.snapshot.table(type.id).row(change.left));
      const Row is = OG_TRY(now.table(type.id).row(change.right));
      if (was.source != is.source || was.target != is.target) return false;
    }
    const auto [entry, is_new] = contested_.try_emplace({type.id, mine});
    if (!is_new) continue;
    entry->second = {change.right, std::vector<bool>(type.properties.size(), true)};
    if (mode_ != LoadMode::kUpsert) continue;
    const StagedRows row = OG_TRY(plan.staged->read_row(plan.row_at(mine)));
    for (size_t index = 0; index < type.properties.size(); ++index) {
      entry->second.given[index] = row.is_given(0, index);
    }
  }
  return true;
}

Status BulkCommit::redo_contested_rows(Draft& draft) const {
  // The segments' rights were checked against older values, so these rows must be checked again.
  const bool redoes_all =
      mode_ == LoadMode::kUpsert || !draft.options.rights.writable.is_everything();
  for (const auto& [place, contested] : contested_) {
    const auto [type, mine] = place;
    Row theirs = OG_TRY(draft.base.snapshot.table(type).row(contested.theirs));
    if (theirs.stream.empty() && theirs.marks.empty() && !redoes_all) continue;
    Row row = OG_TRY(load_.preview.table(type).row(mine));
    const std::vector<bool>& given = contested.given;
    keep_values_not_given(load_.preview.table(type).type(), theirs.values, row.values,
                          [&](size_t index) { return given[index]; });
    row.stream = OG_TRY(moved_stream_state(theirs.stream, draft.label.id));
    const auto written =
        differing_properties(load_.preview.table(type).type(), theirs.values, row.values);
    row.marks = OG_TRY(marks_after_write(theirs.marks, written, dependence_of(draft.options),
                                         MarkOrigin::of_commit(draft.label.id)));
    draft.editor.replace(type, mine, row);
  }
  return {};
}

Status BulkCommit::move_deleted_streams(Draft& draft) const {
  for (const auto& [place, id] : revived_) {
    const auto [type, ordinal] = place;
    const std::string left = OG_TRY(exchange_deleted_stream_state(draft.editor, type, id, {}));
    if (left.empty()) continue;
    Row row = OG_TRY(load_.preview.table(type).row(ordinal));
    row.stream = OG_TRY(moved_stream_state(left, draft.label.id));
    draft.editor.replace(type, ordinal, row);
  }
  for (const TablePlan& plan : load_.plans) {
    for (const auto& [id, stored] : plan.removed_streams) {
      const std::string moved = OG_TRY(moved_stream_state(stored, draft.label.id));
      OG_TRY(exchange_deleted_stream_state(draft.editor, plan.type().id, id, moved));
    }
  }
  return {};
}

Status BulkCommit::detach_marks_of_load(Draft& draft) const {
  const Dependence dependence = dependence_of(draft.options);
  if (!dependence.empty()) OG_TRY(record_commit_of_provisional(draft, load_.id));
  for (const TablePlan& plan : load_.plans) {
    for (const auto& [id, stored] : plan.removed_marks) {
      OG_TRY(detach_marks(draft, plan.type().id, id, stored, dependence));
    }
    if (plan.has_unlisted_marks || (!dependence.empty() && plan.removes_rows(mode_))) {
      OG_TRY(mark_absent_rows(draft, plan.type().id));
    }
  }
  return {};
}

// An endpoint that was deleted may be back under another ordinal, so this is no refusal yet.
Result<bool> BulkCommit::has_its_endpoints(const TablePlan& plan, const Snapshot& loaded,
                                           Changes& changes) const {
  if (!plan.type().is_edge()) return true;
  for (const TypeId nodes : {plan.type().source, plan.type().target}) {
    std::vector<Ordinal> gone;
    for (const DiffCandidate& change : changes[nodes]) {
      if (change.left != kNoOrdinal && change.left != change.right) gone.push_back(change.left);
    }
    std::ranges::sort(gone);
    const Status checked =
        check_no_edge_needs(loaded.table(plan.type().id), seen_.snapshot.table(nodes), gone);
    if (!checked && checked.error().reason() == Reason::kConstraintViolation) return false;
    OG_TRY(checked);
  }
  return true;
}

Status BulkCommit::check_removed_nodes(const Snapshot& loaded, const Changes& changes) const {
  for (const auto& [type, rows] : changes) {
    const Table& edges = loaded.table(type);
    if (!edges.type().is_edge() || input_.find(type) != nullptr) continue;
    for (const ColumnId end : {kSourceColumn, kTargetColumn}) {
      const TablePlan* plan =
          find_plan(load_.plans, end == kSourceColumn ? edges.type().source : edges.type().target);
      if (plan == nullptr) continue;
      std::vector<Ordinal> nodes;
      OG_TRY(append_endpoints(edges, end, ordinals_on_side(rows, &DiffCandidate::right), nodes));
      std::erase_if(nodes,
                    [&](Ordinal node) { return !std::ranges::binary_search(plan->deleted, node); });
      std::ranges::sort(nodes);
      OG_TRY(check_no_edge_needs(edges, plan->base, nodes));
    }
  }
  return {};
}

Status BulkCommit::check_constraints(const Draft& draft, Changes& changes) const {
  const Snapshot& loaded = draft.editor.snapshot();
  ViolationList violations{.limit = 1};
  for (const TablePlan& plan : load_.plans) {
    const EntityType& type = plan.type();
    std::vector<Ordinal> written = ordinals_on_side(changes[type.id], &DiffCandidate::right);
    if (type.cardinality != Cardinality{}) {
      const std::vector<Ordinal> before = ordinals_on_side(changes[type.id], &DiffCandidate::left);
      std::vector<Ordinal> sources;
      OG_TRY(append_endpoints(seen_.snapshot.table(type.id), kSourceColumn, before, sources));
      OG_TRY(append_endpoints(draft.base.snapshot.table(type.id), kSourceColumn, written, sources));
      OG_TRY(find_cardinality_violations(loaded, type, sources, violations));
    }
    if (type.uniques.empty()) continue;
    for (const auto& [place, contested] : contested_) {
      if (place.first == type.id) written.push_back(place.second);
    }
    OG_TRY(find_unique_violations(loaded, type, written, violations));
  }
  if (violations.found.empty()) return {};
  return violation_in_load(violations.found[0], load_.plans, loaded, input_);
}

}  // namespace omnigraph
