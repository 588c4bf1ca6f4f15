#include "write/draft_writer.h"

#include <algorithm>

#include "branch/write_rights.h"
#include "table/adjacency.h"
#include "table/endpoints.h"
#include "write/draft_checks.h"
#include "write/kept_values.h"
#include "write/stream_state.h"
#include "write/unique_check.h"

namespace omnigraph {
namespace {

bool changes_unique_member(const EntityType& type, std::span<const size_t> properties) {
  return std::ranges::any_of(type.uniques, [&](const Members& members) {
    return std::ranges::any_of(properties, [&](size_t index) {
      return std::ranges::count(members, type.properties[index].column) > 0;
    });
  });
}

// Clears each @embed vector that is not among `properties` if its text changes, and returns them.
Result<std::vector<PropertyId>> clear_stale_vectors(const Table& table, Ordinal ordinal,
                                                    std::span<const size_t> properties, Row& row) {
  const EntityType& type = table.type();
  const auto is_given = [&](size_t place) { return std::ranges::count(properties, place) > 0; };
  std::vector<PropertyId> cleared;
  for (size_t place = 0; place < row.values.size(); ++place) {
    const std::optional<size_t> text = given_text_of_kept_vector(type, place, is_given);
    if (!text || row.values[place].is_null()) continue;
    const Property& source = type.properties[*text];
    const Column old = OG_TRY(table.gather(source.column, {&ordinal, 1}));
    if (old.value(0, source.type) == row.values[*text]) continue;
    row.values[place] = Value();
    cleared.push_back(type.properties[place].id);
  }
  return cleared;
}

// Whether writing a row of `type` can change a count that some @card bounds.
bool put_touches_cardinality(const Schema& schema, const EntityType& type, bool is_new) {
  if (type.is_edge()) return type.cardinality != Cardinality{};
  return is_new && std::ranges::any_of(schema.types, [&](const EntityTypePtr& edge) {
           return edge->cardinality.minimum > 0 && edge->source == type.id;
         });
}

bool erase_touches_cardinality(const Schema& schema, const EntityType& type) {
  return std::ranges::any_of(schema.types, [&](const EntityTypePtr& edge) {
    return edge->cardinality.minimum > 0 && (edge->id == type.id || edge->target == type.id);
  });
}

}  // namespace

// The changes are yet to be copied into an entry and its record, and each row has its place in the
// tail and its indexes.
uint64_t memory_of_changes(const SnapshotEditor& editor, uint64_t rows) {
  constexpr uint64_t kTailBytesPerRow = 64;
  return 2 * editor.changes().size() + rows * kTailBytesPerRow;
}

Result<std::string> key_id(const EntityType& type, const Entity& entity) {
  for (const ColumnId member : type.key) {
    const std::optional<size_t> index = type.index_of(member);
    if (index && entity.values[*index].is_null()) OG_TRY(RowChecker(type).check(*index, Value()));
  }
  return derive_id(type, entity.values, entity.source_id, entity.target_id);
}

Result<DraftWriter::Written> DraftWriter::put(const EntityType& type, Entity entity,
                                              std::optional<std::string> stream,
                                              Dependence dependence) {
  // No other branch can write a row whose id is generated here.
  if (entity.id.empty() && type.key.empty()) dependence = {};
  Placed placed = OG_TRY(place(type, std::move(entity), std::move(stream)));
  const Table& table = snapshot().table(type.id);
  Row old;
  std::vector<PropertyId> written;
  if (placed.existing != kNoOrdinal &&
      (!dependence.empty() ||
       !OG_TRY(table.gather(kMarksColumn, {&placed.existing, 1})).is_null(0))) {
    old = OG_TRY(table.row(placed.existing));
    written = differing_properties(type, old.values, placed.row.values);
  }
  placed.row.marks =
      OG_TRY(marks_after_write(old.marks, written, dependence, mark_origin(draft_, dependence)));
  return put_placed(type, placed);
}

Status DraftWriter::put_merged(const EntityType& type, Entity entity,
                               std::optional<std::string> stream, std::string marks) {
  Placed placed = OG_TRY(place(type, std::move(entity), std::move(stream)));
  placed.row.marks = std::move(marks);
  OG_TRY(put_placed(type, placed));
  return {};
}

Result<DraftWriter::Placed> DraftWriter::place(const EntityType& type, Entity entity,
                                               std::optional<std::string> stream) {
  OG_TRY(reserve_for_row());
  const bool generated = entity.id.empty() && type.key.empty();
  if (entity.id.empty()) entity.id = generated ? generate_id() : OG_TRY(key_id(type, entity));
  Row row{.id = std::move(entity.id), .values = std::move(entity.values)};
  if (type.is_edge()) {
    row.source = OG_TRY(find_endpoint(type, kSourceColumn, entity.source_id));
    row.target = OG_TRY(find_endpoint(type, kTargetColumn, entity.target_id));
  }

  const Table& table = snapshot().table(type.id);
  const bool is_random = generated && !draft_.first_repeatable_id;
  const Ordinal existing = is_random ? kNoOrdinal : OG_TRY(table.find(row.id)).value_or(kNoOrdinal);
  if (generated && existing != kNoOrdinal && !is_promised(type.id, existing)) {
    return fail(Reason::kKeyConflict,
                "the generated id {} of {} is taken: this transaction_id has been committed before",
                row.id, type.name);
  }
  if (existing == kNoOrdinal) {
    row.stream = OG_TRY(exchange_deleted_stream_state(draft_.editor, type.id, row.id, {}));
  } else if (!stream) {
    row.stream = OG_TRY(table.gather(kStreamColumn, {&existing, 1})).bytes.front();
  }
  row.stream =
      stream ? *std::move(stream) : OG_TRY(moved_stream_state(row.stream, draft_.label.id));
  return Placed{std::move(row), existing};
}

Result<DraftWriter::Written> DraftWriter::put_placed(const EntityType& type, const Placed& placed) {
  const auto& [row, existing] = placed;
  const bool was_promised = is_promised(type.id, existing);
  if (was_promised) promised_[type.id].erase(existing);
  const bool replaced = existing != kNoOrdinal && !was_promised;
  const Ordinal ordinal = OG_TRY(store(type, existing, row));
  note_written(type, ordinal, row, !type.uniques.empty());
  return Written{ordinal, replaced};
}

Status DraftWriter::rewrite(const EntityType& type, Ordinal ordinal, Row row,
                            std::span<const size_t> properties, Dependence dependence) {
  OG_TRY(reserve_for_row());
  row.stream = OG_TRY(moved_stream_state(row.stream, draft_.label.id));
  std::vector<PropertyId> written =
      OG_TRY(clear_stale_vectors(snapshot().table(type.id), ordinal, properties, row));
  if (!row.marks.empty() || !dependence.empty()) {
    for (const size_t index : properties) written.push_back(type.properties[index].id);
    row.marks =
        OG_TRY(marks_after_write(row.marks, written, dependence, mark_origin(draft_, dependence)));
  }
  OG_TRY(draft_.editor.update(type.id, ordinal, row));
  note_written(type, ordinal, row, changes_unique_member(type, properties));
  return {};
}

Result<DraftWriter::Erased> DraftWriter::erase(const EntityType& type, Ordinal ordinal,
                                               std::optional<std::string> stream) {
  if (!OG_TRY(snapshot().table(type.id).contains(ordinal))) return Erased{};
  const Row row = OG_TRY(snapshot().table(type.id).row(ordinal));
  const uint64_t cascaded = OG_TRY(erase_edges_of(type, {&ordinal, 1}));
  OG_TRY(detach_marks(draft_, type.id, row.id, row.marks, {}));
  OG_TRY(erase_row(type, ordinal, row, stream));
  return type.is_edge() ? Erased{.edges = 1} : Erased{.nodes = 1, .edges = cascaded};
}

Result<DraftWriter::Erased> DraftWriter::erase_all(const EntityType& type,
                                                   std::span<const Ordinal> ordinals,
                                                   Dependence dependence) {
  const std::vector<Ordinal> live =
      OG_TRY(distinct_live_rows(snapshot().table(type.id), {ordinals.begin(), ordinals.end()}));
  OG_TRY(draft_.check_size(live.size()));
  OG_TRY(check_deletion_rights(draft_, type, live));
  return erase_live(type, live, dependence);
}

Result<DraftWriter::Erased> DraftWriter::erase_live(const EntityType& type,
                                                    std::span<const Ordinal> live,
                                                    Dependence dependence) {
  const uint64_t cascaded = OG_TRY(erase_edges_of(type, live));
  OG_TRY(for_each_row(snapshot(), type, live, [&](Ordinal ordinal, const Row& row) -> Status {
    OG_TRY(detach_marks(draft_, type.id, row.id, row.marks, dependence));
    return erase_row(type, ordinal, row, std::nullopt);
  }));
  return type.is_edge() ? Erased{.edges = live.size()} : Erased{live.size(), cascaded};
}

Status DraftWriter::promise_endpoint(const EntityType& edge, ColumnId end,
                                     const std::string& node_id) {
  const Schema& schema = snapshot().schema();
  const EntityType& type = *schema.find(end == kSourceColumn ? edge.source : edge.target);
  if (OG_TRY(Endpoints(snapshot(), type.id).find(node_id))) return {};
  Row row{.id = node_id, .values = std::vector<Value>(type.properties.size())};
  row.stream = OG_TRY(exchange_deleted_stream_state(draft_.editor, type.id, node_id, {}));
  const Ordinal ordinal = OG_TRY(store(type, kNoOrdinal, row));
  promised_[type.id].insert(ordinal);
  pending(type).invalid_rows[ordinal] = {Violation::Kind::kMissingEndpoint, edge.id, node_id,
                                         missing_endpoint(schema, edge, end, node_id).message()};
  return {};
}

bool DraftWriter::is_promised(TypeId type, Ordinal ordinal) const {
  const auto entry = promised_.find(type);
  return entry != promised_.end() && entry->second.contains(ordinal);
}

std::vector<TypeId> DraftWriter::promised_types() const {
  std::vector<TypeId> types;
  for (const auto& [type, nodes] : promised_) {
    if (!nodes.empty()) types.push_back(type);
  }
  return types;
}

Result<Snapshot> DraftWriter::without_promised_nodes(std::span<const TypeId> types) const {
  Draft copy = scratch_draft();
  DraftWriter hiding(copy);
  for (const TypeId type : types) {
    const std::set<Ordinal>& nodes = promised_.at(type);
    const std::vector<Ordinal> live =
        OG_TRY(distinct_live_rows(snapshot().table(type), {nodes.begin(), nodes.end()}));
    OG_TRY(hiding.erase_live(*snapshot().schema().find(type), live, {}));
  }
  return copy.editor.snapshot();
}

Status DraftWriter::validate() {
  const std::vector<Violation> found = OG_TRY(violations(1));
  if (found.empty()) return {};
  return Failure(Error(Reason::kConstraintViolation, found.front().message));
}

Result<std::vector<Violation>> DraftWriter::violations(size_t limit) {
  ViolationList list{.limit = limit};
  if (pending_.empty()) return list.found;
  // Kind by kind in the schema's order, so that the first violation does not depend on random ids.
  std::vector<std::pair<const EntityType*, const Pending*>> touched;
  for (const EntityTypePtr& type : snapshot().schema().types) {
    const auto entry = pending_.find(type->id);
    if (entry != pending_.end()) touched.emplace_back(type.get(), &entry->second);
  }
  for (const auto& [type, work] : touched) {
    OG_TRY(check_no_hidden_unique_is_tested(draft_, type->id, work->written));
    for (const auto& [ordinal, violation] : work->invalid_rows) list.add(violation);
  }
  for (const auto& [type, work] : touched) {
    OG_TRY(find_unique_violations(snapshot(), *type, work->written, list));
  }
  for (const auto& [type, work] : touched) {
    OG_TRY(find_cardinality_violations(snapshot(), *type, work->sources, list));
  }
  if (draft_.options.rights.visible.is_everything()) return std::move(list.found);
  const VisibleSchema seen = draft_.options.rights.visible.of(snapshot().shared_schema());
  for (Violation& violation : list.found) {
    violation.message = OG_TRY(message_for_caller(snapshot(), seen, violation));
  }
  return std::move(list.found);
}

Result<Ordinal> DraftWriter::put_alone(const EntityType& type, Ordinal existing, const Row& row) {
  OG_TRY(check_uniques(snapshot().table(type.id), existing, row));
  if (put_touches_cardinality(snapshot().schema(), type, existing == kNoOrdinal)) {
    OG_TRY(validate_on_copy([&](DraftWriter& rehearsal) -> Status {
      OG_TRY(rehearsal.store(type, existing, row));
      return {};
    }));
  }
  if (existing == kNoOrdinal) {
    OG_TRY(exchange_deleted_stream_state(draft_.editor, type.id, row.id, {}));
  }
  return store(type, existing, row);
}

Status DraftWriter::erase_alone(const EntityType& type, Ordinal ordinal,
                                const std::string& stream) {
  const auto write = [&](DraftWriter& writer) -> Status {
    OG_TRY(writer.erase(type, ordinal, stream));
    return {};
  };
  OG_TRY(check_deletion_rights(draft_, type, {&ordinal, 1}));
  if (erase_touches_cardinality(snapshot().schema(), type)) OG_TRY(validate_on_copy(write));
  return write(*this);
}

DraftWriter::Pending& DraftWriter::pending(const EntityType& type) {
  return pending_.try_emplace(type.id, type).first->second;
}

Result<Ordinal> DraftWriter::find_endpoint(const EntityType& edge, ColumnId end,
                                           std::string_view id) const {
  const Endpoints nodes(snapshot(), end == kSourceColumn ? edge.source : edge.target);
  if (const std::optional<Ordinal> ordinal = OG_TRY(nodes.find(id))) return *ordinal;
  return Failure(missing_endpoint(snapshot().schema(), edge, end, id));
}

Status DraftWriter::reserve_for_row() {
  OG_TRY(draft_.check_size(++rows_changed_));
  return memory_.cover(memory_of_changes(draft_.editor, rows_changed_));
}

// Consecutive, so that the rows of one write sort in the order in which they were inserted.
std::string DraftWriter::generate_id() {
  last_generated_id_ = last_generated_id_           ? last_generated_id_->plus(1)
                       : draft_.first_repeatable_id ? *draft_.first_repeatable_id
                                                    : draft_.environment.new_ulid();
  return last_generated_id_->text();
}

Result<Ordinal> DraftWriter::store(const EntityType& type, Ordinal existing, const Row& row) {
  if (existing != kNoOrdinal && type.is_edge() && type.key.empty()) {
    // Adjacency relies on an edge's ordinal keeping its endpoints.
    const Row old = OG_TRY(snapshot().table(type.id).row(existing));
    if (old.source != row.source || old.target != row.target) {
      OG_TRY(erase_row(type, existing, old, std::string()));
      existing = kNoOrdinal;
    }
  }
  if (existing != kNoOrdinal) {
    draft_.editor.replace(type.id, existing, row);
    return existing;
  }
  const Ordinal ordinal = OG_TRY(draft_.editor.add(type.id, row));
  if (type.is_edge()) {
    note_source(type, row.source, true);
    return ordinal;
  }
  for (const EntityTypePtr& edge : snapshot().schema().types) {
    if (edge->source == type.id) note_source(*edge, ordinal, false);
  }
  return ordinal;
}

void DraftWriter::note_written(const EntityType& type, Ordinal ordinal, const Row& row,
                               bool may_collide) {
  Pending& work = pending(type);
  if (const Status checked = work.checker.check(row.values); !checked) {
    work.invalid_rows[ordinal] = {Violation::Kind::kValue, type.id, row.id,
                                  checked.error().message()};
  } else {
    work.invalid_rows.erase(ordinal);
  }
  if (may_collide) work.written.push_back(ordinal);
}

// A source that has only gained edges cannot have fallen below the minimum, so adding to a hub
// does not count its edges unless there is a maximum.
void DraftWriter::note_source(const EntityType& edge, Ordinal source, bool gained) {
  if (gained ? edge.cardinality.maximum.has_value() : edge.cardinality.minimum > 0) {
    pending(edge).sources.push_back(source);
  }
}

Status DraftWriter::erase_row(const EntityType& type, Ordinal ordinal, const Row& row,
                              const std::optional<std::string>& stream) {
  OG_TRY(reserve_for_row());
  draft_.editor.erase(type.id, ordinal, row);
  if (const auto entry = pending_.find(type.id); entry != pending_.end()) {
    entry->second.invalid_rows.erase(ordinal);
  }
  if (type.is_edge()) note_source(type, row.source, false);
  const std::string left =
      stream ? *stream : OG_TRY(moved_stream_state(row.stream, draft_.label.id));
  if (!left.empty()) OG_TRY(exchange_deleted_stream_state(draft_.editor, type.id, row.id, left));
  return {};
}

Result<uint64_t> DraftWriter::erase_edges_of(const EntityType& node_type,
                                             std::span<const Ordinal> nodes) {
  uint64_t erased = 0;
  if (node_type.is_edge()) return erased;
  std::vector<Ordinal> connected;
  for (const EntityTypePtr& edge : snapshot().schema().types) {
    std::vector<Ordinal> edges;
    for (const Direction direction : {Direction::kForward, Direction::kBackward}) {
      if ((direction == Direction::kForward ? edge->source : edge->target) != node_type.id)
        continue;
      AdjacencyReader reader(snapshot().table(edge->id), direction, true);
      OG_TRY(reader.prefetch(nodes));
      for (const Ordinal node : nodes) {
        const Neighbors neighbors = OG_TRY(reader.of(node));
        edges.insert(edges.end(), neighbors.edges.begin(), neighbors.edges.end());
        if (!neighbors.edges.empty()) connected.push_back(node);
      }
    }
    OG_TRY(draft_.check_size(edges.size()));
    if (edges.empty()) continue;
    edges = OG_TRY(distinct_live_rows(snapshot().table(edge->id), std::move(edges)));
    erased += OG_TRY(erase_live(*edge, edges, {})).edges;
  }
  if (connected.empty()) return erased;
  std::ranges::sort(connected);
  connected.erase(std::ranges::unique(connected).begin(), connected.end());
  const Column ids = OG_TRY(snapshot().table(node_type.id).gather(kIdColumn, connected));
  for (const std::string_view id : ids.bytes) OG_TRY(mark_cascade(draft_, node_type.id, id));
  return erased;
}

// On a copy of the snapshot. A savepoint would also copy the changes so far, and so make a long run
// of lone writes quadratic.
Draft DraftWriter::scratch_draft() const {
  return {.base = draft_.base,
          .options = draft_.options,
          .label = draft_.label,
          .now = draft_.now,
          .environment = draft_.environment,
          .editor = SnapshotEditor(snapshot(), draft_.label)};
}

Status DraftWriter::validate_on_copy(const std::function<Status(DraftWriter&)>& write) {
  Draft copy = scratch_draft();
  DraftWriter rehearsal(copy);
  OG_TRY(write(rehearsal));
  return rehearsal.validate();
}

}  // namespace omnigraph
