#include "lang/schema/defaults.h"

#include <algorithm>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "base/json.h"
#include "base/strings.h"
#include "lang/schema/check_pattern.h"
#include "lang/schema/range.h"
#include "text/json_document.h"
#include "text/json_values.h"

namespace omnigraph::syntax {
namespace {

Json json_of_constant(const Value& constant) {
  switch (constant.kind()) {
    case Value::Kind::kBool: return constant.as_bool();
    case Value::Kind::kInt: return constant.as_int();
    case Value::Kind::kUInt: return constant.as_uint();
    case Value::Kind::kFloat: return constant.as_float();
    case Value::Kind::kString: return constant.as_string();
    default: break;
  }
  Json::Array items;
  for (const Value& item : constant.as_list()) items.push_back(json_of_constant(item));
  return Json(std::move(items));
}

}  // namespace

Result<Value> read_default(const Annotation& written, const Property& property) {
  const Type& type = property.type;
  if (written.argument.is_null() || !written.options.empty()) {
    return fail(Reason::kInvalidSchema, "it takes one value, as in @default(0)");
  }
  if (type.is(Scalar::kBlob)) return fail(Reason::kInvalidSchema, "a Blob cannot have one");
  // The grammar has no objects, so a string holds JSON text, as a CSV cell does.
  const bool is_document =
      type.is(Scalar::kJson) && written.argument.kind() == Value::Kind::kString;
  Value value = OG_TRY(is_document ? parse_json_document(written.argument.as_string())
                                   : value_from_json(json_of_constant(written.argument), type));
  if (value.is_null()) return fail(Reason::kInvalidSchema, "it cannot be null");
  if (type.is_enum() && !std::ranges::binary_search(type.enum_values, value.as_string())) {
    return fail(Reason::kInvalidSchema, "{} is not in {}", in_quotes(value.as_string()),
                type.text());
  }
  return value;
}

Status check_default(const EntityType& type, const Property& property) {
  const Value& value = property.default_value;
  if (std::ranges::count(type.key, property.column) > 0) {
    return fail(Reason::kInvalidSchema, "a member of a @key names its row, and must be given");
  }
  if (property.annotation("embed") != nullptr) {
    return fail(Reason::kInvalidSchema, "an @embed vector is made from its text");
  }
  const auto numbers = property.type.is_list() ? std::span(value.as_list()) : std::span(&value, 1);
  for (const RangeConstraint& range : type.ranges) {
    const auto fits = [&](const Value& number) {
      return compare_to_range(number, property.type.scalar, range) == 0;
    };
    if (range.column == property.column && !std::ranges::all_of(numbers, fits)) {
      return fail(Reason::kInvalidSchema, "it lies outside the property's @range");
    }
  }
  for (const CheckConstraint& check : type.checks) {
    if (check.column == property.column && !check.compiled().matches(value.as_string())) {
      return fail(Reason::kInvalidSchema, "it does not match the property's @check");
    }
  }
  return {};
}

}  // namespace omnigraph::syntax
