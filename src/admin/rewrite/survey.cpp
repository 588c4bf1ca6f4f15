#include "admin/rewrite/survey.h"

#include <algorithm>
#include <iterator>

#include "segment/segment.h"
#include "segment/segment_store.h"
#include "table/row_codec.h"
#include "table/row_place.h"
#include "table/segment_stack.h"

namespace omnigraph {
namespace {

// So that a segment written for `wider` serves readers of `type` too.
void widen_type(EntityType& wider, const EntityType& type) {
  for (const Property& property : type.properties) {
    if (!wider.index_of(property.column)) wider.properties.push_back(property);
  }
  for (const auto list : {&EntityType::uniques, &EntityType::indexes}) {
    for (const Members& members : type.*list) {
      if (std::ranges::count(wider.*list, members) == 0) (wider.*list).push_back(members);
    }
  }
}

struct HiddenRows {
  std::vector<Ordinal> ordinals;
  std::map<Ordinal, std::set<ColumnId>> kept_columns;
};

Status add_hidden(const Table& table, size_t layer, std::span<const Ordinal> ordinals,
                  HiddenRows& hidden) {
  // A row of the tail may still read large values from the version that it replaces.
  const std::vector<RowPlace> places = OG_TRY(locate_oldest_values(table, ordinals));
  for (size_t index = 0; index < places.size(); ++index) {
    const Ordinal ordinal = ordinals[index];
    if (places[index].layer == layer) {
      const TailRow* newer = table.tail().find(ordinal);
      if (newer == nullptr || !newer->is_live()) continue;
      map_cells(*newer->bytes, [&](ColumnId column, Cell cell) {
        if (column == kKeptColumn)
          hidden.kept_columns[ordinal].insert(static_cast<ColumnId>(cell.word));
        return Cell();
      });
    }
    hidden.ordinals.push_back(ordinal);
  }
  return {};
}

// The rows of a segment that the table does not show, among `candidates` if those are given.
Result<HiddenRows> hidden_rows(const Table& table, size_t layer,
                               const std::optional<std::vector<Ordinal>>& candidates) {
  HiddenRows hidden;
  const auto shadows = [](const SegmentPtr& newer) { return newer->ref().shadows(); };
  if (!table.tail().shadows() &&
      std::ranges::none_of(std::span(table.segments().all()).subspan(layer + 1), shadows)) {
    return hidden;
  }
  if (candidates) {
    if (!candidates->empty()) OG_TRY(add_hidden(table, layer, *candidates, hidden));
    return hidden;
  }
  const Segment& segment = table.segments()[layer];
  for (uint64_t first = 0; first < segment.ref().row_count; first += kRowsPerGroup) {
    const auto count = std::min<uint32_t>(kRowsPerGroup, segment.ref().row_count - first);
    OG_TRY(add_hidden(table, layer, OG_TRY(segment.ordinals(first, count)), hidden));
  }
  return hidden;
}

}  // namespace

std::map<ChangePoint, TableRun>& Lineage::runs_of(TypeId table) {
  std::map<ChangePoint, TableRun>& all = runs[table];
  if (!all.empty()) return all;
  all[{}];
  for (const auto& [point, migrated] : migrations_) {
    if (table >= kFirstDeclaredType && migrated->find(table) == nullptr) all[point];
  }
  return all;
}

TableRun& Lineage::run_at(TypeId table, ChangePoint point) {
  return std::prev(runs_of(table).upper_bound(point))->second;
}

// A revert can bring a dropped type back under its id, with other rows.
void Lineage::set_schema(ChangePoint point, const SchemaPtr& migrated) {
  for (auto& [table, all] : runs) {
    if (table >= kFirstDeclaredType && migrated->find(table) == nullptr) all[point];
  }
  migrations_.emplace_back(point, migrated);
  schema = migrated;
}

Status Survey::add_step(Lineage& lineage, const LogStep& step) {
  bool writes_target = OG_TRY(add_changes(lineage, step));
  const ChangePoint end = step.point.at(ChangePoint::kEnd);
  BranchStatePtr state;
  if (step.state && step.has_new_layers) {
    state = OG_TRY(state_of_step(graph_, step));
    OG_TRY(add_layers(lineage, end, state->snapshot, step.is_kept));
    if (step.has_new_rows) writes_target |= OG_TRY(add_live_targets(lineage, end, *state));
  }
  writes_target |= add_edges_of_targets(lineage, step);
  if (!writes_target || !step.commit || !step.state) return {};
  if (!state) state = OG_TRY(state_of_step(graph_, step));
  return add_written_targets(lineage, step, *state);
}

Status Survey::add_anchor(Lineage& lineage, const BranchState& state) {
  OG_TRY(add_layers(lineage, {}, state.snapshot, true));
  OG_TRY(add_live_targets(lineage, {}, state));
  return {};
}

Result<bool> Survey::add_changes(Lineage& lineage, const LogStep& step) {
  bool writes_target = false;
  for (size_t index = 0; index < step.changes.size(); ++index) {
    const Change& change = step.changes[index];
    const ChangePoint point = step.point.at(index);
    if (change.kind == ChangeKind::kSetSchema) {
      lineage.set_schema(point, OG_TRY(decode_schema(change.bytes)));
      continue;
    }
    if (change.starts_afresh()) lineage.start_run(change.table, point);
    TableRun& run = lineage.run_at(change.table, point);
    for (const SegmentRef& segment : change.contents.segments) run.segments.try_emplace(segment.id);
    if (!change.is_row()) continue;
    if (erasure_.names(change.table, find_cell(change.bytes, kIdColumn).bytes)) {
      run.targets.insert(change.ordinal);
    }
    writes_target |= run.targets.contains(change.ordinal);
  }
  return writes_target;
}

bool Survey::add_edges_of_targets(Lineage& lineage, const LogStep& step) {
  if (!erasure_.is_purge() || !erasure_.removes_rows() || !lineage.schema) return false;
  bool has_any = false;
  for (size_t index = 0; index < step.changes.size(); ++index) {
    const Change& change = step.changes[index];
    const EntityType* edge = lineage.schema->find(change.table);
    if (change.kind != ChangeKind::kAddRow || edge == nullptr || !edge->is_edge()) continue;
    const ChangePoint point = step.point.at(index);
    const auto is_target = [&](TypeId nodes, ColumnId end) {
      const auto node = static_cast<Ordinal>(find_cell(change.bytes, end).word);
      return lineage.run_at(nodes, point).targets.contains(node);
    };
    if (!is_target(edge->source, kSourceColumn) && !is_target(edge->target, kTargetColumn))
      continue;
    lineage.run_at(edge->id, point).targets.insert(change.ordinal);
    has_any = true;
  }
  return has_any;
}

Status Survey::add_layers(Lineage& lineage, ChangePoint point, const Snapshot& snapshot,
                          bool is_kept) {
  if (is_kept) {
    lineage.schema = snapshot.shared_schema();
    // A snapshot lists some of these only from their first row on, and that row makes no new layer.
    for (const InternalTable& internal : kInternalTables) {
      TableRun& run = lineage.run_at(internal.id, point);
      if (!run.type) run.type = snapshot.table(internal.id).type();
    }
  }
  for (const Table* table : snapshot.tables()) {
    const EntityType& type = table->type();
    TableRun& run = lineage.run_at(type.id, point);
    if (is_kept) widen_type(run.type ? *run.type : run.type.emplace(type), type);
    for (size_t layer = 0; layer < table->segments().size(); ++layer) {
      const Ulid id = table->segments()[layer].ref().id;
      TableRun::Link& link = run.segments[id];
      if (!is_kept) continue;
      // Within a run, later states only hide more of a segment.
      if (!std::exchange(link.has_been_read, true)) OG_TRY(add_layer(*table, layer));
      const std::lock_guard lock(mutex_);
      SegmentFacts& facts = segments.at(id);
      widen_type(facts.type, type);
      has_gone_stale |= std::ranges::any_of(facts.dropped_columns, [&](ColumnId column) {
        return type.index_of(column).has_value();
      });
    }
  }
  return {};
}

Status Survey::add_layer(const Table& table, size_t layer) {
  const SegmentRef& ref = table.segments()[layer].ref();
  std::unique_lock lock(mutex_);
  std::optional<std::vector<Ordinal>> candidates;
  if (const auto known = segments.find(ref.id); known != segments.end()) {
    candidates = known->second.dead;
  }
  lock.unlock();
  HiddenRows hidden = OG_TRY(hidden_rows(table, layer, candidates));
  lock.lock();
  const auto [place, is_new] = segments.try_emplace(ref.id, SegmentFacts{ref, table.type()});
  SegmentFacts& facts = place->second;
  if (!is_new) {
    std::erase_if(hidden.ordinals,
                  [&](Ordinal row) { return !std::ranges::binary_search(facts.dead, row); });
    for (const auto& [row, columns] : facts.kept_columns) {
      hidden.kept_columns[row].insert(columns.begin(), columns.end());
    }
    std::erase_if(hidden.kept_columns, [&](const auto& of_row) {
      return !std::ranges::binary_search(hidden.ordinals, of_row.first);
    });
    has_gone_stale |= facts.is_settled && facts.successor != ref &&
                      (hidden.ordinals != facts.dead || hidden.kept_columns != facts.kept_columns);
  }
  facts.dead = std::move(hidden.ordinals);
  facts.kept_columns = std::move(hidden.kept_columns);
  return {};
}

Result<bool> Survey::add_live_targets(Lineage& lineage, ChangePoint point,
                                      const BranchState& state) {
  const OrdinalsByType targets = OG_TRY(find_targets(state.snapshot, erasure_));
  for (const auto& [type, ordinals] : targets) {
    lineage.run_at(type, point).targets.insert(ordinals.begin(), ordinals.end());
    OG_TRY(note_found(state, type, ordinals));
  }
  return !targets.empty();
}

Status Survey::add_written_targets(Lineage& lineage, const LogStep& step,
                                   const BranchState& state) {
  OrdinalsByType written;
  for (size_t index = 0; index < step.changes.size(); ++index) {
    const Change& change = step.changes[index];
    if (!change.is_row() || state.snapshot.schema().find(change.table) == nullptr) continue;
    if (lineage.run_at(change.table, step.point.at(ChangePoint::kEnd))
            .targets.contains(change.ordinal) &&
        OG_TRY(state.snapshot.table(change.table).contains(change.ordinal))) {
      written[change.table].push_back(change.ordinal);
    }
  }
  for (const auto& [type, ordinals] : written) OG_TRY(note_found(state, type, ordinals));
  return {};
}

Status Survey::note_found(const BranchState& state, TypeId type,
                          std::span<const Ordinal> ordinals) {
  if (type < kFirstDeclaredType) return {};
  const Table& table = state.snapshot.table(type);
  for (size_t first = 0; first < ordinals.size(); first += kRowsPerGroup) {
    const auto some =
        ordinals.subspan(first, std::min<size_t>(kRowsPerGroup, ordinals.size() - first));
    for (const Row& row : OG_TRY(table.rows(some))) {
      const std::lock_guard lock(mutex_);
      found_ids[type].insert(row.id);
      found_on.emplace(public_name(state.branch));
    }
  }
  return {};
}

Status Survey::share_targets(const std::vector<Lineage*>& lineages) {
  while (true) {
    std::map<Ulid, std::set<Ordinal>> offered;
    const auto exchange = [&](TableRun& run, TableRun::Link& link, const SegmentFacts& facts) {
      if (link.targets_shared == run.targets.size() + facts.targets.size()) return;
      run.targets.insert(facts.targets.begin(), facts.targets.end());
      link.targets_shared = run.targets.size() + facts.targets.size();
      std::set<Ordinal>& offer = offered[facts.ref.id];
      std::set_difference(run.targets.lower_bound(facts.ref.first_ordinal),
                          run.targets.upper_bound(facts.ref.last_ordinal), facts.targets.begin(),
                          facts.targets.end(), std::inserter(offer, offer.end()));
    };
    for (Lineage* lineage : lineages) {
      for (auto& [table, runs] : lineage->runs) {
        for (auto& [start, run] : runs) {
          for (auto& [id, link] : run.segments) {
            if (run.type && segments.contains(id)) exchange(run, link, segments.at(id));
          }
        }
      }
    }
    if (offered.empty()) return {};

    std::vector<Ulid> ids;
    for (const auto& [id, offer] : offered) {
      if (!offer.empty()) ids.push_back(id);
    }
    OG_TRY(graph_.objects().overlap(ids.size(), [&](size_t index) -> Status {
      SegmentFacts& facts = segments.at(ids[index]);
      const SegmentPtr segment = graph_.segments().open(facts.ref);
      for (const Ordinal row : offered.at(ids[index])) {
        if (OG_TRY(segment->position_of(row)) == kNoPosition) continue;
        facts.targets.insert(row);
        const std::lock_guard lock(mutex_);
        has_gone_stale |= facts.is_settled;
      }
      return {};
    }));
  }
}

}  // namespace omnigraph
