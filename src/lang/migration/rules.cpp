#include "lang/migration/rules.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/bytes.h"
#include "base/float_text.h"
#include "lang/schema/annotations.h"
#include "value/value_json.h"

namespace omnigraph::migration {
namespace {

std::string typed_constant_text(const Value& value, const Type& type) {
  if (value.kind() == Value::Kind::kString) return constant_text(value);
  if (value.kind() != Value::Kind::kList) return value_to_json(value, type).text();
  std::vector<std::string> items;
  for (const Value& item : value.as_list()) items.push_back(typed_constant_text(item, type));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::set<uint64_t> live_ids(const Schema& schema) {
  std::set<uint64_t> ids;
  for (const EntityTypePtr& type : schema.types) {
    ids.insert(std::to_underlying(type->id));
    for (const Property& property : type->properties) ids.insert(std::to_underlying(property.id));
  }
  return ids;
}

}  // namespace

std::string Rule::identity() const {
  std::vector<PropertyId> ordered = members;
  if (kind != Kind::kKey) std::ranges::sort(ordered);
  std::string bytes;
  ByteWriter out(bytes);
  out.fixed(kind);
  minimum.encode(out);
  maximum.encode(out);
  out.sized(pattern);
  for (const PropertyId member : ordered) out.fixed(member);
  return bytes;
}

PropertyIndex::PropertyIndex(const EntityType& type) {
  for (const Property& property : type.properties) properties_.emplace(property.id, &property);
}

const Property* PropertyIndex::find(PropertyId id) const {
  const auto found = properties_.find(id);
  return found == properties_.end() ? nullptr : found->second;
}

std::string PropertyIndex::name_of(PropertyId member) const {
  if (member == kSourceMember) return "@src";
  return member == kTargetMember ? "@dst" : find(member)->name;
}

Members PropertyIndex::columns_of(const Rule& rule) const {
  Members columns;
  for (const PropertyId member : rule.members) {
    const Property* property = find(member);
    const ColumnId endpoint = member == kSourceMember ? kSourceColumn : kTargetColumn;
    columns.push_back(property != nullptr ? property->column : endpoint);
  }
  return columns;
}

std::vector<Rule> rules_of(const EntityType& type) {
  HashMap<ColumnId, PropertyId> ids = {{kSourceColumn, kSourceMember},
                                       {kTargetColumn, kTargetMember}};
  for (const Property& property : type.properties) ids.emplace(property.column, property.id);
  std::vector<Rule> rules;
  const auto add = [&](Rule::Kind kind, const Members& columns) -> Rule& {
    Rule& rule = rules.emplace_back();
    rule.kind = kind;
    for (const ColumnId column : columns) rule.members.push_back(ids.at(column));
    return rule;
  };
  if (!type.key.empty()) add(Rule::Kind::kKey, type.key);
  for (const Members& unique : type.uniques) add(Rule::Kind::kUnique, unique);
  for (const Members& index : type.indexes) add(Rule::Kind::kIndex, index);
  for (const RangeConstraint& range : type.ranges) {
    Rule& rule = add(Rule::Kind::kRange, {range.column});
    rule.minimum = range.minimum;
    rule.maximum = range.maximum;
  }
  for (const CheckConstraint& check : type.checks) {
    add(Rule::Kind::kCheck, {check.column}).pattern = check.pattern;
  }
  return rules;
}

void set_rules(EntityType& type, const std::vector<Rule>& rules) {
  const PropertyIndex properties(type);
  type.key.clear();
  type.uniques.clear();
  type.indexes.clear();
  type.ranges.clear();
  type.checks.clear();
  for (const Rule& rule : rules) {
    Members columns = properties.columns_of(rule);
    switch (rule.kind) {
      case Rule::Kind::kKey: type.key = std::move(columns); break;
      case Rule::Kind::kUnique:
        std::ranges::sort(columns);
        type.uniques.push_back(std::move(columns));
        break;
      case Rule::Kind::kIndex: type.indexes.push_back(std::move(columns)); break;
      case Rule::Kind::kRange:
        type.ranges.push_back({columns[0], rule.minimum, rule.maximum});
        break;
      case Rule::Kind::kCheck: type.checks.push_back({columns[0], rule.pattern}); break;
    }
  }
}

std::vector<Rule> rules_missing_from(const std::vector<Rule>& rules,
                                     const std::vector<Rule>& others) {
  StringSet present;
  for (const Rule& rule : others) present.insert(rule.identity());
  std::vector<Rule> missing;
  for (const Rule& rule : rules) {
    if (present.insert(rule.identity()).second) missing.push_back(rule);
  }
  return missing;
}

std::vector<std::string> member_names(const Rule& rule, const PropertyIndex& properties) {
  std::vector<std::string> names;
  for (const PropertyId member : rule.members) names.push_back(properties.name_of(member));
  return names;
}

std::string rule_text(const Rule& rule, const PropertyIndex& properties) {
  constexpr std::array kWords = {"key", "unique", "index", "range", "check"};
  std::vector<std::string> arguments = member_names(rule, properties);
  if (rule.kind == Rule::Kind::kCheck) arguments.push_back(constant_text(Value(rule.pattern)));
  if (rule.kind == Rule::Kind::kRange) {
    arguments.push_back(constant_text(rule.minimum) + ".." + constant_text(rule.maximum));
  }
  return fmt::format("@{}({})", kWords[std::to_underlying(rule.kind)], fmt::join(arguments, ", "));
}

std::string constant_text(const Value& value) {
  std::string text;
  switch (value.kind()) {
    case Value::Kind::kBool: return value.as_bool() ? "true" : "false";
    case Value::Kind::kInt: return std::to_string(value.as_int());
    case Value::Kind::kUInt: return std::to_string(value.as_uint());
    case Value::Kind::kFloat:
      write_float(text, value.as_float(), FloatStyle::kPlain);
      return text.contains('.') ? text : text + ".0";
    case Value::Kind::kString: break;
    default: return text;
  }
  for (const char byte : value.as_string()) {
    const size_t escape = std::string_view("\"\\\n\r\t").find(byte);
    if (escape != std::string_view::npos) text += '\\';
    text += escape == std::string_view::npos ? byte : "\"\\nrt"[escape];
  }
  return '"' + text + '"';
}

std::string default_text(const Property& property) {
  return typed_constant_text(property.default_value, property.type);
}

bool is_unprinted(const Annotation& annotation) {
  return annotation.name == "convert_from" || annotation.name == "default" ||
         annotation.name == kFormerText;
}

std::optional<Annotation> embedding_of(const EntityType& type, const Property& property) {
  const Annotation* written = property.annotation("embed");
  if (written == nullptr) return std::nullopt;
  Annotation embedding = *written;
  if (const std::optional<size_t> text = type.index_of(written->argument.as_string())) {
    embedding.argument = Value(std::to_underlying(type.properties[*text].id));
  }
  return embedding;
}

std::string key_order_text(const EntityType& type) {
  std::vector<std::string_view> names;
  for (const ColumnId column : type.key) {
    if (column >= kFirstPropertyColumn)
      names.push_back(type.properties[*type.index_of(column)].name);
  }
  if (std::ranges::is_sorted(names)) return "";
  return fmt::format(" @key_order(\"{}\")", fmt::join(names, ", "));
}

std::vector<uint64_t> retired_between(const Schema& earlier, const Schema& later) {
  std::set<uint64_t> retired = live_ids(earlier);
  for (const uint64_t id : live_ids(later)) retired.erase(id);
  retired.insert(earlier.retired_ids.begin(), earlier.retired_ids.end());
  retired.insert(later.retired_ids.begin(), later.retired_ids.end());
  return {retired.begin(), retired.end()};
}

}  // namespace omnigraph::migration
