#pragma once

#include "api/mcp/tools.h"
#include "base/io.h"

namespace omnigraph {

// Answers one JSON-RPC message a line, several at a time, until the input ends and all are
// answered.
Status serve_mcp_lines(const McpAccess& access, ByteSource& input, ByteSink& output);

}  // namespace omnigraph
