#include <algorithm>
#include <optional>
#include <utility>

#include "base/hash_map.h"
#include "base/memory_budget.h"
#include "base/strings.h"
#include "query/expr/cells.h"
#include "value/value_size.h"
#include "write/kept_values.h"
#include "write/mutation/growing_values.h"
#include "write/mutation/mutation_attempt.h"

// `insert`, `upsert` and `replace`.
namespace omnigraph {
namespace {

// The rows of a match in which no key comes twice.
struct UpsertRound {
  Selection rows;
  Selection keys;  // for each row; keys are numbered in the order in which they first come
};

// Round n has the n-th row of each key.
std::vector<UpsertRound> upsert_rounds(const Selection& firsts) {
  std::vector<UpsertRound> rounds;
  Selection key_of(firsts.size());
  Selection rows_seen;  // by key
  for (uint32_t row = 0; row < firsts.size(); ++row) {
    if (firsts[row] == row) {
      key_of[row] = static_cast<uint32_t>(rows_seen.size());
      rows_seen.push_back(0);
    }
    const uint32_t key = key_of[firsts[row]];
    const uint32_t round = rows_seen[key]++;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].rows.push_back(row);
    rounds[round].keys.push_back(key);
  }
  return rounds;
}

// One of a statement's `row_reads`, for some of the entities.
Binding bind_row_read(const ir::Let& read, const EntityType& type,
                      const std::vector<Entity>& entities, const Selection& chosen) {
  const ir::Op field = read.value.op;
  Column cells(layout_of(read.value.type));
  const std::optional<size_t> property = type.index_of(read.value.property);
  for (const uint32_t place : chosen) {
    const Entity& entity = entities[place];
    if (property) {
      cells.append(entity.values[*property]);
    } else {
      cells.append_copy(field == ir::Op::kId         ? entity.id
                        : field == ir::Op::kSourceId ? entity.source_id
                                                     : entity.target_id);
    }
  }
  return {.variable = read.variable, .values = share(std::move(cells))};
}

}  // namespace

// Each key is put once. Its repeats must agree, unless the statement is an upsert that reads its
// row.
Status MutationAttempt::insert(const ir::Statement& statement, Batch& rows) {
  const EntityType& type = *target_types(statement).front();
  OG_TRY(writer_.check_size(rows.size));
  NewRows added = OG_TRY(new_rows(statement, rows));

  Selection distinct;
  for (uint32_t row = 0; row < rows.size; ++row) {
    const uint32_t first = type.key.empty() ? row : added.firsts[row];
    if (first == row) {
      distinct.push_back(row);
    } else if (statement.row_reads.empty()) {
      OG_TRY(added.assigned.check_agree(type, added.ids[row], first, row));
    }
  }
  OG_TRY(put_rows(statement, rows, distinct, added));
  count(type, distinct.size());
  for (size_t row = 0; row < added.firsts.size(); ++row) {
    added.ordinals[row] = added.ordinals[added.firsts[row]];
  }
  rows.bind({.variable = statement.target, .ordinals = std::move(added.ordinals)});
  return return_rows(statement, rows);
}

Entity MutationAttempt::NewRows::entity(const EntityType& type, size_t row) const {
  Entity made{.values = std::vector<Value>(type.properties.size())};
  // Assignments then take their place, and so do the values of a row that an upsert meets.
  fill_defaults(type, made.values, [](size_t) { return false; });
  assigned.copy_into(made.values, row);
  if (row < ids.size()) made.id = ids[row];
  if (type.is_edge()) {
    made.source_id = sources[row].as_string();
    made.target_id = targets[row].as_string();
  }
  return made;
}

Result<MutationAttempt::NewRows> MutationAttempt::new_rows(const ir::Statement& statement,
                                                           const Batch& rows) {
  const EntityType& type = *target_types(statement).front();
  NewRows added;
  const Snapshot* visible = OG_TRY(visible_to(statement));
  const Part part = statement.row_reads.empty() ? Part::kAll : Part::kKey;
  added.assigned = OG_TRY(assign(*visible, statement, type, rows, part));
  added.sources = OG_TRY(endpoint_ids(statement, kSourceColumn, rows));
  added.targets = OG_TRY(endpoint_ids(statement, kTargetColumn, rows));
  added.ordinals.resize(rows.size);
  if (type.key.empty()) return added;

  Entity key{.values = std::vector<Value>(type.properties.size())};
  HashMap<std::string_view, uint32_t> first_row_of;
  added.ids.reserve(rows.size);  // so that the views of them last
  if (rows.size > 1) first_row_of.reserve(rows.size);
  for (uint32_t row = 0; row < rows.size; ++row) {
    for (size_t index = 0; index < added.assigned.properties.size(); ++index) {
      const size_t place = added.assigned.properties[index];
      if (std::ranges::count(type.key, type.properties[place].column) == 0) continue;
      key.values[place] = added.assigned.values[index][row];
    }
    if (type.is_edge()) {
      key.source_id = added.sources[row].as_string();
      key.target_id = added.targets[row].as_string();
    }
    const std::string& id = added.ids.emplace_back(OG_TRY(key_id(type, key)));
    added.firsts.push_back(rows.size == 1 ? 0 : first_row_of.emplace(id, row).first->second);
  }
  return added;
}

