#include "mcp/example_parts.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include <fmt/ranges.h>

#include "base/strings.h"
#include "lang/gq.h"

namespace omnigraph {
namespace {

// Far from the small numbers that stored keys tend to be.
constexpr size_t kFirstSampleKey = 900'000;

// Between two variables these would not be read as an edge type.
constexpr std::string_view kOperatorWords[] = {
    "and",  "or",       "not", "is",   "null",  "in",     "contains", "starts_with", "ends_with",
    "true", "optional", "let", "from", "where", "return", "case",     "false"};

double bound_as_number(const Value& bound) {
  if (bound.kind() == Value::Kind::kInt) return static_cast<double>(bound.as_int());
  if (bound.kind() == Value::Kind::kUInt) return static_cast<double>(bound.as_uint());
  return bound.as_float();
}

Json number_within(const RangeConstraint& range, bool is_integer) {
  const bool has_minimum = !range.minimum.is_null();
  const Value& bound = has_minimum ? range.minimum : range.maximum;
  if (is_integer && bound.kind() == Value::Kind::kInt) return bound.as_int();
  if (is_integer && bound.kind() == Value::Kind::kUInt) return bound.as_uint();
  const double number = bound_as_number(bound);
  if (is_integer) return has_minimum ? std::ceil(number) : std::floor(number);
  // A bound itself may round to an F32 outside the range.
  if (!has_minimum) return number - 1;
  return range.maximum.is_null() ? number + 1 : (number + bound_as_number(range.maximum)) / 2;
}

Json sample_scalar(const EntityType& owner, const Property& property, const Type& type,
                   size_t variant) {
  if (type.is_enum()) return type.enum_values[variant % type.enum_values.size()];
  if (type.is_numeric()) {
    if (const auto* range = range_of(owner, property)) {
      return number_within(*range, type.is_integer());
    }
    return variant + (is_identifying(owner, property) ? kFirstSampleKey : 0);
  }
  switch (type.scalar) {
    case Scalar::kBool: return variant % 2 == 1;
    case Scalar::kDate: return fmt::format("2001-02-0{}", variant + 1);
    case Scalar::kDateTime: return fmt::format("2001-02-0{}T08:00:00Z", variant + 1);
    case Scalar::kBlob: return "base64:" + to_base64("example");
    case Scalar::kJson: return Json::object({{"kind", "example"}});
    default: return fmt::format("example-{}", variant);
  }
}

}  // namespace

std::vector<const EntityType*> types_in_order(const ExampleSubject& subject, EntityKind kind) {
  std::vector<const EntityType*> types;
  for (const EntityTypePtr& type : subject.schema->types) {
    if (type->kind == kind) types.push_back(type.get());
  }
  const EntityType* preferred = subject.preferred;
  if (preferred == nullptr) return types;
  std::ranges::stable_sort(types, {}, [&](const EntityType* type) {
    if (type == preferred) return 0;
    if (type->kind == preferred->kind) return 3;
    const auto [edge, node] =
        type->is_edge() ? std::pair(type, preferred) : std::pair(preferred, type);
    return edge->source == node->id ? 1 : edge->target == node->id ? 2 : 3;
  });
  return types;
}

const Property* find_property(const EntityType& type,
                              const std::function<bool(const Property&)>& passes) {
  const auto found = std::ranges::find_if(type.properties, passes);
  return found == type.properties.end() ? nullptr : &*found;
}

bool is_identifying(const EntityType& type, const Property& property) {
  const auto has_it = [&](const Members& members) {
    return std::ranges::count(members, property.column) > 0;
  };
  return has_it(type.key) || std::ranges::any_of(type.uniques, has_it);
}

const RangeConstraint* range_of(const EntityType& type, const Property& property) {
  const auto found = std::ranges::find_if(type.ranges, [&](const RangeConstraint& range) {
    return range.column == property.column && !(range.minimum.is_null() && range.maximum.is_null());
  });
  return found == type.ranges.end() ? nullptr : &*found;
}

Json sample_value(const EntityType& type, const Property& property, size_t variant) {
  if (property.type.is_vector()) {
    Json::Array numbers(property.type.dimensions, Json(0));
    numbers[variant % numbers.size()] = 1;
    return numbers;
  }
  if (!property.type.is_list()) return sample_scalar(type, property, property.type, variant);
  return Json::array({sample_scalar(type, property, property.type.element(), variant)});
}

std::string parameter_type(const Property& property) {
  Type type = property.type;
  type.nullable = false;
  type.enum_values.clear();
  // A String can be assigned to a Blob, and unlike it can be the field of an object.
  return type.is(Scalar::kBlob) ? "String" : type.text();
}

std::string label_of(const EntityType& type) {
  const auto place = type.key.size() == 1 ? type.index_of(type.key.front()) : std::nullopt;
  return place ? type.properties[*place].name : "@id";
}

std::string traversal_name(const EntityType& edge) {
  if (std::ranges::count(kOperatorWords, ascii_lower(edge.name)) > 0) return '"' + edge.name + '"';
  return ascii_lower(edge.name.substr(0, 1)) + edge.name.substr(1);
}

std::string ExampleQuery::parameter(std::string_view name, std::string_view type, Json value) {
  std::string unused(name);
  while (values_.find(unused) != nullptr) unused += '2';
  declarations_.push_back(fmt::format("${}: {}", unused, type));
  values_.set(unused, std::move(value));
  return '$' + unused;
}

std::string ExampleQuery::sample(const EntityType& type, const Property& property, size_t variant,
                                 std::string_view prefix) {
  // The examples' variables have one letter.
  if (prefix.empty() && property.name.size() == 1) prefix = "the_";
  return parameter(fmt::format("{}{}", prefix, property.name), parameter_type(property),
                   sample_value(type, property, variant));
}

std::string ExampleQuery::one_row(std::string_view variable, const EntityType& type,
                                  size_t variant) {
  if (type.key.empty()) {
    return fmt::format("{0}: {1}, {0}.@id = {2}", variable, type.name,
                       parameter("id", "String", "example-id"));
  }
  std::vector<std::string> members;
  for (const Property& property : type.properties) {
    if (std::ranges::count(type.key, property.column) == 0) continue;
    members.push_back(fmt::format("{}: {}", property.name, sample(type, property, variant)));
  }
  return fmt::format("{}: {} {{ {} }}", variable, type.name, fmt::join(members, ", "));
}

std::optional<Json> ExampleQuery::arguments(const SchemaPtr& schema, std::string_view body) const {
  const std::string source =
      fmt::format("query q({}) {{ {} }}", fmt::join(declarations_, ", "), body);
  if (!compile_query(source, schema)) return std::nullopt;
  Json arguments = Json::object({{"query", source}});
  if (!values_.is_null()) arguments.set("params", values_);
  return arguments;
}

Json example_call(std::string_view about, std::string_view tool, Json arguments) {
  return Json::object({{"about", about}, {"tool", tool}, {"arguments", std::move(arguments)}});
}

}  // namespace omnigraph
