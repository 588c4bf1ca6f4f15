#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lang/schema/schema.h"

// Which types and properties a caller may see or write. What it may not see is left out of the
// schema that its requests are checked against, and so does not exist for it.
namespace omnigraph {

struct PropertyName {
  std::string type;
  std::string property;
};

// What one rule of a policy shows.
struct Grant {
  std::optional<std::vector<std::string>> types;  // none means all
  std::vector<PropertyName> hidden;

  bool is_everything() const { return !types && hidden.empty(); }
};

// One schema as a caller sees it. Types and properties that are asked about are matched by id.
class VisibleSchema {
 public:
  explicit VisibleSchema(SchemaPtr narrowed) : narrowed_(std::move(narrowed)) {}

  bool shows(const EntityType& type) const { return narrowed_->find(type.id) != nullptr; }
  bool shows(const EntityType& type, const Property& property) const;
  bool shows_all_of(const EntityType& type) const;
  // A @unique is hidden with any of its members.
  bool shows_every_unique_of(const EntityType& type) const;
  const SchemaPtr& schema() const { return narrowed_; }

 private:
  SchemaPtr narrowed_;
};

// Immutable, cheap to copy, and safe to share between threads.
//
// Beyond what grants say, an @embed vector is hidden with its text, a type with any member of its
// key (which its ids spell out), and an edge type with either of its ends.
class Visibility {
 public:
  // Everything.
  Visibility() = default;
  // What at least one of the grants shows. With none, that is nothing.
  static Visibility of_grants(std::vector<Grant> grants);

  // What both show.
  Visibility within(const Visibility& other) const;
  // Names then also stand for the ids that they have in `main`, so a type or a property is treated
  // alike on a branch that has renamed it, and in a commit from before it was renamed. A hidden
  // property that neither schema has hides its whole type.
  Visibility pinned_to(SchemaPtr main) const;

  // Under any schema.
  bool is_everything() const { return filters_.empty(); }
  // The same in every process for the same grants, and 0 for everything.
  uint64_t fingerprint() const;
  // Also changes when one of the grants' names comes to stand for another id on main.
  uint64_t pinned_fingerprint() const;

  // The schema without what is hidden, and without the rules that mention it. Ids and columns stay,
  // but places in `types` and `properties` do not. It has no interfaces and no `source`: see
  // print_schema(). If nothing is hidden it is `schema` itself. Results are remembered, so a
  // repeated call is cheap and gives the same pointer, by which compiled queries are cached.
  SchemaPtr narrow(const SchemaPtr& schema) const;
  VisibleSchema of(const SchemaPtr& schema) const { return VisibleSchema(narrow(schema)); }
  // Whether `other` shows all of the schema that this does.
  bool is_within(const Visibility& other, const SchemaPtr& schema) const;
  // By the grants' names alone, where there is no schema. `property` may be empty.
  bool grants(std::string_view type, std::string_view property) const;

 private:
  class Filter;

  std::vector<std::shared_ptr<const Filter>> filters_;  // each must show a thing
  SchemaPtr main_;
};

}  // namespace omnigraph
