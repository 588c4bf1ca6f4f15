#include "api/type_json.h"

#include <string_view>
#include <utility>

namespace omnigraph {
namespace {

std::string_view value_kind_name(Scalar scalar) {
  switch (scalar) {
    case Scalar::kString: return "string";
    case Scalar::kBool: return "bool";
    case Scalar::kI32:
    case Scalar::kU32: return "int";
    case Scalar::kI64:
    case Scalar::kU64: return "bigint";
    case Scalar::kF32:
    case Scalar::kF64: return "float";
    case Scalar::kDate: return "date";
    case Scalar::kDateTime: return "datetime";
    case Scalar::kBlob: return "blob";
    case Scalar::kJson: return "json";
    case Scalar::kNode:
    case Scalar::kEdge:
    case Scalar::kObject: break;
  }
  return "object";
}

}  // namespace

Json type_json(const Type& type) {
  const std::string_view scalar = value_kind_name(type.scalar);
  Json described = Json::object({{"kind", scalar}});
  if (type.is_list()) described.set("kind", "list").set("item_kind", scalar);
  if (type.is_vector()) described.set("kind", "vector").set("vector_dim", type.dimensions);
  described.set("nullable", type.nullable);
  Json fields;
  for (const TypeField& field : type.fields) {
    fields.push(type_json(field.type).set("name", field.name));
  }
  if (!fields.is_null()) described.set("fields", std::move(fields));
  return described;
}

}  // namespace omnigraph
