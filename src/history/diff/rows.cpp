#include "history/diff/rows.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "blob/blob_value.h"
#include "lang/migration/conversion.h"
#include "table/endpoints.h"
#include "table/table_diff.h"
#include "value/value_json.h"
#include "write/migrate/value_converter.h"
#include "write/stream_state.h"

namespace omnigraph {
namespace {

Result<Column> endpoint_ids(const Endpoints& nodes, const std::vector<Row>& edges,
                            Ordinal Row::* end) {
  std::vector<Ordinal> ordinals;
  for (const Row& edge : edges) ordinals.push_back(edge.*end);
  return nodes.ids_of(ordinals);
}

// No table holds a list of lists, so this equals no stored value.
Value unconverted(const Value& value, const Type& type) {
  const Value text(value_to_json(value, type).text());
  return Value(Value::List(1, Value(Value::List(1, text))));
}

// The property's value in each of the rows of `stored`, which it takes from them.
Result<std::vector<Value>> take_values(const Snapshot& state, const EntityType& stored,
                                       std::vector<Row>& rows, const Property& property) {
  const std::optional<size_t> place = place_of(stored, property);
  if (!place) return std::vector<Value>(rows.size(), OG_TRY(value_of_older_rows(property, state)));
  std::vector<Value> values;
  values.reserve(rows.size());
  for (Row& row : rows) values.push_back(std::move(row.values[*place]));
  const Property& old = stored.properties[*place];
  if (old.type.scalar == property.type.scalar && needs_no_conversion(old, property)) return values;
  ValueConverter::Converted converted =
      OG_TRY(ValueConverter(old, property, state).convert(values));
  for (size_t row = 0; row < rows.size(); ++row) {
    values[row] = converted[row] ? *std::move(converted[row]) : unconverted(values[row], old.type);
  }
  return values;
}

// Makes rows of `stored` into rows of `type`.
Status convert_values(const Snapshot& state, const EntityType& stored, const EntityType& type,
                      std::vector<Row>& rows) {
  if (rows.empty() || &stored == &type || stored.properties == type.properties) return {};
  std::vector<std::vector<Value>> columns;
  for (const Property& property : type.properties) {
    columns.push_back(OG_TRY(take_values(state, stored, rows, property)));
  }
  for (size_t row = 0; row < rows.size(); ++row) {
    rows[row].values.clear();
    for (std::vector<Value>& column : columns) rows[row].values.push_back(std::move(column[row]));
  }
  return {};
}

// A row that both tables share still differs if they read a property from different columns, as
// they do on either side of a drop. A column that `left` has yet to use is null in every shared
// row.
Status append_ids_in_moved_columns(const Table& left, const Table& right,
                                   std::vector<std::string>& ids) {
  const EntityType& left_type = left.type();
  for (const Property& property : right.type().properties) {
    if (const auto place = place_of(left_type, property)) {
      const ColumnId left_column = left_type.properties[*place].column;
      if (left_column == property.column) continue;
      OG_TRY(append_ids_with_value(left, left_column, ids));
    }
    if (property.column < left_type.next_column) {
      OG_TRY(append_ids_with_value(right, property.column, ids));
    }
  }
  return {};
}

}  // namespace

std::optional<size_t> place_of(const EntityType& type, const Property& property) {
  const auto place = type.index_of(property.id);
  return place && route_between(type.properties[*place], property) ? place : std::nullopt;
}

const std::string* unconverted_text(const Value& value) {
  const auto holds_one = [](const Value& list) {
    return list.kind() == Value::Kind::kList && list.as_list().size() == 1;
  };
  if (!holds_one(value) || !holds_one(value.as_list()[0])) return nullptr;
  return &value.as_list()[0].as_list()[0].as_string();
}

bool RowVersion::holds(const std::optional<Entity>& other) const {
  if (!entity || !other) return !entity && !other;
  return entity->id == other->id && entity->source_id == other->source_id &&
         entity->target_id == other->target_id &&
         std::ranges::equal(entity->values, other->values, has_same_content);
}

const Table* find_declared_table(const Snapshot& state, TypeId type) {
  return state.schema().find(type) != nullptr ? &state.table(type) : nullptr;
}

Result<std::vector<RowVersion>> read_versions(const Snapshot& state, const EntityType& type,
                                              std::span<const std::string> ids) {
  std::vector<RowVersion> versions(ids.size());
  const Table* table = find_declared_table(state, type.id);
  if (table == nullptr) return versions;
  const EntityType& stored = table->type();

  const std::vector<std::string_view> keys(ids.begin(), ids.end());
  const std::vector<Ordinal> found = OG_TRY(table->find_many(keys));
  std::vector<Ordinal> live = found;
  std::erase(live, kNoOrdinal);
  std::vector<Row> rows = OG_TRY(table->rows(live));
  Column sources;
  Column targets;
  if (stored.is_edge()) {
    sources = OG_TRY(endpoint_ids({state, stored.source}, rows, &Row::source));
    targets = OG_TRY(endpoint_ids({state, stored.target}, rows, &Row::target));
  }

  OG_TRY(convert_values(state, stored, type, rows));
  size_t next = 0;
  for (size_t index = 0; index < ids.size(); ++index) {
    RowVersion& version = versions[index];
    if (found[index] == kNoOrdinal) {
      version.stream = OG_TRY(find_stream_state(state, stored.id, ids[index]));
      continue;
    }
    Row& row = rows[next];
    Entity& entity = version.entity.emplace();
    entity.id = ids[index];
    entity.values = std::move(row.values);
    if (stored.is_edge()) {
      entity.source_id = sources.bytes[next];
      entity.target_id = targets.bytes[next];
    }
    version.stream = std::move(row.stream);
    version.marks = std::move(row.marks);
    ++next;
  }
  return versions;
}

Projection::Projection(const EntityType& from, const EntityType& to) : from_(&from), to_(&to) {
  for (const Property& property : to.properties) places_.push_back(place_of(from, property));
}

std::vector<Value> Projection::operator()(std::vector<Value> values) const {
  std::vector<Value> projected(places_.size());
  for (size_t place = 0; place < places_.size(); ++place) {
    if (!places_[place] || values[*places_[place]].is_null()) continue;
    Value& value = values[*places_[place]];
    const Type& from = from_->properties[*places_[place]].type;
    const Type& to = to_->properties[place].type;
    if (!keeps_cells(from, to)) {
      projected[place] = unconverted(value, from);
    } else if (from.scalar == to.scalar) {
      projected[place] = std::move(value);
    } else {
      projected[place] = equal_value_of(value, to).value_or(unconverted(value, from));
    }
  }
  return projected;
}

Status append_ids_with_value(const Table& table, ColumnId column, std::vector<std::string>& ids) {
  for (size_t index = 0; index < table.row_group_count(); ++index) {
    const RowGroup row_group = OG_TRY(table.row_group(index));
    const ColumnPtr cells = OG_TRY(table.read(row_group, column));
    std::vector<Ordinal> filled;
    for (size_t row = 0; row < row_group.ordinals.size(); ++row) {
      if (!cells->is_null(row)) filled.push_back(row_group.ordinals[row]);
    }
    const Column found = OG_TRY(table.gather(kIdColumn, filled));
    ids.insert(ids.end(), found.bytes.begin(), found.bytes.end());
  }
  return {};
}

Status append_changed_ids(const Snapshot& left, const Snapshot& right, TypeId type,
                          std::vector<std::string>& ids) {
  const Table* left_table = find_declared_table(left, type);
  const Table* right_table = find_declared_table(right, type);
  if (left_table == nullptr || right_table == nullptr) {
    const Table* only = left_table != nullptr ? left_table : right_table;
    return only != nullptr ? append_ids_with_value(*only, kIdColumn, ids) : Status();
  }
  if (left_table->last_commit() != right_table->last_commit()) {
    for (DiffCandidate& candidate : OG_TRY(diff_candidates(*left_table, *right_table))) {
      ids.push_back(std::move(candidate.id));
    }
  }
  return append_ids_in_moved_columns(*left_table, *right_table, ids);
}

void sort_distinct(std::vector<std::string>& ids) {
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

}  // namespace omnigraph
