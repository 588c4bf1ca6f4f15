#include "lang/schema/visibility.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <span>
#include <utility>

#include "base/hash.h"
#include "base/strings.h"
#include "lang/schema/annotations.h"

namespace omnigraph {
namespace {

constexpr size_t kRememberedSchemas = 64;

// Reads the names of grants in one schema, by the ids that they have on main.
class GrantReader {
 public:
  GrantReader(const Schema& schema, const Schema& main) : schema_(schema), main_(main) {}

  // If a type with a hidden property has been renamed, any type that the grant shows may be that
  // one.
  bool has_lost_a_type(const Grant& grant) const {
    return !grant.types && std::ranges::any_of(grant.hidden, [&](const PropertyName& name) {
      return schema_.find_table(name.type) == nullptr && main_.find_table(name.type) == nullptr;
    });
  }

  // The ids of the type's properties that the grant hides; none if it does not show the type.
  std::optional<std::vector<PropertyId>> hidden_by(const Grant& grant,
                                                   const EntityType& type) const {
    const auto names_it = [&](const std::string& name) { return stands_for(name, type); };
    if (grant.types && std::ranges::none_of(*grant.types, names_it)) return std::nullopt;
    std::vector<PropertyId> hidden;
    for (const PropertyName& name : grant.hidden) {
      if (has_gone_by(type, name.type)) {
        if (!add_hidden(type, name.property, hidden)) return std::nullopt;
      } else if (!grant.types && is_dropped(type) && !has_type(name.type)) {
        return std::nullopt;  // it may have taken that name before it was dropped
      }
    }
    const auto is_hidden = [&](PropertyId id) { return std::ranges::count(hidden, id) > 0; };
    // A text that has been dropped may have had any of the hidden names.
    const auto may_be_hidden = [&](PropertyId text) {
      return is_hidden(text) ||
             (!hidden.empty() && !type.index_of(text) && !on_main(type)->index_of(text));
    };
    for (const EntityType* version : {&type, on_main(type)}) {
      for (size_t place = 0; place < version->properties.size(); ++place) {
        if (std::ranges::any_of(texts_behind(*version, place), may_be_hidden)) {
          hidden.push_back(version->properties[place].id);
        }
      }
    }
    for (const Property& property : type.properties) {
      if (is_hidden(property.id) && std::ranges::count(type.key, property.column) > 0) {
        return std::nullopt;
      }
    }
    return hidden;
  }

 private:
  static bool goes_by(const EntityType& type, std::string_view name) {
    const std::string_view kind = type.is_edge() ? "edge:" : "node:";
    if (name.starts_with(kind)) name.remove_prefix(kind.size());
    return type.is_edge() ? equal_ignoring_case(type.name, name) : type.name == name;
  }

  // The type itself, if main lacks it.
  const EntityType* on_main(const EntityType& type) const {
    const EntityType* found = main_.find(type.id);
    return found != nullptr ? found : &type;
  }

  // Main has dropped it, and no revert has brought it back. Its last name is not kept.
  bool is_dropped(const EntityType& type) const {
    return is_retired(std::to_underlying(type.id)) && main_.find(type.id) == nullptr;
  }
  bool is_dropped(const EntityType& type, const Property& property) const {
    return is_retired(std::to_underlying(property.id)) && !on_main(type)->index_of(property.id);
  }
  bool is_retired(uint64_t id) const { return std::ranges::binary_search(main_.retired_ids, id); }

  bool has_gone_by(const EntityType& type, std::string_view name) const {
    return goes_by(type, name) || goes_by(*on_main(type), name);
  }

  bool has_type(std::string_view name) const {
    return std::ranges::any_of(schema_.types,
                               [&](const EntityTypePtr& type) { return has_gone_by(*type, name); });
  }

  // For a name in `types`, which shows one type at most.
  bool stands_for(std::string_view name, const EntityType& type) const {
    if (!goes_by(*on_main(type), name)) return false;
    const EntityType* named = main_.find_table(name);
    if (named != nullptr && (main_.find(type.id) != nullptr || is_dropped(type))) {
      return named->id == type.id;
    }
    return schema_.find_table(name) == &type;
  }

  // False if neither version of the type has the name, since it may have been renamed to any other.
  bool add_hidden(const EntityType& type, std::string_view name,
                  std::vector<PropertyId>& hidden) const {
    bool is_known = false;
    bool is_in_type = false;
    for (const EntityType* version : {&type, on_main(type)}) {
      const std::optional<size_t> place = version->index_of(name);
      if (!place) continue;
      hidden.push_back(version->properties[*place].id);
      is_known = true;
      is_in_type |= type.index_of(hidden.back()).has_value();
    }
    // One of these may have had the name until it was dropped, and the name was given anew.
    for (const Property& property : type.properties) {
      if (!is_in_type && is_dropped(type, property)) hidden.push_back(property.id);
    }
    return is_known;
  }

