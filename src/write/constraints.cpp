#include "write/constraints.h"

#include <algorithm>
#include <cmath>
#include <string>

#include <fmt/format.h>

#include "base/strings.h"
#include "lang/schema/check_pattern.h"
#include "lang/schema/range.h"
#include "value/value_json.h"

namespace omnigraph {
namespace {

std::string_view constraint_member_name(const EntityType& type, ColumnId member) {
  if (member == kSourceColumn) return "src";
  if (member == kTargetColumn) return "dst";
  return type.properties[*type.index_of(member)].name;
}

Status check_range(const EntityType& type, const Property& property, const RangeConstraint& range,
                   const Value& value) {
  if (value.is_null()) return {};
  if (value.kind() == Value::Kind::kList) {
    for (const Value& item : value.as_list()) OG_TRY(check_range(type, property, range, item));
    return {};
  }
  const std::weak_ordering side = compare_to_range(value, property.type.scalar, range);
  if (side == 0) return {};
  const bool low = side < 0;
  return fail(Reason::kConstraintViolation, "@range violation on {}.{}: value {} {} {}", type.name,
              property.name, value_to_json(value, property.type).text(), low ? "< min" : "> max",
              value_to_json(low ? range.minimum : range.maximum, Type{Scalar::kF64}).text());
}

bool has_only_finite_floats(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kFloat: return std::isfinite(value.as_float());
    case Value::Kind::kList: return std::ranges::all_of(value.as_list(), has_only_finite_floats);
    case Value::Kind::kVector:
      return std::ranges::all_of(value.as_vector(), [](float one) { return std::isfinite(one); });
    default: return true;
  }
}

Failure check_violation(const EntityType& type, const Property& property,
                        const CheckConstraint& rule, std::string_view text) {
  return fail(Reason::kConstraintViolation,
              "@check violation on {}.{}: value {} does not match pattern {}", type.name,
              property.name, in_quotes(text), in_quotes(rule.pattern));
}

}  // namespace

Status check_finite(const EntityType& type, const Property& property, const Value& value) {
  if (!property.type.element().is_float() || has_only_finite_floats(value)) return {};
  return fail(Reason::kConstraintViolation,
              "{}.{} holds a number that is not finite; set it to one that is", type.name,
              property.name);
}

Status RowChecker::check(std::span<const Value> values) const {
  OG_ASSERT(values.size() == type_->properties.size());
  for (size_t index = 0; index < values.size(); ++index) OG_TRY(check_stored(index, values[index]));
  return {};
}

Status RowChecker::check(size_t property, const Value& value) const {
  return check_value(property, value, false);
}

Status RowChecker::check_stored(size_t property, const Value& value) const {
  return check_value(property, value, true);
}

Status RowChecker::check_value(size_t property, const Value& value, bool may_be_stored) const {
  const Property& declared = type_->properties[property];
  if (value.is_null()) {
    if (!declared.is_required()) return {};
    return fail(Reason::kConstraintViolation,
                "missing required property '{0}': {1}.{0} is non-nullable and cannot be null",
                declared.name, type_->name);
  }
  OG_TRY(check_finite(*type_, declared, value));
  const std::vector<std::string>& allowed = declared.type.enum_values;
  if (!allowed.empty() && !std::ranges::binary_search(allowed, value.as_string())) {
    return fail(Reason::kConstraintViolation, "invalid enum value {} for {}.{} (expected: {})",
                in_quotes(value.as_string()), type_->name, declared.name, fmt::join(allowed, ", "));
  }
  for (const RangeConstraint& range : type_->ranges) {
    if (range.column == declared.column) OG_TRY(check_range(*type_, declared, range, value));
  }
  for (const CheckConstraint& rule : type_->checks) {
    if (rule.column != declared.column) continue;
    const CheckPattern& pattern = rule.compiled();
    const std::string& text = value.as_string();
    if ((may_be_stored && pattern.matches_with_ascii_classes(text)) || pattern.matches(text))
      continue;
    return check_violation(*type_, declared, rule, text);
  }
  return {};
}

Status refuse_outdated_matches(const EntityType& type, size_t property,
                               std::span<const Value> values) {
  const Property& declared = type.properties[property];
  for (const CheckConstraint& rule : type.checks) {
    if (rule.column != declared.column) continue;
    for (const Value& value : values) {
      if (value.is_null() || has_ascii_classes(value.as_string())) continue;
      const CheckPattern& pattern = rule.compiled();
      const std::string& text = value.as_string();
      if (pattern.matches_with_ascii_classes(text) && !pattern.matches(text)) {
        return check_violation(type, declared, rule, text);
      }
    }
  }
  return {};
}

Error unique_violation(const EntityType& type, const Members& members, std::string_view id,
                       std::string_view other_id) {
  std::vector<std::string_view> names;
  for (const ColumnId member : members) names.push_back(constraint_member_name(type, member));
  const std::string place =
      names.size() == 1 ? std::string(names.front()) : fmt::format("({})", fmt::join(names, ", "));
  return make_error(Reason::kConstraintViolation,
                    "@unique violation on {}.{}: {} and {} have the same value", type.name, place,
                    in_quotes(id), in_quotes(other_id));
}

bool allows_edge_count(const EntityType& edge, uint64_t count) {
  return count >= edge.cardinality.minimum && count <= edge.cardinality.maximum.value_or(count);
}

Error cardinality_violation(const EntityType& edge, std::string_view source_id, uint64_t count) {
  const bool too_few = count < edge.cardinality.minimum;
  return make_error(Reason::kConstraintViolation,
                    "@card violation on edge {}: source {} has {} edges ({} {})", edge.name,
                    in_quotes(source_id), count, too_few ? "min" : "max",
                    too_few ? edge.cardinality.minimum : edge.cardinality.maximum.value_or(0));
}

Error missing_endpoint(const Schema& schema, const EntityType& edge, ColumnId end,
                       std::string_view node_id) {
  return make_error(Reason::kConstraintViolation, "{} {} not found in {} (edge {})",
                    constraint_member_name(edge, end), in_quotes(node_id),
                    schema.find(end == kSourceColumn ? edge.source : edge.target)->name, edge.name);
}

Error key_conflict(const EntityType& type, std::string_view id) {
  const std::string_view kind = type.is_edge() ? "edge" : "node";
  return make_error(Reason::kKeyConflict, "key conflict: {} {} with id {} already exists",
                    type.name, kind, in_quotes(id))
      .with("key_conflict",
            Json::object({{"entity_kind", kind}, {"type_name", type.name}, {"entity_id", id}}));
}

}  // namespace omnigraph
