#pragma once

#include <functional>

#include "api/connection.h"
#include "api/operation.h"
#include "base/environment.h"
#include "mcp/tool_schema.h"

// The tool that teaches GQ. It is not in the table, since only models need it.
namespace omnigraph {

// Only its name, wording and fields are set.
const Operation& guide_operation();

struct GuideReader {
  Connection&
      connection;  // asked for the schema, so the examples show only what the caller may see
  Environment& environment;
  ToolOffer offer;
  std::function<bool(const Operation&)> is_offered;
};

Result<Json> read_guide(const GuideReader& reader, const Request& request);

}  // namespace omnigraph
