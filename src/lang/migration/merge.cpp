#include <algorithm>
#include <array>
#include <functional>
#include <iterator>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "lang/migration/conversion.h"
#include "lang/migration/migration.h"
#include "lang/migration/rules.h"
#include "lang/schema/annotations.h"

namespace omnigraph {
namespace migration {
namespace {

// One thing in the three schemas. Any of them may lack it.
template <typename T>
struct Sides {
  const T* base = nullptr;
  const T* source = nullptr;
  const T* target = nullptr;

  template <typename Field, typename Whole>
  Sides<Field> operator[](Field Whole::* field) const {
    const auto part = [&](const T* whole) { return whole == nullptr ? nullptr : &(whole->*field); };
    return {part(base), part(source), part(target)};
  }
};

const EntityType* address_of(const EntityTypePtr& type) { return type.get(); }
const Property* address_of(const Property& property) { return &property; }
const Interface* address_of(const Interface& interface) { return &interface; }

// The items of three lists, paired by key: in the target's order, then the source's.
template <typename T, typename List, typename Key>
std::vector<Sides<T>> align(const Sides<List>& lists, Key T::* key) {
  std::vector<Sides<T>> aligned;
  std::map<Key, size_t> places;
  const auto add = [&](const List* list, const T* Sides<T>::* side) {
    if (list == nullptr) return;
    for (const auto& item : *list) {
      const size_t place = places.try_emplace(address_of(item)->*key, places.size()).first->second;
      aligned.resize(places.size());
      aligned[place].*side = address_of(item);
    }
  };
  add(lists.target, &Sides<T>::target);
  add(lists.source, &Sides<T>::source);
  add(lists.base, &Sides<T>::base);
  return aligned;
}

Failure schema_conflict(const std::string& message) {
  return Failure(make_error(Reason::kMergeConflict, "merge conflicts in the schema: {}", message)
                     .with("merge_conflicts", Json::array()));
}

// Whichever side changed it. Both must have it.
template <typename T>
Result<T> settle(const Sides<T>& sides, std::string_view part, std::string_view owner) {
  const auto is_unchanged = [&](const T* side) {
    return sides.base != nullptr && *sides.base == *side;
  };
  if (*sides.source == *sides.target || is_unchanged(sides.source)) return *sides.target;
  if (is_unchanged(sides.target)) return *sides.source;
  return schema_conflict(fmt::format("the two sides give {} different {}", owner, part));
}

// Of what at least one side lacks: the other's if that side added it, and null if it is dropped.
template <typename T, typename Equal>
Result<const T*> survivor(const Sides<T>& sides, std::string_view owner, Equal are_equal) {
  const T* present = sides.source != nullptr ? sides.source : sides.target;
  if (sides.base == nullptr) return present;
  if (present == nullptr || are_equal(*sides.base, *present)) return nullptr;
  return schema_conflict(
      fmt::format("one side dropped {}{}, and the other changed it", owner, present->name));
}

std::vector<Annotation> without_hints(std::vector<Annotation> annotations) {
  std::erase_if(annotations, [](const Annotation& one) {
    return one.name == "rename_from" || is_unprinted(one);
  });
  return annotations;
}

bool are_same_properties(const Property& left, const Property& right) {
  return left.name == right.name && left.type == right.type &&
         left.default_value == right.default_value && left.conversions == right.conversions &&
         without_hints(left.annotations) == without_hints(right.annotations);
}

bool are_same_types(const EntityType& left, const EntityType& right) {
  const auto alone = [](const EntityType& type) {
    return Schema{.types = {std::make_shared<const EntityType>(type)}};
  };
  return !schemas_differ(alone(left), alone(right));
}

// Annotations of different names merge independently.
Result<std::vector<Annotation>> merge_annotations(const Sides<std::vector<Annotation>>& sides,
                                                  std::string_view owner) {
  if (Result<std::vector<Annotation>> whole = settle(sides, {}, {})) return whole;
  struct Group {
    std::vector<Annotation> base, source, target;
  };
  std::map<std::string, Group> groups;
  for (const Annotation& one : *sides.source) groups[one.name].source.push_back(one);
  for (const Annotation& one : *sides.target) groups[one.name].target.push_back(one);
  if (sides.base != nullptr) {
    for (const Annotation& one : *sides.base) groups[one.name].base.push_back(one);
  }
  groups.erase("rename_from");
  groups.erase("convert_from");
  groups.erase(std::string(kFormerText));  // with_former_texts() adds those of both sides
  std::vector<Annotation> merged;
  for (const auto& [name, group] : groups) {
    const Sides<std::vector<Annotation>> named{&group.base, &group.source, &group.target};
    std::ranges::move(OG_TRY(settle(named, '@' + name, owner)), std::back_inserter(merged));
  }
  return merged;
}

// Both lists are sorted. What either side removed is gone, and what either added is there.
std::vector<std::string> merge_sets(const Sides<std::vector<std::string>>& sides) {
  std::vector<std::string> merged;
  std::ranges::set_union(*sides.source, *sides.target, std::back_inserter(merged));
  std::erase_if(merged, [&](const std::string& item) {
    const auto has = [&](const auto* side) { return std::ranges::binary_search(*side, item); };
    return has(sides.base) && !(has(sides.source) && has(sides.target));
  });
  return merged;
}

// The sides' changes to a number's type, to an enum's values and to being nullable are independent.
Result<Type> merge_property_types(const Sides<Type>& sides, std::string_view owner) {
  Result<Type> whole = settle(sides, "types", owner);
  if (whole || sides.base == nullptr || !hold_one_kind_of_value(*sides.source, *sides.target)) {
    return whole;
  }
  Type merged = *sides.target;
  merged.scalar = OG_TRY(settle(sides[&Type::scalar], "types", owner));
  merged.nullable = OG_TRY(settle(sides[&Type::nullable], "types", owner));
  if (!sides.base->is_enum()) {
    merged.enum_values = OG_TRY(settle(sides[&Type::enum_values], "types", owner));
  } else if (!sides.source->is_enum() || !sides.target->is_enum()) {
    merged.enum_values.clear();
  } else {
    merged.enum_values = merge_sets(sides[&Type::enum_values]);
    if (!merged.is_enum()) return whole;
  }
  return merged;
}

// The type and the conversions. An expression was written for the types on its two sides, so it
// does not combine with another change to the type.
Status merge_values(const Sides<Property>& sides, std::string_view owner, Property& merged) {
  merged.conversions = OG_TRY(settle(sides[&Property::conversions], "conversions", owner));
  const Sides<Type> types = sides[&Property::type];
  if (sides.source->conversions == sides.target->conversions) {
    merged.type = OG_TRY(merge_property_types(types, owner));
  } else {
    const bool is_of_source = merged.conversions == sides.source->conversions;
    const Type& converted = *(is_of_source ? types.source : types.target);
    const Type& other = *(is_of_source ? types.target : types.source);
    if (other != *types.base) {
      return schema_conflict(
          fmt::format("one side converted {}, and the other changed its type", owner));
    }
    merged.type = converted;
  }
  if (!route_between(*sides.source, merged) || !route_between(*sides.target, merged)) {
    return schema_conflict(fmt::format("the two sides give {} different types", owner));
  }
  return {};
}

Status merge_defaults(const Sides<Property>& sides, std::string_view owner, Property& merged) {
  const auto default_of = [&](const Property* side) {
    if (side == nullptr) return Value();
    return equal_value_of(side->default_value, merged.type).value_or(side->default_value);
  };
  const Value base = default_of(sides.base);
  const Value source = default_of(sides.source);
  const Value target = default_of(sides.target);
  merged.default_value = OG_TRY(settle(Sides<Value>{&base, &source, &target}, "defaults", owner));
  if (sides.source->first_default != sides.target->first_default) merged.first_default = Value();
  return {};
}

void give_new_column(Property& property, EntityType& type) {
  property.column = type.next_column;
  type.next_column = ColumnId{std::to_underlying(type.next_column) + 1};
}

Status merge_properties(const Sides<EntityType>& types, EntityType& merged) {
  merged.properties.clear();
  for (const Sides<Property>& sides : align(types[&EntityType::properties], &Property::id)) {
    if (sides.source == nullptr || sides.target == nullptr) {
      const Property* only = OG_TRY(survivor(sides, merged.name + '.', are_same_properties));
      if (only == nullptr) continue;
      merged.properties.push_back(*only);
      if (only != sides.target) give_new_column(merged.properties.back(), merged);
      continue;
    }
    Property& property = merged.properties.emplace_back(*sides.target);
    const std::string owner = merged.name + '.' + property.name;
    property.name = OG_TRY(settle(sides[&Property::name], "names", owner));
    OG_TRY(merge_values(sides, owner, property));
    OG_TRY(merge_defaults(sides, owner, property));
    if (!keeps_cells(sides.target->type, property.type)) give_new_column(property, merged);
    property.annotations = OG_TRY(merge_annotations(sides[&Property::annotations], owner));
  }
  return {};
}

Status merge_rules(const Sides<EntityType>& sides, EntityType& merged) {
  const std::vector<Rule> source = rules_of(*sides.source);
  const std::vector<Rule> target = rules_of(*sides.target);
  const std::vector<Rule> base =
      sides.base != nullptr ? rules_of(*sides.base) : std::vector<Rule>();
  std::vector<Rule> rules = rules_missing_from(target, rules_missing_from(base, source));
  std::ranges::move(rules_missing_from(rules_missing_from(source, base), target),
                    std::back_inserter(rules));

  const auto key_of = [](const std::vector<Rule>& all) {
    return !all.empty() && all.front().kind == Rule::Kind::kKey ? all.front().identity() : "";
  };
  if (key_of(source) != key_of(target)) {
    return schema_conflict(fmt::format("the two sides give {} different keys", merged.name));
  }
  const PropertyIndex properties(merged);
  for (const Rule& rule : rules) {
    for (const PropertyId member : rule.members) {
      if (member == kSourceMember || member == kTargetMember) continue;
      if (properties.find(member) != nullptr) continue;
      return schema_conflict(fmt::format(
          "one side dropped a property of {} that the other's new constraint names", merged.name));
    }
  }
  set_rules(merged, rules);
  return {};
}

Result<std::vector<std::string>> merge_implemented(const Sides<std::vector<std::string>>& sides,
                                                   std::string_view owner) {
  auto whole = settle(sides, "interfaces", owner);
  if (whole || sides.base == nullptr) return whole;
  std::array lists = {*sides.base, *sides.source, *sides.target};
  for (std::vector<std::string>& names : lists) std::ranges::sort(names);
  return merge_sets({&lists[0], &lists[1], &lists[2]});
}

Result<EntityTypePtr> merge_type(const Sides<EntityType>& sides) {
  auto merged = std::make_shared<EntityType>(*sides.target);
  const std::string& owner = sides.target->name;
  merged->name = OG_TRY(settle(sides[&EntityType::name], "names", owner));
  // No migration changes these, so sides that differ have each made a type of this name.
  const Sides<EntityType> heads{nullptr, sides.source, sides.target};
  merged->source = OG_TRY(settle(heads[&EntityType::source], "endpoints", owner));
  merged->target = OG_TRY(settle(heads[&EntityType::target], "endpoints", owner));
  merged->cardinality = OG_TRY(settle(sides[&EntityType::cardinality], "@card", owner));
  merged->interfaces = OG_TRY(merge_implemented(sides[&EntityType::interfaces], owner));
  merged->annotations = OG_TRY(merge_annotations(sides[&EntityType::annotations], owner));
  OG_TRY(merge_properties(sides, *merged));
  OG_TRY(merge_rules(sides, *merged));
  return merged;
}

Status merge_interfaces(const Sides<Schema>& schemas, Schema& merged) {
  for (const Sides<Interface>& sides : align(schemas[&Schema::interfaces], &Interface::name)) {
    if (sides.source != nullptr && sides.target != nullptr) {
      merged.interfaces.push_back(OG_TRY(settle(sides, "properties", sides.target->name)));
    } else if (const Interface* only = OG_TRY(survivor(sides, "interface ", std::equal_to()))) {
      merged.interfaces.push_back(*only);
    }
  }
  return {};
}

// Changes that merge one by one may still not fit together, as two types of one name do. The
// result is sound if its text reads back as itself.
Status print_and_check(Schema& merged) {
  std::set<TypeId> ids;
  for (const EntityTypePtr& type : merged.types) ids.insert(type->id);
  for (const EntityTypePtr& type : merged.types) {
    if (!type->is_edge() || (ids.contains(type->source) && ids.contains(type->target))) continue;
    return schema_conflict(
        fmt::format("one side dropped an endpoint of the other's edge type {}", type->name));
  }
  merged.source = print_schema(merged);
  const Result<SchemaPtr> reread = parse_stored_schema(merged.source, {}, *seeded_environment(0));
  if (!reread) {
    const std::string* problem = reread.error().details()["diagnostic"]["expected"].as_string();
    if (problem == nullptr) return Failure(reread.error());
    return schema_conflict("the two sides' changes do not fit together: " + *problem);
  }
  const std::vector<MigrationStep> missing = plan_migration(merged, **reread).steps;
  if (missing.empty()) return {};
  return schema_conflict("the two sides' changes fit together only if you also " + missing[0].text);
}

}  // namespace
}  // namespace migration

SchemaPtr with_retired_ids(const SchemaPtr& schema, const Schema& other) {
  if (std::ranges::includes(schema->retired_ids, other.retired_ids)) return schema;
  auto wider = std::make_shared<Schema>(*schema);
  wider->retired_ids.clear();
  std::ranges::set_union(schema->retired_ids, other.retired_ids,
                         std::back_inserter(wider->retired_ids));
  return wider;
}

Result<SchemaPtr> merge_schemas(const SchemaPtr& base, const SchemaPtr& source,
                                const SchemaPtr& target) {
  using namespace migration;
  if (!schemas_differ(*base, *source)) return target;
  const Sides<Schema> schemas{base.get(), source.get(), target.get()};
  auto merged = std::make_shared<Schema>();
  OG_TRY(merge_interfaces(schemas, *merged));
  for (const Sides<EntityType>& sides : align(schemas[&Schema::types], &EntityType::id)) {
    if (sides.source != nullptr && sides.target != nullptr) {
      merged->types.push_back(OG_TRY(merge_type(sides)));
    } else if (const EntityType* only = OG_TRY(survivor(sides, "", are_same_types))) {
      merged->types.push_back(std::make_shared<const EntityType>(*only));
    }
  }
  if (!schemas_differ(*merged, *target)) return target;

  merged->format = std::max(source->format, target->format);
  merged->retired_ids = retired_between(*source, *merged);
  merged->retired_ids = retired_between(*target, *merged);
  if (schemas_differ(*merged, *source)) {
    OG_TRY(print_and_check(*merged));
  } else {
    merged->source = source->source;
  }
  return merged;
}

}  // namespace omnigraph