Status MutationAttempt::put_rows(const ir::Statement& statement, const Batch& rows,
                                 const Selection& distinct, NewRows& added) {
  const EntityType& type = *target_types(statement).front();
  const std::vector<PropertyId> if_new = dependence(statement, type, false);
  const std::vector<PropertyId> if_replacing = dependence(statement, type, true);
  const EntityType& seen = *query_.variables[statement.target].types.front();
  const bool is_upsert = statement.kind == ir::Statement::Kind::kUpsert;
  const bool keeps_hidden = !type.key.empty() && seen.properties.size() < type.properties.size();
  const bool meets_row = statement.if_absent || is_upsert || keeps_hidden;
  const bool tells_replacing = !type.key.empty() && if_new != if_replacing;

  // Looking many rows up together also fetches their pages together.
  std::vector<Ordinal> existing(distinct.size(), kNoOrdinal);
  if (meets_row || tells_replacing || (!type.key.empty() && distinct.size() > 1)) {
    std::vector<std::string_view> ids;
    ids.reserve(distinct.size());
    for (const uint32_t row : distinct) ids.emplace_back(added.ids[row]);
    existing = OG_TRY(find_rows(type, ids));
  }
  std::vector<Entity> computed;
  if (!statement.row_reads.empty()) {
    computed.reserve(distinct.size());
    for (const uint32_t row : distinct) computed.push_back(added.entity(type, row));
    OG_TRY(read_stored_values(statement, existing, computed));
    OG_TRY(assign_in_turn(statement, rows, added.firsts, computed));
  }
  std::vector<bool> is_given(meets_row ? type.properties.size() : 0);
  for (size_t index = 0; index < statement.assignments.size() && meets_row; ++index) {
    is_given[*type.index_of(statement.assignments[index].property)] = true;
  }
  // What the caller cannot see, it does not mean to replace.
  for (size_t index = 0; index < seen.properties.size() && keeps_hidden && !is_upsert; ++index) {
    is_given[*type.index_of(seen.properties[index].id)] = true;
  }

  for (size_t place = 0; place < distinct.size(); ++place) {
    if (place % kRowsPerGroup == kRowsPerGroup - 1) OG_TRY(interrupt_.check());
    Entity entity =
        computed.empty() ? added.entity(type, distinct[place]) : std::move(computed[place]);
    const bool exists = existing[place] != kNoOrdinal;
    if (exists && meets_row)
      OG_TRY(meet_existing_row(statement, existing[place], is_given, entity));
    // Deleting a row and inserting it again replaces it too.
    const bool replaces =
        tells_replacing && (exists || (!if_replacing.empty() &&
                                       OG_TRY(writer_.base().table(type.id).find(entity.id))));
    added.ordinals[distinct[place]] =
        OG_TRY(writer_.put(type, std::move(entity), {}, replaces ? if_replacing : if_new)).ordinal;
  }
  return {};
}

// Gives the entities that exist the stored values which the upsert reads.
Status MutationAttempt::read_stored_values(const ir::Statement& statement,
                                           std::span<const Ordinal> existing,
                                           std::vector<Entity>& entities) const {
  const EntityType& type = *target_types(statement).front();
  for (const ir::Let& read : statement.row_reads) {
    if (read.value.op != ir::Op::kProperty) continue;
    const size_t index = *type.index_of(read.value.property);
    const Property& property = type.properties[index];
    const Column stored = OG_TRY(snapshot().table(type.id).gather(property.column, existing));
    for (size_t place = 0; place < entities.size(); ++place) {
      if (existing[place] == kNoOrdinal) continue;
      entities[place].values[index] = stored.value(place, property.type);
    }
  }
  return {};
}

