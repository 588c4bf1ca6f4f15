#include "server/fleet_service.h"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include "api/gq/script.h"
#include "api/operation.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "fleet/downlink.h"
#include "server/admitted_request.h"
#include "server/metrics.h"

namespace omnigraph {
namespace {

// What a write depends on besides its request: a stored query's text, the limits that the
// process's variables set, what the cluster says of the graph, and what its policy hides. A server
// makes another's write only if they agree on all that.
uint64_t assumptions_of(std::span<const Script> scripts, const Deployment& deployment,
                        std::string_view graph_id) {
  std::string assumptions;
  ByteWriter out(assumptions);
  out.varint(deployment.revision);
  out.fixed(deployment.narrowing_fingerprint(graph_id));
  for (const Script& script : scripts) {
    out.fixed(hash64(script.source->text()));
    for (const SettingRow& setting : script.settings.show("all")) {
      out.sized(setting.value);
      out.sized(setting.source);
    }
  }
  return hash64(assumptions);
}

// By the actor's own right, and not by that of a stored query.
bool may_read_branch(const Context& context, const Request& request) {
  return !context.authorizer ||
         context.authorizer(
             {.action = Action::kRead, .branch = request.text("branch"), .is_probe = true});
}

// A write that waits for work does so on the server that was called, which passes each try on.
Json one_try(const Request& request) {
  Json fields = request.given();
  fields.erase("wait");
  if (request.duration("wait") > Microseconds(0)) fields.set("on_conflict", "retry");
  return fields;
}

AdmittedRequest as_admitted(const Context& context, const Request& request, uint64_t assumptions) {
  return {.operation = std::string(request.operation().name),
          .fields = request.has("wait") ? one_try(request) : request.given(),
          .actor = context.identity,
          .may_read = may_read_branch(context, request),
          .encoding = context.encoding,
          .query_memory_bytes = context.query_memory_bytes,
          .query_timeout = context.interrupt.timeout.value_or(Microseconds(0)),
          .assumptions = assumptions};
}

// Keeps a write from being made.
struct DecliningRouter final : WriteRouter {
  Result<WriteOutcome> write(Graph& /*graph*/, WriteOptions /*options*/,
                             const Prepare& /*prepare*/) override {
    return fail(Reason::kCancelled, "the write goes back to its sender");
  }
  void submit(Graph& /*graph*/, WriteOptions /*options*/, Prepare /*prepare*/,
              WriteDone /*done*/) override {}
};

// The answer goes to the sender, through the context's router. Operation::start makes only writes
// that go through that, and so does a transaction. `run` of any other operation might not.
void start_quietly(Context& context, const Request& request) {
  if (request.operation().name == "transaction") {
    std::ignore = perform(context, request);
    return;
  }
  Completion ignore_answer = [](const Result<Json>&) {};
  try_start(context, request, ignore_answer);
}

}  // namespace

FleetService::FleetService(const ServerOptions& options, const Deployer& deployer,
                           RevisionWatch& revision_watch, ServerLog& log,
                           std::shared_ptr<Environment> environment)
    : options_(options),
      deployer_(deployer),
      revision_watch_(revision_watch),
      log_(log),
      host_{.environment = std::move(environment)} {
  if (options.peer_timeout > Microseconds(0)) host_.patience = options.peer_timeout;
}

Status FleetService::start() {
  const auto is_in_a_bucket = [](const auto& named) {
    return !named.second.database->graph().objects().directory();
  };
  if (options_.has_no_peers || std::ranges::none_of(deployer_.current()->graphs, is_in_a_bucket)) {
    return {};
  }
  const auto sockets = std::make_shared<PeerSockets>();
  host_.network = sockets;
  host_.scheduler = thread_scheduler(host_.environment->threads());
  host_.perform = std::bind_front(&FleetService::take_on, this);
  host_.report = [this](std::string_view event, std::string_view branch, std::string_view peer) {
    Json members = Json::object({{"branch", branch}});
    if (!peer.empty()) members.set("peer", peer);
    log_.write(event.starts_with("peer_") ? LogLevel::kWarning : LogLevel::kInfo, event, members);
  };
  OG_TRY(sockets->listen(options_, [this](std::shared_ptr<Channel> channel) {
    return std::make_shared<Downlink>(std::move(channel),
                                      [this](Ulid id) { return member_with(id); });
  }));

  if (const std::string& endpoint = sockets->own_address().endpoint; !endpoint.empty()) {
    log_.write(LogLevel::kInfo, "listening_for_peers", Json::object({{"address", endpoint}}));
  } else {
    log_.write(LogLevel::kWarning, "peer_address_unknown",
               Json::object({{"advice",
                              "give --peer-address, so that other servers can pass "
                              "their writes to this one"}}));
  }
  return {};
}

decltype(Context::route_write) FleetService::write_routing(const Deployment& deployment) {
  if (!host_.network) return nullptr;
  return [this, &deployment](const Context& context, const Request& request,
                             std::span<const Script> scripts) {
    const std::shared_ptr<FleetMember> member = member_for(context.database->shared_graph());
    if (!member->is_following(request.text("branch"))) return member->router(std::nullopt);
    const uint64_t assumptions = assumptions_of(scripts, deployment, context.graph_id);
    return member->router(as_admitted(context, request, assumptions).encode());
  };
}

std::shared_ptr<FleetMember> FleetService::member_for(const std::shared_ptr<Graph>& graph) {
  const std::lock_guard lock(mutex_);
  if (const auto found = members_.find(graph); found != members_.end()) return found->second;
  std::erase_if(members_, [](const auto& entry) { return entry.first.expired(); });
  return members_.emplace(graph, std::make_shared<FleetMember>(host_, graph)).first->second;
}

std::shared_ptr<FleetMember> FleetService::member_with(Ulid id) {
  const std::lock_guard lock(mutex_);
  for (const auto& [graph, member] : members_) {
    if (member->id() == id) return member;
  }
  return nullptr;
}

// Whatever goes wrong here, the sender makes the write itself, and answers as it sees fit.
void FleetService::take_on(Graph& graph, std::string_view described,
                           std::shared_ptr<WriteRouter> router) const {
  revision_watch_.note_use();
  std::optional<AdmittedRequest> admitted = AdmittedRequest::decode(described);
  const Operation* operation = admitted ? find_operation(admitted->operation) : nullptr;
  const std::shared_ptr<const Deployment> deployment = deployer_.current();
  const auto served = std::ranges::find(deployment->graphs, &graph, [](const auto& named) {
    return &named.second.database->graph();
  });
  if (operation == nullptr || !operation->writes || served == deployment->graphs.end()) return;
  const Result<Request> request = Request::make(*operation, std::move(admitted->fields));
  if (!request || (admitted->actor != nullptr) == deployment->tokens.empty()) return;

  Context context{.environment = host_.environment,
                  .database = served->second.database,
                  .graph_id = served->first,
                  .identity = admitted->actor,
                  .interrupt = {host_.environment.get(), host_.environment->steady_time()},
                  .query_memory_bytes = admitted->query_memory_bytes,
                  .encoding = admitted->encoding};
  if (admitted->query_timeout > Microseconds(0))
    context.interrupt.timeout = admitted->query_timeout;
  // The sender's policy has allowed the write, and this server's must too.
  if (context.identity) {
    context.actor = context.identity->name;
    context.authorizer = [deployment, id = served->first,
                          actor = context.identity](const Access& access) {
      return deployment->allow(id, *actor, access);
    };
  }
  if (may_read_branch(context, *request) != admitted->may_read) return;
  context.route_write = [router = std::move(router), assumptions = admitted->assumptions,
                         deployment](const Context& own, const Request&,
                                     std::span<const Script> scripts) {
    return assumptions_of(scripts, *deployment, own.graph_id) == assumptions
               ? router
               : std::make_shared<DecliningRouter>();
  };
  const bool is_open = graph.is_open(request->text("branch"));
  if (is_open && operation->start != nullptr) return start_quietly(context, *request);
  served->second.workers->writes.submit(
      [context = std::move(context), request = *request]() mutable {
        if (context.graph().known_head(request.text("branch"))) start_quietly(context, request);
      });
}

void FleetService::write_metrics(std::string& out) const {
  const FleetCounts& counts = *host_.counts;
  write_metric(out, "omnigraph_writes_passed_total", "counter", "Writes sent to another server.",
               counts.passed);
  write_metric(out, "omnigraph_writes_taken_back_total", "counter",
               "Writes sent to another server, and then made by this one.", counts.taken_back);
  write_metric(out, "omnigraph_writes_received_total", "counter",
               "Writes of other servers that this one has taken on.", counts.received);
}

}  // namespace omnigraph
