#include "cli/destination.h"

#include <utility>
#include <vector>

#include <fmt/format.h>

#include "base/strings.h"
#include "base/variables.h"
#include "cli/commands.h"
#include "cli/credentials.h"
#include "cli/sign_in.h"
#include "deploy/ledger.h"

namespace omnigraph {
namespace {

Result<std::optional<ConfiguredScope>> scope_on_command_line(const CommandLine& line,
                                                             const OperatorConfig& config) {
  std::optional<ConfiguredScope> scope;
  for (const std::string_view name :
       {"store", "uri", "positional", "server", "target", "cluster"}) {
    if (!line.has(name)) continue;
    const std::string address = line.text(name);
    if (scope) return fail(Reason::kUsage, "two addresses are given; the command takes one graph");
    const bool served = is_http_url(address) || !config.section("servers")[address].is_null();
    if (name == "server" || (name == "target" && served)) {
      scope = {"server", address};
    } else if (is_http_url(address)) {
      return fail(Reason::kUsage, "a server is addressed with --server or --target");
    } else {
      const bool is_cluster = name == "cluster" || (name == "target" && line.has("graph"));
      scope = {is_cluster ? "cluster" : "store", address};
    }
  }
  return scope;
}

Result<ServerAddress> server_address(const ConfiguredScope& scope, const OperatorConfig& config) {
  std::optional<std::string> url = config.endpoint(scope);
  if (!url) {
    return fail(Reason::kUsage,
                "{} is neither an http(s):// URL nor a server of the configuration{}",
                in_quotes(scope.target), did_you_mean(scope.target, config.names_in("servers")));
  }
  while (url->ends_with('/')) url->pop_back();
  if (!is_http_url(*url) || url->find_first_of("@?#") != std::string::npos) {
    return fail(
        Reason::kUsage,
        "a server's URL is http(s)://host[:port][/path], with no password or query; a token "
        "comes from 'omnigraph login' or OMNIGRAPH_BEARER_TOKEN");
  }
  // A server's own token goes only to its own URL.
  const auto name = is_http_url(scope.target) ? config.server_at(*url) : scope.target;
  ServerAddress address{*url, scope.default_graph};
  if (name && signs_in(config, *name) && token_of_variable(*name).empty()) {
    address.token_source = OG_TRY(provider_token_source(config, *name, system_environment()));
  } else {
    address.token = OG_TRY(find_token(name));
  }
  address.ca_file = process_variable("OMNIGRAPH_CA_FILE");
  if (name && address.ca_file.empty())
    address.ca_file = plain(config.section("servers")[*name]["ca_file"]);

  constexpr std::string_view kGraphs = "/graphs/";
  if (const size_t at = url->rfind(kGraphs);
      at != std::string::npos && url->rfind('/') == at + kGraphs.size() - 1) {
    address.url = url->substr(0, at);
    if (address.graph_id.empty()) address.graph_id = url->substr(at + kGraphs.size());
  }
  return address;
}

Result<Destination> graph_in_cluster(const std::string& place, const std::string& id) {
  const auto ledger = OG_TRY(ClusterLedger::open(place, system_environment()));
  const auto graphs = OG_TRY(ledger.applied()).definition.graphs;
  const auto found = id.empty() && graphs.size() == 1 ? graphs.begin() : graphs.find(id);
  if (found == graphs.end()) {
    std::vector<std::string> ids;
    for (const auto& [known, graph] : graphs) ids.push_back(known);
    return fail(Reason::kUsage, "choose one of the cluster's graphs with --graph: {}",
                fmt::join(ids, ", "));
  }
  auto queries = OG_TRY(stored_queries_of(found->second));
  return Destination{.store = ledger.graph_uri(found->first), .stored_queries = std::move(queries)};
}

Result<ConfiguredScope> chosen_scope(const CommandLine& line, const OperatorConfig& config) {
  std::optional<ConfiguredScope> scope = OG_TRY(scope_on_command_line(line, config));
  if (!scope) {
    scope = OG_TRY(config.scope(line.has("profile") ? line.text("profile")
                                                    : process_variable("OMNIGRAPH_PROFILE")));
  }
  if (line.has("graph")) scope->default_graph = line.text("graph");
  return *scope;
}

}  // namespace

bool Destination::is_local() const {
  return !server && (!store.contains("://") || store.starts_with("file://"));
}

std::string Destination::text() const {
  if (!server) return store;
  return server->graph_id.empty() ? server->url : server->url + "/graphs/" + server->graph_id;
}

Result<Destination> choose_destination(const CommandLine& line, const OperatorConfig& config) {
  const Operation& operation = *line.operation;
  const auto is_given = [&](std::string_view field) { return line.fields.find(field) != nullptr; };
  if (operation.scope == Scope::kNone || std::ranges::any_of(operation.graph_unless, is_given)) {
    return Destination();
  }
  const ConfiguredScope scope = OG_TRY(chosen_scope(line, config));
  if (scope.kind == "server") {
    if (line.has("as")) {
      return fail(Reason::kUsage, "--as does not apply to a server, which uses the token's actor");
    }
    const ServerAddress address = OG_TRY(server_address(scope, config));
    return Destination{.server = address};
  }
  if (operation.scope == Scope::kServer)
    return fail(Reason::kUsage, "'{}' needs --server", line.words);
  if (scope.kind == "none") {
    return fail(Reason::kUsage, "'{}' needs a graph: give {}--store GRAPH, or --server URL",
                line.words, takes_graph_positional(operation) ? "its path or URI, " : "");
  }
  if (scope.kind == "cluster") {
    return graph_in_cluster(*config.endpoint(scope), scope.default_graph);
  }
  if (line.has("graph")) {
    return fail(Reason::kUsage, "--graph is for a server or a cluster; a store is one graph");
  }
  return Destination{scope.target};
}

}  // namespace omnigraph
