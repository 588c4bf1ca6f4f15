#pragma once

#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/json.h"
#include "text/spellings.h"
#include "value/type.h"
#include "value/value.h"

namespace simdjson::dom {
class element;
}

// Typed values from JSON, with the same spellings in rows and in parameters. Null gives null
// whatever the type, a Blob stays its text, and membership of an enum is not checked. Failures are
// kInvalidInput and name only the cause: the caller adds the place.
namespace omnigraph {

// A parameter. Unlike a stored list, it may have no null items. An object must have every
// field that is not nullable, and no other members.
Result<Value> value_from_json(const Json& json, const Type& type);
// A property of a row.
Result<Value> property_from_json(const Json& json, const Type& type);
// Of any type but Json. An element has lost the digits of its numbers, so a fraction that a double
// cannot hold goes unnoticed.
Result<Value> value_of_element(simdjson::dom::element found, const Type& type, DateOrder date_order,
                               Remarks& remarks);

// A Blob's text may be wrapped as {"$blob": text}, which a String refuses. So a client that has a
// type for bytes cannot store their base64 as text by mistake.
inline constexpr std::string_view kBlobTag = "$blob";
// Likewise a date, a time or a duration, as {"$iso8601": text}. A Json holds only the text.
inline constexpr std::string_view kTimeTag = "$iso8601";
// None unless it is an object whose one member is this tag, with a string.
std::optional<std::string_view> tagged_text(simdjson::dom::element found, std::string_view tag);
std::optional<std::string_view> tagged_text(const Json& found, std::string_view tag);

// "a string", "an array"…, for messages.
std::string_view element_kind(simdjson::dom::element found);

}  // namespace omnigraph
