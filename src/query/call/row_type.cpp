#include "query/call/row_type.h"

#include <span>
#include <utility>

namespace omnigraph {
namespace {

Json type_as_json(const Type& type) {
  if (type.is_vector())
    return Type{.scalar = type.scalar, .shape = type.shape, .dimensions = type.dimensions}.text();
  if (type.is_list()) return Json::array({type_as_json(type.element())});
  if (type.scalar != Scalar::kObject) return scalar_name(type.scalar);
  Json::Object members;
  for (const TypeField& field : type.fields)
    members.emplace_back(field.name, type_as_json(field.type));
  return members;
}

Json types_of_columns(std::span<const ResultColumn> columns, Json::Object members = {}) {
  for (const ResultColumn& column : columns) {
    if (column.entity.empty()) {
      members.emplace_back(column.name, type_as_json(column.type));
      continue;
    }
    Json entity = types_of_columns(column.members, {{"@id", scalar_name(Scalar::kString)}});
    members.emplace_back(column.name, column.type.is_list() ? Json::array({entity}) : entity);
  }
  return members;
}

}  // namespace

Json row_type_of(const QueryResult& rows) { return types_of_columns(rows.columns); }

}  // namespace omnigraph
