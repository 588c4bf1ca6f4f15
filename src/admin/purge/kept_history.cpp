#include "admin/purge/kept_history.h"

#include <algorithm>
#include <mutex>

#include "segment/segment.h"
#include "table/row_codec.h"
#include "table/row_place.h"
#include "table/segment_stack.h"
#include "table/table_editor.h"

namespace omnigraph {
namespace {

// Those of dead rows too, since they may be live in another state.
Status visit_ids_in_layer(const Table& table, uint32_t layer,
                          const std::function<void(std::string_view)>& visit) {
  const Segment& segment = table.segments()[layer];
  for (uint64_t first = 0; first < segment.ref().row_count; first += kRowsPerGroup) {
    const auto count = std::min<uint32_t>(kRowsPerGroup, segment.ref().row_count - first);
    std::vector<RowPlace> places(count);
    for (uint32_t row = 0; row < count; ++row)
      places[row] = {layer, static_cast<uint32_t>(first + row)};
    Column ids = OG_TRY(read_places(table, kIdColumn, places));
    spell_generated_ids(table, OG_TRY(segment.ordinals(first, count)), ids);
    std::ranges::for_each(ids.bytes, visit);
  }
  return {};
}

}  // namespace

Result<KeptHistory> KeptHistory::open(Graph& survey, const RetentionRecord& retention,
                                      const Interrupt& interrupt) {
  KeptHistory history(survey, retention, interrupt);
  history.logs_ = OG_TRY(find_kept_logs(survey, retention));
  history.anchors_ = OG_TRY(read_usable_anchors(survey, retention, {}));
  for (const KeptLog& log : history.logs_) {
    if (!log.head->sealed_at && !log.has_expired) history.heads_.push_back(log.head->state);
  }
  return history;
}

Status KeptHistory::walk(const std::function<Status(BranchId, const LogStep&)>& visit) const {
  const auto walk_log = [&](size_t index) {
    const KeptLog& log = logs_[index];
    return LogWalk(survey_, log.id(), retention_)
        .go_to(log.head->slot, [&](const LogStep& step) -> Status {
          OG_TRY(interrupt_.check());
          return visit(log.id(), step);
        });
  };
  return overlap_within(survey_.objects(), walk_sizes(retention_, logs_), kMostBytesWalkedTogether,
                        walk_log);
}

Status KeptHistory::visit_states(const std::function<Status(const Snapshot&)>& visit_state,
                                 const std::function<void(const Change&)>& visit_row) const {
  for (const auto& [position, anchor] : anchors_) OG_TRY(visit_state(anchor.view.state->snapshot));
  return walk([&](BranchId /*log*/, const LogStep& step) -> Status {
    for (const Change& change : step.changes) {
      if (change.is_row()) visit_row(change);
    }
    if (!step.state || !step.has_new_rows) return {};
    return visit_state(OG_TRY(state_of_step(survey_, step))->snapshot);
  });
}

Result<std::vector<SchemaPtr>> KeptHistory::schemas() const {
  std::map<std::string, SchemaPtr> distinct;
  std::mutex mutex;
  const auto add = [&](const Snapshot& snapshot) {
    const std::lock_guard lock(mutex);
    distinct.try_emplace(encode_schema(snapshot.schema()), snapshot.shared_schema());
    return Status();
  };
  OG_TRY(visit_states(add, [](const Change&) {}));
  std::vector<SchemaPtr> all;
  all.reserve(distinct.size());
  for (const auto& [bytes, schema] : distinct) all.push_back(schema);
  return all;
}

Status KeptHistory::visit_ids(const std::set<TypeId>& tables,
                              const std::function<void(std::string_view)>& visit) const {
  std::mutex mutex;
  std::set<Ulid> segments;
  const auto visit_alone = [&](std::string_view id) {
    const std::lock_guard lock(mutex);
    visit(id);
  };
  const auto is_new = [&](const Segment& segment) {
    const std::lock_guard lock(mutex);
    return segments.insert(segment.ref().id).second;
  };
  const auto visit_state = [&](const Snapshot& snapshot) -> Status {
    for (const TypeId type : tables) {
      const Table* table = TableEditor::find(snapshot, type);
      if (table == nullptr) continue;
      for (uint32_t layer = 0; layer < table->segments().size(); ++layer) {
        if (is_new(table->segments()[layer]))
          OG_TRY(visit_ids_in_layer(*table, layer, visit_alone));
      }
      const TableContents contents = contents_of(*table);
      for (const TableContents::TailEntry& row : contents.tail) {
        visit_alone(find_cell(row.bytes, kIdColumn).bytes);
      }
    }
    return {};
  };
  return visit_states(visit_state, [&](const Change& row) {
    if (tables.contains(row.table)) visit_alone(find_cell(row.bytes, kIdColumn).bytes);
  });
}

Status KeptHistory::visit_rows(const std::map<TypeId, StringSet>& ids,
                               const RowsVisitor& visit) const {
  using IdLists = std::map<TypeId, std::vector<std::string_view>>;
  const auto visit_state = [&](const Snapshot& snapshot, const IdLists& sought) -> Status {
    for (const auto& [type, of_type] : sought) {
      if (snapshot.schema().find(type) == nullptr) continue;
      std::vector<Ordinal> found = OG_TRY(snapshot.table(type).find_many(of_type));
      std::erase(found, kNoOrdinal);
      if (!found.empty()) OG_TRY(visit(snapshot, type, found));
    }
    return {};
  };
  IdLists all;
  for (const auto& [type, of_type] : ids) all[type].assign(of_type.begin(), of_type.end());
  for (const auto& [position, anchor] : anchors_) {
    OG_TRY(visit_state(anchor.view.state->snapshot, all));
  }
  for (const KeptLog& log : logs_) {
    // A branch that has no entry yet would not be walked.
    if (log.head->slot == 0) OG_TRY(visit_state(log.head->state->snapshot, all));
  }
  return walk([&](BranchId /*log*/, const LogStep& step) -> Status {
    if (!step.state) return {};
    IdLists added;
    for (const Change& change : step.changes) {
      if (change.kind != ChangeKind::kAddRow || !ids.contains(change.table)) continue;
      const std::string_view id = find_cell(change.bytes, kIdColumn).bytes;
      if (ids.at(change.table).contains(id)) added[change.table].push_back(id);
    }
    if (!step.has_new_rows && added.empty()) return {};
    const BranchStatePtr state = OG_TRY(state_of_step(survey_, step));
    return visit_state(state->snapshot, step.has_new_rows ? all : added);
  });
}

Status KeptHistory::add_to(Survey& survey) const {
  for (const auto& [position, anchor] : anchors_) {
    Lineage lineage;
    OG_TRY(survey.add_anchor(lineage, *anchor.view.state));
  }
  std::map<BranchId, Lineage> lineages;
  for (const KeptLog& log : logs_) {
    Lineage& lineage = lineages[log.id()];
    // A branch that has no entry yet would not be walked.
    if (log.head->slot == 0) OG_TRY(survey.add_anchor(lineage, *log.head->state));
  }
  return walk(
      [&](BranchId log, const LogStep& step) { return survey.add_step(lineages.at(log), step); });
}

}  // namespace omnigraph
