#include "api/operations/all.h"

namespace omnigraph {
namespace {

Result<Json> list_served_graphs(Context& context, const Request&) {
  OG_TRY(context.allow({Action::kGraphList}));
  Json graphs = Json::array();
  for (const auto& [id, location] : context.served_graphs()) {
    graphs.push(Json::object({{"graph_id", id}, {"uri", location}}));
  }
  return Json::object({{"graphs", std::move(graphs)}});
}

}  // namespace

void add_served_graph_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "graphs_list",
      .command = "graphs list",
      .summary = "List the graphs that a server serves",
      .example = "omnigraph graphs list --server http://127.0.0.1:8080",
      .scope = Scope::kServer,
      .routes = {{"GET", "/graphs", "listGraphs"}},
      .result = "{graphs: [{graph_id: string, uri: string}]}",
      .run = list_served_graphs,
      .listing = {"graphs"},
  });
}

}  // namespace omnigraph
