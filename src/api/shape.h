#pragma once

#include <string_view>

#include "base/json.h"

namespace omnigraph {

// Results are described in a short notation, which only OpenAPI ever reads:
//
//   shape  = single ('|' single)*
//   single = ('string' | 'integer' | 'number' | 'boolean' | 'object' | 'any' | Name
//             | "'" word "'" | '[' shape ']' | '{' (key ['?'] ':' shape),* '}') ['?']
//
// A '?' after a key means that the member may be absent, and after a shape that it may be null. A
// Name is one of named_shapes(). For example: {mode: 'append'|'merge', commit: Commit?, rows?:
// [any]}

// The JSON Schema of a shape. Names refer to "#/components/schemas/". A malformed shape is a bug.
Json shape_schema(std::string_view shape);

// An object of the schemas that have names: Commit, ReadResult, Change, Error and others.
Json named_shapes();

}  // namespace omnigraph
