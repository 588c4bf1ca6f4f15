#pragma once

#include "base/json.h"
#include "value/type.h"

namespace omnigraph {

// `{kind, item_kind?, vector_dim?, nullable, fields?}`, as lint's results and stored queries'
// parameters have it. Each field of an object has those members and a `name`.
Json type_json(const Type& type);

}  // namespace omnigraph
