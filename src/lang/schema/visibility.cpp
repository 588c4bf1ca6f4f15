#include "lang/schema/visibility.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <span>
#include <utility>

#include "base/hash.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

constexpr size_t kRememberedSchemas = 64;

bool goes_by(const EntityType& type, std::string_view name) {
  return type.is_edge() ? equal_ignoring_case(type.name, name) : type.name == name;
}

// A type of the schema that is being narrowed, and the one with its id on main, or else itself.
struct PinnedType {
  const EntityType& own;
  const EntityType& on_main;
};

// The ids of the type's properties that the grant hides; none if it does not show the type at all.
std::optional<std::vector<PropertyId>> hidden_by(const Grant& grant, PinnedType type) {
  const auto names_it = [&](const std::string& name) { return goes_by(type.on_main, name); };
  if (grant.types && std::ranges::none_of(*grant.types, names_it)) return std::nullopt;
  std::vector<PropertyId> hidden;
  for (const PropertyName& name : grant.hidden) {
    if (!goes_by(type.own, name.type) && !goes_by(type.on_main, name.type)) continue;
    const size_t found_before = hidden.size();
    for (const EntityType* version : {&type.own, &type.on_main}) {
      if (const std::optional<size_t> place = version->index_of(name.property)) {
        hidden.push_back(version->properties[*place].id);
      }
    }
    // It may have been renamed, to any of the others.
    if (hidden.size() == found_before) return std::nullopt;
  }
  return hidden;
}

// If a type with a hidden property has been renamed, any type that the grant shows may be that one.
bool has_lost_a_type(const Grant& grant, const Schema& schema, const Schema& main) {
  return !grant.types && std::ranges::any_of(grant.hidden, [&](const PropertyName& name) {
    return schema.find_table(name.type) == nullptr && main.find_table(name.type) == nullptr;
  });
}

std::optional<std::vector<PropertyId>> hidden_by_all(std::span<const Grant* const> grants,
                                                     PinnedType type) {
  std::optional<std::vector<PropertyId>> hidden;
  for (const Grant* grant : grants) {
    const std::optional<std::vector<PropertyId>> own = hidden_by(*grant, type);
    if (!own) continue;
    if (!hidden) hidden = own;
    std::erase_if(*hidden, [&](PropertyId id) { return std::ranges::count(*own, id) == 0; });
  }
  if (!hidden) return std::nullopt;
  for (const EntityType* version : {&type.own, &type.on_main}) {
    for (size_t place = 0; place < version->properties.size(); ++place) {
      const std::optional<size_t> text = version->embedded_text_of(place);
      if (text && std::ranges::count(*hidden, version->properties[*text].id) > 0) {
        hidden->push_back(version->properties[place].id);
      }
    }
  }
  return hidden;
}

// Null if one of them is in the key.
EntityTypePtr without_properties(const EntityType& whole, std::span<const PropertyId> hidden) {
  auto type = std::make_shared<EntityType>(whole);
  std::erase_if(type->properties,
                [&](const Property& each) { return std::ranges::count(hidden, each.id) > 0; });
  const auto is_gone = [&](ColumnId column) {
    return column >= kFirstPropertyColumn && !type->index_of(column);
  };
  const auto lacks_one = [&](const Members& members) {
    return std::ranges::any_of(members, is_gone);
  };
  if (lacks_one(type->key)) return nullptr;
  std::erase_if(type->uniques, lacks_one);
  std::erase_if(type->indexes, lacks_one);
  std::erase_if(type->ranges, [&](const RangeConstraint& each) { return is_gone(each.column); });
  std::erase_if(type->checks, [&](const CheckConstraint& each) { return is_gone(each.column); });
  type->interfaces.clear();
  return type;
}

SchemaPtr narrowed_by(std::span<const Grant> grants, const SchemaPtr& schema, const Schema& main) {
  std::vector<const Grant*> usable;
  for (const Grant& grant : grants) {
    if (!has_lost_a_type(grant, *schema, main)) usable.push_back(&grant);
  }
  Schema candidates;
  bool hides_a_property = false;
  for (const EntityTypePtr& type : schema->types) {
    const EntityType* on_main = main.find(type->id);
    const auto hidden = hidden_by_all(usable, {*type, on_main != nullptr ? *on_main : *type});
    EntityTypePtr kept = hidden ? without_properties(*type, *hidden) : nullptr;
    if (!kept) continue;
    hides_a_property |= kept->properties.size() < type->properties.size();
    candidates.types.push_back(std::move(kept));
  }

  auto narrowed = std::make_shared<Schema>();
  narrowed->format = schema->format;
  for (const EntityTypePtr& type : candidates.types) {
    if (type->is_edge() &&
        (candidates.find(type->source) == nullptr || candidates.find(type->target) == nullptr)) {
      continue;
    }
    narrowed->types.push_back(type);
  }
  if (!hides_a_property && narrowed->types.size() == schema->types.size()) return schema;
  return narrowed;
}

}  // namespace

