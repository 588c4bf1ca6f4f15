#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "lang/ir/ir.h"
#include "lang/schema/schema.h"
#include "value/type.h"

// Nodes and edges as values, which is how lists hold them. Such a value means something only in the
// snapshot that it came from, so it never leaves a query.
namespace omnigraph::ir {

// The place of the row's type in the schema, above its ordinal.
inline int64_t entity_word(const Schema& schema, const EntityType& type, uint32_t ordinal) {
  const auto is_it = [&](const EntityTypePtr& one) { return one->id == type.id; };
  return (std::ranges::find_if(schema.types, is_it) - schema.types.begin()) << 32 | ordinal;
}
inline uint32_t ordinal_of_entity(int64_t word) { return static_cast<uint32_t>(word); }

// The type of a list of the nodes or edges that the variable can hold.
inline Type list_of(const Variable& entity) {
  Type type{.scalar = entity.kind == Variable::Kind::kNode ? Scalar::kNode : Scalar::kEdge,
            .shape = Shape::kList};
  for (const EntityType* one : entity.types) type.tables.push_back(one->table_key());
  return type;
}

// A variable for one of the nodes or edges that a value of the type holds.
inline Variable variable_for(const Schema& schema, const Type& type) {
  Variable entity{.kind =
                      type.scalar == Scalar::kNode ? Variable::Kind::kNode : Variable::Kind::kEdge};
  for (const std::string& key : type.tables) entity.types.push_back(schema.find_table(key));
  return entity;
}

// The ids of the nodes or edges of a value, by which it is ordered.
inline Expr ids_of(Expr entities) {
  Expr ids{.op = Op::kMember,
           .type = {.shape = entities.type.shape, .nullable = entities.type.nullable},
           .property = "@id"};
  ids.arguments.push_back(std::move(entities));
  return ids;
}

}  // namespace omnigraph::ir
