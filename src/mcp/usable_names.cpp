#include "mcp/usable_names.h"

#include <algorithm>
#include <utility>

namespace omnigraph {

UsableNames::UsableNames(const McpAccess& access, std::string graph) : graph_(std::move(graph)) {
  const auto connection = access.connect(graph_);
  if (!connection) {
    rights_ = Json::object({{"tools", Json::array()}, {"queries", Json::array()}});
    return;
  }
  const Request request = *Request::make(*find_operation("access"), Json());
  rights_ = (*connection)->call(request, {}).value_or(Json());
}

bool UsableNames::has(std::string_view list, std::string_view name) const {
  const Json::Array* names = rights_[list].as_array();
  return names == nullptr || std::ranges::count(*names, Json(name)) > 0;
}

}  // namespace omnigraph
