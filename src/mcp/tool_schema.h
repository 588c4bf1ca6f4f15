#pragma once

#include <string_view>
#include <vector>

#include "api/operation.h"

// Entries of tools/list. A host passes their schemas on to its model's API, and one that the API
// refuses fails every request. So they keep to what all the main APIs take: one `type` for each
// value, typed `items`, no `additionalProperties`, and no `format` but date-time.
namespace omnigraph {

struct ToolOffer {
  bool chooses_graph = false;
  bool read_only = false;
};

// The arguments that a model is told of.
std::vector<Field> tool_arguments(const Operation& operation, const ToolOffer& offer);

Json operation_tool(const Operation& operation, const ToolOffer& offer);
// `query` is an entry of the result of list_queries.
Json stored_query_tool(std::string_view tool_name, const Json& query);

}  // namespace omnigraph
