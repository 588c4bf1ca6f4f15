#pragma once

#include <string>
#include <string_view>

#include "mcp/tools.h"

namespace omnigraph {

// The tools and stored queries that a caller can use on one graph, as the operation `access` names
// them. Where a server does not say, all count as usable, and a call will tell.
class UsableNames {
 public:
  UsableNames(const McpAccess& access, std::string graph);

  const std::string& graph() const { return graph_; }
  bool has_tool(std::string_view name) const { return has("tools", name); }
  bool has_query(std::string_view name) const { return has("queries", name); }
  bool has_queries() const { return rights_["queries"] != Json::array(); }

 private:
  bool has(std::string_view list, std::string_view name) const;

  std::string graph_;
  Json rights_;
};

}  // namespace omnigraph
