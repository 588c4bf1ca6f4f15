#pragma once

#include "base/json.h"

namespace omnigraph {

// OpenAPI 3.1 for every route of the table of operations, each with every status that it can have.
Json openapi_document(bool has_tokens);

}  // namespace omnigraph
