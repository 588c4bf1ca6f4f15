#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "lang/schema/schema.h"

// A type's constraints in one form, which survives renames and a change of columns.
namespace omnigraph::migration {

inline constexpr PropertyId kSourceMember{1};
inline constexpr PropertyId kTargetMember{2};

struct Rule {
  enum class Kind : uint8_t { kKey, kUnique, kIndex, kRange, kCheck };

  Kind kind = Kind::kKey;
  std::vector<PropertyId> members;
  Value minimum;
  Value maximum;
  std::string pattern;

  // Equal for two rules that mean the same.
  std::string identity() const;
};

// A type's properties by id.
class PropertyIndex {
 public:
  explicit PropertyIndex(const EntityType& type);

  const Property* find(PropertyId id) const;
  // These also take an endpoint. The type must have the member.
  std::string name_of(PropertyId member) const;
  Members columns_of(const Rule& rule) const;

 private:
  HashMap<PropertyId, const Property*> properties_;
};

std::vector<Rule> rules_of(const EntityType& type);
// Replaces the type's constraints. It must have their members.
void set_rules(EntityType& type, const std::vector<Rule>& rules);
// Those of `rules` that `others` lacks.
std::vector<Rule> rules_missing_from(const std::vector<Rule>& rules,
                                     const std::vector<Rule>& others);

std::vector<std::string> member_names(const Rule& rule, const PropertyIndex& properties);
// "@unique(a, b)"
std::string rule_text(const Rule& rule, const PropertyIndex& properties);

// As a schema spells a string, a number or a Boolean.
std::string constant_text(const Value& value);
// What stands between the parentheses of the property's @default.
std::string default_text(const Property& property);
// Whether it only speaks to a migration, or is a @default that was stored as metadata, so that
// printing it would give it an effect; or is kFormerText.
bool is_unprinted(const Annotation& annotation);
// What decides a vector's meaning: the property that it embeds, by id, and the model.
std::optional<Annotation> embedding_of(const EntityType& type, const Property& property);
// `@key_order("b, a")` with a space before it, or "" if the key is in the order of its names.
std::string key_order_text(const EntityType& type);

// The ids of `earlier`'s types and properties that `later` lacks, and those that either has
// retired.
std::vector<uint64_t> retired_between(const Schema& earlier, const Schema& later);

}  // namespace omnigraph::migration
