#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "lang/schema/schema.h"
#include "mcp/guide_examples.h"

// What the guide's examples are put together from.
namespace omnigraph {

// As declared, but with the preferred type and the types that it touches first.
std::vector<const EntityType*> types_in_order(const ExampleSubject& subject, EntityKind kind);

// The first that passes; null if none does.
const Property* find_property(const EntityType& type,
                              const std::function<bool(const Property&)>& passes);
// Whether it is a member of the key or of a @unique.
bool is_identifying(const EntityType& type, const Property& property);
const RangeConstraint* range_of(const EntityType& type, const Property& property);

// A value that the property can hold, unless it has a @check. Different `variant`s, from 0 to 8,
// give different values where the type and its @range leave a choice.
Json sample_value(const EntityType& type, const Property& property, size_t variant);
// The type of a parameter that carries the property's values.
std::string parameter_type(const Property& property);

// What tells a type's rows apart: its key's one property, or "@id".
std::string label_of(const EntityType& type);
// An edge type as a pattern spells it.
std::string traversal_name(const EntityType& edge);

// One query, with the values of its parameters.
class ExampleQuery {
 public:
  // Declares a parameter, and returns it as "$name".
  std::string parameter(std::string_view name, std::string_view type, Json value);
  // The same for a sample of a property, after which it is named.
  std::string sample(const EntityType& type, const Property& property, size_t variant,
                     std::string_view prefix = "");
  // Clauses that bind `variable` to the row that has the samples as its key.
  std::string one_row(std::string_view variable, const EntityType& type, size_t variant = 1);

  // {query, params}; none if the body does not compile.
  std::optional<Json> arguments(const SchemaPtr& schema, std::string_view body) const;

 private:
  std::vector<std::string> declarations_;
  Json values_;
};

Json example_call(std::string_view about, std::string_view tool, Json arguments);

}  // namespace omnigraph
