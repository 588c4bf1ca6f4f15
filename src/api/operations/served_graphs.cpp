// What a caller can learn about a server's graphs, and about its own rights.

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "api/operations/all.h"
#include "api/stored_query_rights.h"
#include "deploy/policy.h"

namespace omnigraph {
namespace {

Result<Json> list_served_graphs(Context& context, const Request&) {
  OG_TRY(context.allow({Action::kGraphList}));
  Json graphs = Json::array();
  for (const GraphListing& graph : context.served_graphs()) {
    // A graph is served only once it is open, so it has no other state to report.
    graphs.push(Json::object({{"graph_id", graph.id},
                              {"uri", graph.location},
                              {"state", "ready"},
                              {"action", "none"},
                              {"read_available", true},
                              {"write_available", true}}));
  }
  return Json::object({{"graphs", std::move(graphs)}});
}

Result<Json> discover_graphs(Context& context, const Request&) {
  const bool lists_all = context.allow({Action::kGraphList}).has_value();
  Json graphs = Json::array();
  for (const GraphListing& graph : context.served_graphs()) {
    if (!lists_all && !graph.admits_caller) continue;
    graphs.push(Json::object({{"graph_id", graph.id}, {"display_name", graph.id}}));
  }
  return Json::object(
      {{"graphs", std::move(graphs)}, {"visibility", "granted"}, {"actor_id", context.actor}});
}

// If not, the operation is about all branches, or about those that the caller's rules name.
bool names_a_branch(const Operation& operation) {
  return std::ranges::any_of(
      std::array{"branch", "source", "from", "commit_id"},
      [&](std::string_view field) { return operation.find_field(field) != nullptr; });
}

// The names of the MCP tools that the caller can use on some branch.
Json usable_tools(const Context& context) {
  Json names = Json::array();
  Context caller{.authorizer = context.authorizer};
  for (const Operation& operation : operations()) {
    if (!operation.tool) continue;
    caller.operation = &operation;
    const bool on_one = names_a_branch(operation);
    const auto may = [&](Action action) {
      return caller.is_allowed(
          {.action = action, .on_some_branch = on_one, .on_named_branches = !on_one});
    };
    if (operation.needs.empty() ? may(operation.writes ? Action::kChange : Action::kRead)
                                : std::ranges::any_of(operation.needs, may)) {
      names.push(operation.name);
    }
  }
  return names;
}

Json own_rules(const Context& context) {
  Json rules = Json::array();
  if (!context.identity) return rules;
  for (const GraphListing& graph : context.served_graphs()) {
    if (graph.id != context.graph_id || !graph.policy) continue;
    for (const PolicyRule* rule : graph.policy->rules_of(*context.identity)) {
      rules.push(rule->describe(context.identity->name));
    }
  }
  return rules;
}

// Asks the policy what each operation would ask it. No branch need exist.
Result<Json> show_access(Context& context, const Request& request) {
  using enum Action;
  const std::string& branch = request.text("branch");
  const std::string& target = request.text("target_branch");
  if (branch.empty() && !target.empty()) {
    return fail(Reason::kInvalidInput, "'target_branch' needs 'branch', the source");
  }
  const auto add_allowed = [&](Json& names, std::initializer_list<Action> actions,
                               std::string_view on, std::string_view onto) {
    for (const Action action : actions) {
      if (context.is_allowed({action, on, onto})) names.push(action_name(action));
    }
  };
  Json graph_wide = Json::array();
  add_allowed(graph_wide,
              {kRead, kExport, kChange, kSchemaApply, kBranchCreate, kBranchDelete, kBranchMerge,
               kCommitPublish, kCommitDrop, kPropose, kMaintain, kInvokeQuery},
              "", "");
  Json actions = Json::array();
  if (!branch.empty()) {
    add_allowed(actions, {kRead, kExport, kChange, kPropose, kMaintain}, branch, "");
    add_allowed(actions, {kSchemaApply, kBranchDelete, kCommitPublish, kCommitDrop}, "", branch);
  }
  if (!target.empty()) add_allowed(actions, {kBranchCreate, kBranchMerge}, branch, target);
  Json queries = Json::array();
  for (const StoredQueries::Entry* entry : usable_stored_queries(context)) {
    queries.push(entry->declaration().name);
  }
  return Json::object({{"actor_id", context.actor},
                       {"graph_id", context.graph_id.empty() ? Json() : Json(context.graph_id)},
                       {"graph_wide", std::move(graph_wide)},
                       {"branch", request.json("branch")},
                       {"target_branch", request.json("target_branch")},
                       {"actions", std::move(actions)},
                       {"rules", own_rules(context)},
                       {"queries", std::move(queries)},
                       {"tools", usable_tools(context)}});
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
      .result = "{graphs: [{graph_id: string, uri: string, state: 'ready', action: 'none',"
                " read_available: boolean, write_available: boolean}]}",
      .run = list_served_graphs,
      .listing = {"graphs", {"graph_id", "uri"}},
  });
  table.push_back({
      .name = "graphs_discover",
      .summary = "Name the graphs whose policy mentions the caller",
      .details = "Needs no right. A caller who may list graphs gets all of them.",
      .scope = Scope::kServer,
      .routes = {{"GET", "/graphs/discovery", "discoverGraphs"}},
      .result = "{graphs: [{graph_id: string, display_name: string}], visibility: 'granted',"
                " actor_id: string?}",
      .run = discover_graphs,
  });
  table.push_back({
      .name = "access",
      .command = "access",
      .summary = "Show which actions the policy allows the caller",
      .details =
          "graph_wide lists those allowed on every branch, and rules the caller's own, which "
          "may limit them to some types. queries and tools name the stored queries and the "
          "MCP tools that it can use. Direct access has no policy.",
      .example =
          "omnigraph access --branch draft --target-branch main --server http://127.0.0.1:8080",
      .filters = true,
      .fields = {{.name = "branch",
                  .help = "Also list the actions allowed on this branch.",
                  .value_name = "BRANCH"},
                 {.name = "target_branch",
                  .help = "And whether this one may be made from it, or have it merged in.",
                  .value_name = "BRANCH"}},
      .routes = {{"GET", "/access", "getAccess"}},
      .result =
          "{actor_id: string?, graph_id: string?, graph_wide: [string], branch: string?,"
          " target_branch: string?, actions: [string], rules: [PolicyRule], queries: [string],"
          " tools: [string]}",
      .run = show_access,
  });
}

}  // namespace omnigraph