  const Schema& schema_;
  const Schema& main_;
};

// What every one of the grants that show the type hides of it; none if no grant shows it.
std::optional<std::vector<PropertyId>> hidden_by_all(const GrantReader& reader,
                                                     std::span<const Grant* const> grants,
                                                     const EntityType& type) {
  std::optional<std::vector<PropertyId>> hidden;
  for (const Grant* grant : grants) {
    const std::optional<std::vector<PropertyId>> own = reader.hidden_by(*grant, type);
    if (!own) continue;
    if (!hidden) hidden = own;
    std::erase_if(*hidden, [&](PropertyId id) { return std::ranges::count(*own, id) == 0; });
  }
  return hidden;
}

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
  std::erase_if(type->uniques, lacks_one);
  std::erase_if(type->indexes, lacks_one);
  std::erase_if(type->ranges, [&](const RangeConstraint& each) { return is_gone(each.column); });
  std::erase_if(type->checks, [&](const CheckConstraint& each) { return is_gone(each.column); });
  type->interfaces.clear();
  return type;
}

// `schema` is `whole`, or what other grants have left of it.
SchemaPtr narrowed_by(std::span<const Grant> grants, const SchemaPtr& schema, const Schema& whole,
                      const Schema& main) {
  const GrantReader reader(whole, main);
  std::vector<const Grant*> usable;
  for (const Grant& grant : grants) {
    if (!reader.has_lost_a_type(grant)) usable.push_back(&grant);
  }
  Schema candidates;
  bool hides_a_property = false;
  for (const EntityTypePtr& type : schema->types) {
    const auto hidden = hidden_by_all(reader, usable, *whole.find(type->id));
    if (!hidden) continue;
    EntityTypePtr kept = without_properties(*type, *hidden);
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

  SchemaPtr narrow(const SchemaPtr& schema, const Schema& whole, const SchemaPtr& main) const {
    const std::lock_guard lock(mutex_);
    for (const Remembered& each : remembered_) {
      if (each.schema == schema && each.main == main) return each.narrowed;
    }
    SchemaPtr narrowed = narrowed_by(grants, schema, whole, *main);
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

bool VisibleSchema::shows_every_unique_of(const EntityType& type) const {
  const EntityType* shown = narrowed_->find(type.id);
  return shown != nullptr && shown->uniques.size() == type.uniques.size();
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

uint64_t Visibility::pinned_fingerprint() const {
  uint64_t sum = fingerprint();
  if (!main_) return sum;
  const auto add = [&](std::string_view type_name, std::string_view property) {
    const EntityType* type = main_->find_table(type_name);
    if (type == nullptr) return;
    sum += hash64(type_name, std::to_underlying(type->id));
    if (const std::optional<size_t> place = type->index_of(property)) {
      sum += hash64(property, std::to_underlying(type->properties[*place].id));
    }
  };
  for (const std::shared_ptr<const Filter>& filter : filters_) {
    for (const Grant& grant : filter->grants) {
      for (const std::string& type : grant.types.value_or(std::vector<std::string>()))
        add(type, "");
      for (const auto& [type, property] : grant.hidden) add(type, property);
    }
  }
  return sum;
}

SchemaPtr Visibility::narrow(const SchemaPtr& schema) const {
  SchemaPtr narrowed = schema;
  for (const std::shared_ptr<const Filter>& filter : filters_) {
    narrowed = filter->narrow(narrowed, *schema, main_ ? main_ : schema);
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
  const auto without_kind = [](std::string_view name) { return name.substr(name.find(':') + 1); };
  const auto names_it = [&](const std::string& name) {
    return name == type || without_kind(name) == type;
  };
  const auto hides_it = [&](const PropertyName& name) {
    return equal_ignoring_case(without_kind(name.type), without_kind(type)) &&
           name.property == property;
  };
  const auto shows_it = [&](const Grant& grant) {
    return (!grant.types || std::ranges::any_of(*grant.types, names_it)) &&
           std::ranges::none_of(grant.hidden, hides_it);
  };
  return std::ranges::all_of(
      filters_, [&](const auto& filter) { return std::ranges::any_of(filter->grants, shows_it); });
}

}  // namespace omnigraph
