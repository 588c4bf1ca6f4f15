#include "query/exec/fetch.h"

#include <algorithm>
#include <span>
#include <utility>

#include "query/expr/cells.h"

namespace omnigraph {
namespace {

// Rows that the mutation has deleted are read as they were.
Result<Column> gather_with_deleted(const Execution& execution, TypeId type, ColumnId column,
                                   std::span<const Ordinal> ordinals) {
  Column cells = null_column(execution.snapshot.table(type).layout(column), ordinals.size());
  for (const Snapshot* snapshot : {execution.before_deletes, &execution.snapshot}) {
    const Table& table = snapshot->table(type);
    Selection rows;
    std::vector<Ordinal> live;
    for (uint32_t row = 0; row < ordinals.size(); ++row) {
      if (ordinals[row] >= table.ordinal_limit() || !OG_TRY(table.contains(ordinals[row])))
        continue;
      rows.push_back(row);
      live.push_back(ordinals[row]);
      cells.nulls[row] = 1;
      if (cells.layout == Layout::kWords) cells.words[row] = 0;
    }
    scatter(OG_TRY(table.gather(column, live)), rows, cells);
  }
  return cells;
}

Result<ColumnPtr> fetch_column(const Execution& execution, TypeId type, ColumnId column,
                               const Binding& entities) {
  const Table& table = execution.snapshot.table(type);
  if (entities.row_group) {
    ColumnPtr page = OG_TRY(table.read(*entities.row_group, column));
    return entities.group_rows.empty() ? page : select_cells(*page, entities.group_rows);
  }
  if (ColumnPtr known = execution.recall(table, column, entities.ordinals)) return known;
  if (execution.before_deletes != nullptr) {
    return share(OG_TRY(gather_with_deleted(execution, type, column, entities.ordinals)));
  }
  return share(OG_TRY(table.gather(column, entities.ordinals)));
}

std::vector<Ordinal> ordinals_in(const Column& ends) {
  std::vector<Ordinal> ordinals(ends.size());
  for (size_t row = 0; row < ordinals.size(); ++row) {
    ordinals[row] = ends.is_null(row) ? kNoOrdinal : static_cast<Ordinal>(ends.words[row]);
  }
  return ordinals;
}

Result<ColumnPtr> fetch_of_type(const Execution& execution, const EntityType& type,
                                const Binding& entities, ir::Op field, std::string_view property) {
  if (field == ir::Op::kId) return fetch_column(execution, type.id, kIdColumn, entities);
  if (field == ir::Op::kProperty) {
    const ColumnId column = type.properties[*type.index_of(property)].column;
    return fetch_column(execution, type.id, column, entities);
  }
  if (field == ir::Op::kTypeName) {
    Column names(Layout::kBytes);
    const std::string_view name = names.store(type.name);
    for (const Ordinal ordinal : entities.ordinals) {
      ordinal == kNoOrdinal ? names.append_null() : names.append_view(name);
    }
    return share(std::move(names));
  }
  const bool is_source = field == ir::Op::kSourceId;
  const ColumnId end = is_source ? kSourceColumn : kTargetColumn;
  const ColumnPtr ends = OG_TRY(fetch_column(execution, type.id, end, entities));
  const Binding nodes{.ordinals = ordinals_in(*ends)};
  return fetch_column(execution, is_source ? type.source : type.target, kIdColumn, nodes);
}

}  // namespace

Result<ColumnPtr> fetch_field(const Execution& execution, const Binding& entities, ir::Op field,
                              std::string_view property) {
  return fetch_field(execution, execution.query.variables[entities.variable].types, entities, field,
                     property);
}

Result<ColumnPtr> fetch_field(const Execution& execution, std::span<const EntityType* const> types,
                              const Binding& entities, ir::Op field, std::string_view property) {
  if (types.size() == 1) return fetch_of_type(execution, *types[0], entities, field, property);

  Column cells = null_column(Layout::kBytes, entities.ordinals.size());
  for (uint32_t place = 0; place < types.size(); ++place) {
    Selection rows;
    for (uint32_t row = 0; row < entities.ordinals.size(); ++row) {
      if (entities.type_at(row) == place) rows.push_back(row);
    }
    const ColumnPtr part =
        OG_TRY(fetch_of_type(execution, *types[place], entities.select(rows), field, property));
    if (place == 0) cells = null_column(part->layout, entities.ordinals.size());
    scatter(*part, rows, cells);
  }
  return share(std::move(cells));
}

Result<Binding> fetch_ends(const Execution& execution, const Binding& edges, ColumnId end,
                           ir::VariableId nodes) {
  const TypeId type = execution.table_of(edges.variable).type().id;
  const ColumnPtr ends = OG_TRY(fetch_column(execution, type, end, edges));
  return Binding{nodes, ordinals_in(*ends)};
}

Column identities_of(const Execution& execution, const Binding& entities) {
  Column identities;
  const size_t size = entities.ordinals.size();
  identities.words.assign(entities.ordinals.begin(), entities.ordinals.end());
  const ir::Variable& variable = execution.query.variables[entities.variable];
  if (variable.kind == ir::Variable::Kind::kEdge && !variable.types.empty()) {
    // Two edge variables may list different types, so they are numbered as the schema has them.
    const std::vector<EntityTypePtr>& declared = execution.query.schema->types;
    std::vector<int64_t> numbers;
    for (const EntityType* type : variable.types) {
      const auto is_it = [&](const EntityTypePtr& one) { return one->id == type->id; };
      numbers.push_back((std::ranges::find_if(declared, is_it) - declared.begin()) << 32);
    }
    for (size_t row = 0; row < size; ++row) identities.words[row] |= numbers[entities.type_at(row)];
  }
  Ordinal largest = 0;
  for (const Ordinal ordinal : entities.ordinals) largest = std::max(largest, ordinal);
  if (largest != kNoOrdinal) return identities;
  identities.nulls.resize(size);
  for (size_t row = 0; row < size; ++row) {
    if (entities.ordinals[row] != kNoOrdinal) continue;
    identities.nulls[row] = 1;
    identities.words[row] = 0;
  }
  return identities;
}

}  // namespace omnigraph
