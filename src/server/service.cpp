#include "server/service.h"

#include <chrono>
#include <utility>
#include <vector>

#include <fmt/compile.h>

#include "api/operation.h"
#include "server/http_call.h"

namespace omnigraph {
namespace {

// A token often lives for five minutes, and an upload or an export may take longer. What could go
// on for ever ends with its token.
Microseconds grace_after_expiry(const HttpCall& call, const Request& request) {
  const bool has_bounded_input = request.operation().input && call.head().body_bytes;
  return request.is_endless() && !has_bounded_input ? Microseconds(0) : std::chrono::hours(1);
}

}  // namespace

Service::Service(ServerOptions chosen, DatabaseOptions database_options)
    : options(std::move(chosen)),
      environment(database_options.graph.environment),
      log(options.log_level, *environment),
      deployer(options, maintenance.watching(std::move(database_options)), log),
      http(options.http, *environment),
      admission(options, http),
      process_tag_(environment->random() >> 16) {}

Context Service::context_for(const ServedGraph* graph, const HttpCall& call,
                             const Request& request) {
  Context context{.environment = environment, .actor = call.actor_name(), .identity = call.actor};
  context.interrupt = {environment.get(), environment->steady_time(), options.query_timeout};
  context.query_memory_bytes = options.query_memory_bytes;
  if (graph != nullptr) {
    context.database = graph->database;
    context.location = graph->location;
    call.graph_id = graph->id;
    context.graph_id = graph->id;
    context.route_write = fleet.write_routing(*call.deployment);
  }
  context.served_graphs = [this, &call] {
    const std::shared_ptr<const Deployment> deployment = deployer.current();
    std::vector<GraphListing> graphs;
    for (const auto& [id, served] : deployment->graphs) {
      graphs.push_back({id, served.location, served.admits(call.actor), served.policy});
    }
    return graphs;
  };
  if (!call.actor) return context;

  context.log_denial = [&call](const Error& error) { call.log_denial(error); };
  // The policy is looked up for each question, so that a feed ends when its right is taken away.
  context.authorizer =
      [this, &call, id = graph != nullptr ? graph->id : std::string(),
       grace = grace_after_expiry(call, request)](const Access& access) -> Result<Visibility> {
    const std::shared_ptr<const Deployment> deployment = deployer.current();
    OG_TRY(call.check_token_again(*deployment, grace));
    return deployment->allow_still(*call.deployment, id, *call.actor, access);
  };
  return context;
}

std::string Service::next_request_id() {
  return fmt::format(FMT_COMPILE("{:012x}-{:x}"), process_tag_, ++requests_seen_);
}

}  // namespace omnigraph
