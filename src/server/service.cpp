#include "server/service.h"

#include <utility>
#include <vector>

#include <fmt/compile.h>

#include "base/strings.h"
#include "server/http_call.h"

namespace omnigraph {

Service::Service(ServerOptions chosen, DatabaseOptions database_options)
    : options(std::move(chosen)),
      environment(database_options.graph.environment),
      log(options.log_level, *environment),
      deployer(options, maintenance.watching(std::move(database_options)), log),
      http(options.http, *environment),
      admission(options, http),
      process_tag_(environment->random() >> 16) {}

Context Service::context_for(const ServedGraph* graph, const HttpCall& call) {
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
  context.authorizer = [this, &call, id = graph != nullptr ? graph->id : std::string()](
                           const Access& access) -> Result<Visibility> {
    const std::shared_ptr<const Deployment> deployment = deployer.current();
    const std::string& who = call.actor->name;
    if (deployment != call.deployment &&
        deployment->tokens.authenticate(call.header("Authorization")).value_or("") != who) {
      return fail(Reason::kForbidden, "this token of actor {} has been revoked", in_quotes(who));
    }
    return deployment->allow_still(*call.deployment, id, *call.actor, access);
  };
  return context;
}

std::string Service::next_request_id() {
  return fmt::format(FMT_COMPILE("{:012x}-{:x}"), process_tag_, ++requests_seen_);
}

}  // namespace omnigraph
