#include "lang/migration/migration_step.h"

#include <algorithm>
#include <array>
#include <utility>

#include "value/value_json.h"

namespace omnigraph {
namespace {

constexpr std::array<std::string_view, 16> kStepKindNames = {"add_type",
                                                             "drop_type",
                                                             "rename_type",
                                                             "update_type_metadata",
                                                             "change_type",
                                                             "add_property",
                                                             "drop_property",
                                                             "rename_property",
                                                             "update_property_metadata",
                                                             "change_property_type",
                                                             "change_default",
                                                             "extend_enum",
                                                             "require_property",
                                                             "add_constraint",
                                                             "drop_constraint",
                                                             "unsupported_change"};

Json property_type_json(const Type& type) {
  Json scalar = scalar_name(type.scalar);
  if (type.is_vector()) scalar = Json::object({{"Vector", type.dimensions}});
  const Json values = Json::Array(type.enum_values.begin(), type.enum_values.end());
  return Json::object({{"scalar", std::move(scalar)},
                       {"nullable", type.nullable},
                       {"list", type.is_list()},
                       {"enum_values", type.is_enum() ? values : Json()}});
}

Json metadata_json(const std::vector<Annotation>& annotations) {
  const auto plain = [](const Value& value) -> Json {
    if (value.is_null()) return {};
    return value.kind() == Value::Kind::kString ? value.as_string()
                                                : migration::constant_text(value);
  };
  Json all = Json::array();
  for (const Annotation& annotation : annotations) {
    Json one = Json::object({{"name", annotation.name}, {"value", plain(annotation.argument)}});
    Json options;
    for (const auto& [option, value] : annotation.options) options.set(option, plain(value));
    if (!options.is_null()) one.set("kwargs", std::move(options));
    all.push(std::move(one));
  }
  return all;
}

Json bound_json(const Value& bound) {
  switch (bound.kind()) {
    case Value::Kind::kInt: return Json::object({{"Integer", bound.as_int()}});
    case Value::Kind::kUInt: return Json::object({{"Integer", bound.as_uint()}});
    case Value::Kind::kFloat: return Json::object({{"Float", bound.as_float()}});
    default: return {};
  }
}

// {"Unique": ["a", "b"]}
Json rule_json(const migration::Rule& rule, const std::vector<std::string>& names) {
  using migration::Rule;
  constexpr std::array kTags = {"Key", "Unique", "Index", "Range", "Check"};
  Json body = Json::Array(names.begin(), names.end());
  if (rule.kind == Rule::Kind::kCheck) {
    body = Json::object({{"property", names[0]}, {"pattern", rule.pattern}});
  } else if (rule.kind == Rule::Kind::kRange) {
    body = Json::object({{"property", names[0]},
                         {"min", bound_json(rule.minimum)},
                         {"max", bound_json(rule.maximum)}});
  }
  return Json::object({{kTags[std::to_underlying(rule.kind)], std::move(body)}});
}

bool is_about_whole_type(MigrationStep::Kind kind) {
  return kind <= MigrationStep::Kind::kUpdateTypeMetadata;
}

void add_step_subject(Json& json, const MigrationStep& step) {
  json.set("type_kind", step.type_kind);
  const bool is_whole = is_about_whole_type(step.kind);
  if (!is_whole) json.set("type_name", step.type_name);
  const std::string& name = is_whole ? step.type_name : step.property_name;
  if (!step.earlier_name.empty()) {
    json.set("from", step.earlier_name).set("to", name);
  } else if (!name.empty()) {
    json.set(is_whole ? "name" : "property_name", name);
  }
}

Json step_json(const MigrationStep& step) {
  using enum MigrationStep::Kind;
  if (!step.as_read.is_null()) return step.as_read;
  Json json = Json::object({{"kind", step_kind_name(step.kind)}});
  if (step.kind != kUnsupported) add_step_subject(json, step);
  switch (step.kind) {
    case kDropType:
    case kDropProperty: json.set("mode", "soft"); break;
    case kUpdateTypeMetadata:
    case kUpdatePropertyMetadata: json.set("annotations", metadata_json(step.annotations)); break;
    case kChangeType: json.set("part", step.part); break;
    case kAddProperty:
    case kChangePropertyType:
      json.set("property_type", property_type_json(step.property_type));
      break;
    case kExtendEnum:
      json.set("added_values", Json::Array(step.names.begin(), step.names.end()));
      break;
    case kAddConstraint:
    case kDropConstraint: json.set("constraint", rule_json(step.rule, step.names)); break;
    case kUnsupported: json.set("entity", step.part).set("reason", step.text); break;
    default: break;
  }
  if (step.kind == kChangeDefault || !step.default_value.is_null()) {
    json.set("default", value_to_json(step.default_value, step.property_type));
  }
  if (step.conversion) json.set("conversion", step.conversion->empty() ? Json() : *step.conversion);
  if (!step.code.empty()) json.set("code", step.code);
  return std::move(json.set("description", step.text));
}

MigrationStep step_from_json(const Json& json) {
  MigrationStep step{.text = plain(json["description"]),
                     .type_kind = plain(json["type_kind"]),
                     .earlier_name = plain(json["from"]),
                     .as_read = json};
  const auto* known = std::ranges::find(kStepKindNames, plain(json["kind"]));
  if (known == kStepKindNames.end()) return step;
  step.kind = static_cast<MigrationStep::Kind>(known - kStepKindNames.begin());
  const bool is_rename = json.find("to") != nullptr;
  if (is_about_whole_type(step.kind)) {
    step.type_name = plain(json[is_rename ? "to" : "name"]);
  } else {
    step.type_name = plain(json["type_name"]);
    step.property_name = plain(json[is_rename ? "to" : "property_name"]);
  }
  if (const Json* conversion = json.find("conversion")) step.conversion = plain(*conversion);
  return step;
}

}  // namespace

std::string_view step_kind_name(MigrationStep::Kind kind) {
  return kStepKindNames.at(std::to_underlying(kind));
}

Json steps_json(std::span<const MigrationStep> steps) {
  Json all = Json::array();
  for (const MigrationStep& step : steps) all.push(step_json(step));
  return all;
}

std::vector<MigrationStep> steps_from_json(const Json& json) {
  std::vector<MigrationStep> steps;
  for (const Json& step : items_of(json)) steps.push_back(step_from_json(step));
  return steps;
}

}  // namespace omnigraph
