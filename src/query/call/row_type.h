#pragma once

#include "base/json.h"
#include "query/call/result.h"

namespace omnigraph {

// For a client that builds typed columns from rows of JSON: an object with each column's type. That
// is a name such as "I32" or "Vector(3)", an array of the items' type, or an object of members.
Json row_type_of(const QueryResult& rows);

}  // namespace omnigraph