class Visibility::Filter {
 public:
  explicit Filter(std::vector<Grant> given) : grants(std::move(given)) {
    for (const Grant& grant : grants) {
      add_to_fingerprint(grant.types ? "[" : "*");
      for (const std::string& type : grant.types.value_or(std::vector<std::string>())) {
        add_to_fingerprint(type);
      }
      for (const auto& [type, property] : grant.hidden) add_to_fingerprint(type + '.' + property);
    }
  }

  SchemaPtr narrow(const SchemaPtr& schema, const SchemaPtr& main) const {
    const std::lock_guard lock(mutex_);
    for (const Remembered& each : remembered_) {
      if (each.schema == schema && each.main == main) return each.narrowed;
    }
    SchemaPtr narrowed = narrowed_by(grants, schema, *main);
    if (remembered_.size() == kRememberedSchemas) remembered_.pop_back();
    remembered_.push_front({schema, main, narrowed});
    return narrowed;
  }

  const std::vector<Grant> grants;
  uint64_t fingerprint = 1;

 private:
  struct Remembered {
    SchemaPtr schema;
    SchemaPtr main;
    SchemaPtr narrowed;
  };

  void add_to_fingerprint(std::string_view text) { fingerprint = hash64(text, fingerprint); }

  mutable std::mutex mutex_;
  mutable std::deque<Remembered> remembered_;  // the newest first
};

bool VisibleSchema::shows(const EntityType& type, const Property& property) const {
  const EntityType* shown = narrowed_->find(type.id);
  return shown != nullptr && shown->index_of(property.id).has_value();
}

bool VisibleSchema::shows_all_of(const EntityType& type) const {
  const EntityType* shown = narrowed_->find(type.id);
  return shown != nullptr && std::ranges::all_of(type.properties, [&](const Property& property) {
           return shown->index_of(property.id).has_value();
         });
}

Visibility Visibility::of_grants(std::vector<Grant> grants) {
  Visibility made;
  if (std::ranges::none_of(grants, &Grant::is_everything)) {
    made.filters_.push_back(std::make_shared<const Filter>(std::move(grants)));
  }
  return made;
}

Visibility Visibility::within(const Visibility& other) const {
  Visibility both = *this;
  for (const std::shared_ptr<const Filter>& filter : other.filters_) {
    const auto is_same = [&](const auto& own) { return own->fingerprint == filter->fingerprint; };
    if (std::ranges::none_of(both.filters_, is_same)) both.filters_.push_back(filter);
  }
  if (!both.main_) both.main_ = other.main_;
  return both;
}

Visibility Visibility::pinned_to(SchemaPtr main) const {
  Visibility pinned = *this;
  pinned.main_ = std::move(main);
  return pinned;
}

uint64_t Visibility::fingerprint() const {
  uint64_t sum = 0;
  for (const std::shared_ptr<const Filter>& filter : filters_) sum += filter->fingerprint;
  return sum;
}

SchemaPtr Visibility::narrow(const SchemaPtr& schema) const {
  SchemaPtr narrowed = schema;
  for (const std::shared_ptr<const Filter>& filter : filters_) {
    narrowed = filter->narrow(narrowed, main_ ? main_ : schema);
  }
  return narrowed;
}

bool Visibility::is_within(const Visibility& other, const SchemaPtr& schema) const {
  const VisibleSchema wider = other.of(schema);
  const SchemaPtr own = narrow(schema);
  return std::ranges::all_of(own->types,
                             [&](const EntityTypePtr& type) { return wider.shows_all_of(*type); });
}

bool Visibility::grants(std::string_view type, std::string_view property) const {
  const auto hides_it = [&](const PropertyName& name) {
    return name.type == type && name.property == property;
  };
  const auto shows_it = [&](const Grant& grant) {
    return (!grant.types || std::ranges::count(*grant.types, type) > 0) &&
           std::ranges::none_of(grant.hidden, hides_it);
  };
  return std::ranges::all_of(
      filters_, [&](const auto& filter) { return std::ranges::any_of(filter->grants, shows_it); });
}

}  // namespace omnigraph
