#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "lang/schema/schema.h"

// Any annotation that we do not know is kept as metadata, so a misspelt one would do nothing.
// parse_schema() refuses those, but a graph may have stored one before it did.
namespace omnigraph {

// A vector keeps its values when it loses its @embed, and a policy that hides the text must go on
// hiding them. So it gets this annotation, which no schema can spell, with the id of that text.
inline constexpr std::string_view kFormerText = "$former_text";

// The ids of the texts from which the values of the property at `place` may have been made.
std::vector<PropertyId> texts_behind(const EntityType& type, size_t place);

// Whether it has a meaning on a type or a property. A @default that has one is not kept among the
// annotations, but in Property::default_value.
bool is_known_annotation(std::string_view name);
// For a name that is not known but resembles an annotation or a constraint: what to write instead.
std::optional<std::string> annotation_fix(std::string_view name);

// As parse_schema(), for the text of a schema that a graph has accepted.
Result<SchemaPtr> parse_stored_schema(std::string_view source, std::string_view file,
                                      Environment& environment);

}  // namespace omnigraph
