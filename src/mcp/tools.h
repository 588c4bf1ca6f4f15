#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/connection.h"
#include "base/environment.h"
#include "mcp/paging.h"

namespace omnigraph {

// What one MCP client can reach, and as whom.
struct McpAccess {
  // An empty id means the only graph, or the default one.
  std::function<Result<std::shared_ptr<Connection>>(std::string_view graph_id)> connect;
  // If set, each call may choose among these graphs.
  std::function<std::vector<std::string>()> graph_ids;
  bool read_only = false;
  std::shared_ptr<Environment> environment;
  // For a write that comes without one. If this is not set, each gets a new ULID.
  std::function<std::string()> new_idempotency_key;
  // If set, it is told of a call to a tool that is not among the graph's listed stored queries.
  std::function<void(std::string_view graph_id, std::string_view name)> on_unlisted_query;
};

// The guide, the table's tools, then the stored queries: those that the caller can use.
Json list_mcp_tools(const McpAccess& access);

// Nothing if there is no such tool.
std::optional<ToolAnswer> call_mcp_tool(const McpAccess& access, std::string_view name,
                                        Json arguments,
                                        std::shared_ptr<const std::atomic<bool>> cancelled);

}  // namespace omnigraph
