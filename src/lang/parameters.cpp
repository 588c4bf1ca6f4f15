// Binding the JSON of a request to a query's parameters.
#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/strings.h"
#include "lang/gq.h"
#include "lang/source/near_miss.h"
#include "lang/syntax/types.h"
#include "text/json_values.h"

namespace omnigraph {
namespace {

// Comparing two names costs the product of their lengths.
constexpr uint64_t kMaxNameComparisonSteps = uint64_t{1} << 24;

Result<Value> bind_parameter(const ir::Parameter& parameter, const Json* given) {
  if (given == nullptr) {
    if (parameter.default_value || parameter.type.nullable) {
      return parameter.default_value.value_or(Value());
    }
    const Error missing =
        make_error(Reason::kInvalidInput, "parameter '{}' not provided", parameter.name);
    if (parameter.is_declared) return Failure(missing);
    return Failure(missing.with(
        "diagnostic", Json::object({{"code", "T3"},
                                    {"expected", "a parameter that is declared, or given"},
                                    {"stage", "parameters"}})));
  }
  if (given->is_null() && !parameter.type.nullable) {
    return fail(Reason::kInvalidInput,
                "param '{}': null is not accepted for non-nullable parameter", parameter.name);
  }
  if (const auto time = tagged_text(*given, kTimeTag); time && parameter.goes_to_duration) {
    return Value(*time);
  }
  Result<Value> value = value_from_json(*given, parameter.type);
  if (value) return value;
  return Failure(value.error().within(fmt::format("param '{}'", parameter.name)));
}

Status check_use(const ir::ParameterUse& use, const Value& value) {
  using enum ir::ParameterUse::Kind;
  if (value.is_null() && use.kind == kNeeded) {
    return fail(Reason::kConstraintViolation, "{} is non-nullable and cannot be null", use.owner);
  }
  if (value.is_null() || use.kind == kNeeded) return {};
  if (value.kind() == Value::Kind::kList) {
    for (const Value& element : value.as_list()) OG_TRY(check_use(use, element));
    return {};
  }
  const Type& type = *use.type;
  if (type.is_enum()) {
    const std::string& text = value.as_string();
    if (std::ranges::binary_search(type.enum_values, text)) return {};
    return fail(use.kind == kAssigned ? Reason::kConstraintViolation : Reason::kInvalidInput,
                "invalid enum value {} for {}, which is {}{}", in_quotes(text), use.owner,
                type.text(), did_you_mean(text, type.enum_values));
  }
  if (syntax::fit_number(value, type.scalar)) return {};
  return Failure(make_error(Reason::kInvalidInput, "the number is out of range for {}, which is {}",
                            use.owner, type.text())
                     .with("diagnostic", Json::object({{"code", "E1"}, {"stage", "parameters"}})));
}

// Keys that name no parameter are ignored, and a parameter that is left out may be null. Together,
// those would turn a misspelt key into a dropped filter or an erased value.
Status refuse_misspelt_keys(std::span<const ir::Parameter> parameters, const Json::Object& given,
                            const std::vector<std::string>& left_out) {
  HashSet<std::string_view> declared;
  for (const ir::Parameter& parameter : parameters) declared.insert(parameter.name);
  uint64_t left_out_bytes = 0;
  for (const std::string& name : left_out) left_out_bytes += name.size();
  uint64_t steps = 0;
  for (const auto& [key, value] : given) {
    if (declared.contains(key)) continue;
    steps += (key.size() + 1) * left_out_bytes;
    if (steps > kMaxNameComparisonSteps) {
      return over_limit("letters of unknown keys, times those of parameters left out",
                        kMaxNameComparisonSteps, steps);
    }
    if (const auto meant = near_miss_of(key, left_out)) {
      return fail(Reason::kInvalidInput,
                  "parameter '{0}' not provided, and {1} is no parameter; did you mean '{0}'?",
                  *meant, in_quotes(key));
    }
  }
  return {};
}

}  // namespace

Result<std::vector<Value>> bind_parameters(std::span<const ir::Parameter> parameters,
                                           const Json& given) {
  const Json::Object* object = given.as_object();
  if (!given.is_null() && object == nullptr) {
    return fail(Reason::kInvalidInput, "parameters must be a JSON object, not {}",
                given.kind_name());
  }
  // Looking each one up in the object would cost the square of their number.
  HashMap<std::string_view, const Json*> members;
  const bool is_indexed = parameters.size() > 32 && object != nullptr;
  if (is_indexed) {
    for (const auto& [name, member] : *object) members.emplace(name, &member);
  }
  const auto member_for = [&](const ir::Parameter& parameter) {
    return is_indexed ? members[parameter.name] : given.find(parameter.name);
  };

  std::vector<std::string> left_out;
  for (const ir::Parameter& parameter : parameters) {
    if (member_for(parameter) == nullptr) left_out.push_back(parameter.name);
  }
  if (object != nullptr && !left_out.empty() &&
      object->size() > parameters.size() - left_out.size()) {
    OG_TRY(refuse_misspelt_keys(parameters, *object, left_out));
  }

  std::vector<Value> values;
  values.reserve(parameters.size());
  for (const ir::Parameter& parameter : parameters) {
    values.push_back(OG_TRY(bind_parameter(parameter, member_for(parameter))));
    for (const ir::ParameterUse& use : parameter.uses) {
      const Status fits = check_use(use, values.back());
      if (!fits) return Failure(fits.error().within(fmt::format("param '{}'", parameter.name)));
    }
  }
  return values;
}

}  // namespace omnigraph