// Applies an upsert's assignments to each key's entity, once for each row that has the key. Only
// the last state is put, so the log does not grow with the repeats.
Status MutationAttempt::assign_in_turn(const ir::Statement& statement, const Batch& rows,
                                       const Selection& firsts, std::vector<Entity>& entities) {
  const EntityType& type = *target_types(statement).front();
  const Snapshot* visible = OG_TRY(visible_to(statement));
  MemoryReservation memory;
  std::vector<uint64_t> bytes_of_key(entities.size());
  uint64_t held_bytes = 0;
  const std::vector<UpsertRound> rounds = upsert_rounds(firsts);
  std::optional<GrowingValues> growing;
  if (rounds.size() > 1) growing.emplace(statement, type, entities.size());
  for (const UpsertRound& round : rounds) {
    OG_TRY(interrupt_.check());
    if (&round != rounds.data()) {
      for (const uint32_t key : round.keys) growing->set_aside(key, entities[key].values);
    }
    Batch batch = rows.select(round.rows);
    for (const ir::Let& read : statement.row_reads) {
      batch.bind(bind_row_read(read, type, entities, round.keys));
    }
    Assigned assigned = OG_TRY(assign(*visible, statement, type, batch, Part::kRest));
    for (size_t row = 0; row < batch.size; ++row) {
      const uint32_t key = round.keys[row];
      held_bytes -= std::exchange(bytes_of_key[key], 0);
      for (size_t index = 0; index < assigned.properties.size(); ++index) {
        Value& value = assigned.values[index][row];
        bytes_of_key[key] += heap_bytes(value);
        entities[key].values[assigned.properties[index]] = std::move(value);
      }
      held_bytes += bytes_of_key[key];
    }
    const uint64_t all_bytes = held_bytes + (growing ? growing->size_bytes() : 0);
    if (all_bytes > memory_limit_bytes_) {
      return over_limit("query_memory_bytes", memory_limit_bytes_, all_bytes);
    }
    OG_TRY(memory.cover(all_bytes));
  }
  for (size_t key = 0; growing && key < entities.size(); ++key) {
    growing->restore(key, entities[key].values);
  }
  return {};
}

// kNoOrdinal for a row that is absent, or only promised.
Result<std::vector<Ordinal>> MutationAttempt::find_rows(
    const EntityType& type, std::span<const std::string_view> ids) const {
  const Table& table = snapshot().table(type.id);
  std::vector<Ordinal> found = ids.size() == 1
                                   ? std::vector{OG_TRY(table.find(ids[0])).value_or(kNoOrdinal)}
                                   : OG_TRY(table.find_many(ids));
  for (Ordinal& ordinal : found) {
    if (writer_.is_promised(type.id, ordinal)) ordinal = kNoOrdinal;
  }
  return found;
}

Result<std::vector<Value>> MutationAttempt::endpoint_ids(const ir::Statement& statement,
                                                         ColumnId end, const Batch& rows) {
  const EntityType& edge = *target_types(statement).front();
  if (!edge.is_edge()) return {};
  const bool is_source = end == kSourceColumn;
  const Snapshot* visible = OG_TRY(visible_to(statement));
  std::vector<Value> ids = OG_TRY(
      evaluator_.evaluate(*visible, is_source ? *statement.source_id : *statement.target_id, rows));
  if (std::ranges::any_of(ids, &Value::is_null)) {
    return fail(Reason::kConstraintViolation, "the endpoint '{}' of a {} edge cannot be null",
                is_source ? "from" : "to", edge.name);
  }
  const TypeId nodes = is_source ? edge.source : edge.target;
  // The edges are put one by one, which on an object store would take round trips for each.
  if (ids.size() > 1 && !snapshot().store().objects().directory()) {
    std::vector<std::string_view> texts;
    texts.reserve(ids.size());
    for (const Value& id : ids) texts.emplace_back(id.as_string());
    OG_TRY(snapshot().table(nodes).find_many(texts));
  }
  const auto last_insert = last_inserts().find(nodes);
  if (last_insert != last_inserts().end() && last_insert->second > statements_begun_) {
    has_promises_ = true;
    for (const Value& id : ids) OG_TRY(writer_.promise_endpoint(edge, end, id.as_string()));
  }
  return ids;
}

const std::map<TypeId, size_t>& MutationAttempt::last_inserts() {
  if (!last_inserts_.empty()) return last_inserts_;
  size_t number = 0;
  for (const ir::Write& write : query_.writes) {
    for (const ir::Statement& statement : write.statements) {
      ++number;
      if (statement.is_insert()) last_inserts_[target_types(statement).front()->id] = number;
    }
  }
  return last_inserts_;
}

// `if absent` refuses the row that has the entity's id, and `upsert` keeps the values that it does
// not name. Any other insert replaces that row without reading it, unless part of it is hidden.
Status MutationAttempt::meet_existing_row(const ir::Statement& statement, Ordinal existing,
                                          const std::vector<bool>& is_given, Entity& entity) {
  const EntityType& type = *target_types(statement).front();
  if (statement.if_absent) {
    return guard_failure(&type,
                         fmt::format("{} {} already exists", type.name, in_quotes(entity.id)),
                         "absent", "present", entity.id, Json::object());
  }
  if (std::ranges::count(is_given, false) == 0) return {};
  const Row old = OG_TRY(snapshot().table(type.id).row(existing));
  keep_values_not_given(type, old.values, entity.values,
                        [&](size_t place) { return is_given[place]; });
  return {};
}

}  // namespace omnigraph
