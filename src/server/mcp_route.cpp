// MCP's Streamable HTTP transport: /mcp for all graphs, and /graphs/{graph_id}/mcp for one.

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/http_binding.h"
#include "api/operation.h"
#include "base/exceptions.h"
#include "db/stored_queries.h"
#include "deploy/policy.h"
#include "mcp/protocol.h"
#include "server/cross_site.h"
#include "server/routes.h"

namespace omnigraph {
namespace {

std::vector<std::string> graphs_open_to(const HttpCall& call) {
  std::vector<std::string> ids;
  for (const auto& [id, graph] : call.deployment->graphs) {
    if (graph.admits(call.actor)) ids.push_back(id);
  }
  return ids;
}

// An open server refuses other sites' requests on every route.
Status check_origin(const HttpCall& call) {
  const BearerTokens& tokens = call.deployment->tokens;
  if (tokens.empty() || !call.header("Origin")) return {};
  std::vector<std::string> allowed = call.service.options.allowed_origins;
  if (tokens.issuers && !tokens.issuers->trust().url.empty()) {
    allowed.push_back(tokens.issuers->trust().url);
  }
  return refuse_foreign_origin(call.head(), allowed);
}

// One POST. A mutation that waits for a row holds no thread: the message is left unanswered, and
// once the mutation has ended it is gone through again with the results that its calls have had.
class McpCall : public std::enable_shared_from_this<McpCall> {
 public:
  McpCall(HttpCall& call, const ServedGraph* only_graph, std::string body)
      : call_(call.shared_from_this()),
        only_graph_(only_graph),
        body_(std::move(body)),
        may_wait_(body_.find('{') < body_.find('[')) {}  // one message, and not a batch

  void answer() {
    McpHttpReply answer = answer_mcp_post(
        access(), body_, [&](std::string_view name) { return call_->header(name); },
        call_->exchange->cancelled());
    if (waiting_writer_) return answer_when_both_ended();
    const std::string_view media_type = answer.body.empty() ? "" : "application/json";
    call_->reply(
        {.status = answer.status, .media_type = media_type, .body = std::move(answer.body)});
  }

 private:
  class ServedConnection final : public Connection {
   public:
    ServedConnection(McpCall& owner, const ServedGraph* graph) : owner_(owner), graph_(graph) {}
    Result<Json> call(const Request& request, const Streams& streams) override {
      return owner_.call_operation(graph_, request, streams);
    }

   private:
    McpCall& owner_;
    const ServedGraph* graph_;
  };

  McpAccess access() {
    McpAccess access{.read_only = call_->head().query() == "read_only=true",
                     .environment = call_->service.environment};
    access.new_idempotency_key = [this] {
      if (!waited_) last_key_ = call_->service.environment->new_ulid().text();
      return last_key_;
    };
    access.connect = [this](std::string_view id) -> Result<std::shared_ptr<Connection>> {
      const ServedGraph* graph = OG_TRY(graph_named(id));
      return std::make_shared<ServedConnection>(*this, graph);
    };
    access.on_unlisted_query = [this, read_only = access.read_only](std::string_view id,
                                                                    std::string_view name) {
      if (const auto graph = graph_named(id)) log_withheld_query(**graph, name, read_only);
    };
    if (only_graph_ == nullptr) access.graph_ids = [this] { return graphs_open_to(*call_); };
    return access;
  }

  Result<const ServedGraph*> graph_named(std::string_view id) const {
    if (only_graph_ != nullptr) return only_graph_;
    const std::vector<std::string> ids = graphs_open_to(*call_);
    return call_->deployment->find(id.empty() && ids.size() == 1 ? ids.front() : id);
  }

  void log_withheld_query(const ServedGraph& graph, std::string_view tool, bool read_only) const {
    const StoredQueries* stored = graph.database->stored_queries();
    if (stored == nullptr) return;
    for (const auto& [name, entry] : stored->entries()) {
      const bool is_named = name == tool || stored_tool_name(name) == tool;
      if (!is_named || (read_only && entry.declaration().is_mutation)) continue;
      call_->graph_id = graph.id;
      const Access asked{.action = Action::kInvokeQuery, .query = name};
      return call_->log_denial(denial(Error(Reason::kForbidden, {}), asked).error());
    }
  }

  // Holds a tool call to the rules that the route of its operation has.
  Result<Json> call_operation(const ServedGraph* graph, const Request& request,
                              const Streams& streams) {
    if (waited_) return replayed_ < query_lists_.size() ? query_lists_[replayed_++] : *waited_;
    auto ticket = std::make_unique<Admission::Ticket>(call_->service.admission);
    if (request.may_write() && call_->actor) OG_TRY(ticket->admit_writer(call_->actor->name));
    if (request.is_endless()) {
      call_->exchange->carrier().dispatch([exchange = call_->exchange, &service = call_->service] {
        exchange->mark_endless();
        if (service.is_draining) exchange->cancel();
      });
    }
    Context context = call_->service.context_for(graph, *call_, request);
    if (may_wait_ && request.may_write() && request.has("wait")) {
      context.interrupt.cancelled = call_->exchange->cancelled();
      Completion done = [self = shared_from_this()](Result<Json> result) {
        self->handed_over_.emplace(std::move(result));
        self->answer_when_both_ended();
      };
      if (try_start(context, request, done)) {
        waiting_writer_ = std::move(ticket);
        return fail(Reason::kInternal, "the mutation has not ended yet");
      }
    }
    Result<Json> result = perform_with(context, request, streams);
    // The one call that can come before a tool's own. No caller has asked for it.
    const bool lists_queries = request.operation().name == "list_queries";
    if (!result && !lists_queries) call_->log_denial(result.error());
    if (may_wait_ && lists_queries) query_lists_.push_back(result);
    return result;
  }

  void answer_when_both_ended() {
    if (!has_one_ended_.exchange(true)) return;
    until_allocated([&] {
      call_->exchange->carrier().dispatch([self = shared_from_this()] {
        self->waiting_writer_.reset();
        self->waited_ = std::move(self->handed_over_);
        self->call_->attempt([&] {
          if (!*self->waited_) self->call_->log_denial(self->waited_->error());
          self->answer();
          return Status();
        });
      });
    });
  }

  const std::shared_ptr<HttpCall> call_;
  const ServedGraph* const only_graph_;
  const std::string body_;
  const bool may_wait_;

  std::vector<Result<Json>> query_lists_;  // from the first pass, for the second
  std::string last_key_;                   // likewise
  size_t replayed_ = 0;
  std::unique_ptr<Admission::Ticket> waiting_writer_;
  std::optional<Result<Json>> handed_over_;  // by the committer's thread
  std::atomic<bool> has_one_ended_ = false;  // of the first pass and the mutation
  std::optional<Result<Json>> waited_;       // set for the second pass
};

}  // namespace

Result<bool> serve_mcp_route(HttpCall& call) {
  constexpr std::string_view kPrefix = "/graphs/";
  const std::string_view path = call.head().path();
  const size_t id_end = path.starts_with(kPrefix) ? path.find('/', kPrefix.size()) : 0;
  if (id_end == std::string_view::npos || path.substr(id_end) != "/mcp") return false;

  call.label = "mcp";
  call.refusal_body = mcp_refusal;
  OG_TRY(check_origin(call));
  OG_TRY(call.admit());
  if (call.head().method != "POST") return wrong_method(call.head(), "POST");
  // A misspelt parameter must not leave the tools that write within reach.
  if (const std::string_view query = call.head().query();
      !query.empty() && query != "read_only=true" && query != "read_only=false") {
    return fail(Reason::kInvalidInput, "the only query parameter of /mcp is read_only=true");
  }
  if (call.header(kIfCommitHeader)) {
    return fail(Reason::kInvalidInput,
                "/mcp takes no header {}; a tool that writes has 'if_commit'", kIfCommitHeader);
  }
  const ServedGraph* graph = nullptr;
  if (id_end > 0 || call.deployment->graphs.size() == 1) {
    const std::string_view id = id_end > 0 ? path.substr(0, id_end).substr(kPrefix.size()) : "";
    graph = OG_TRY(call.deployment->find(id));
  }
  // A tool may wait for changes, so nothing must queue behind it.
  TaskQueue& queue = (graph != nullptr ? *graph->workers : call.service.workers).streams;
  if (id_end == 0) graph = nullptr;  // each call may still name it
  call.read_whole_body([&call, &queue, graph](std::string body) {
    call.run_on(queue,
                [mcp = std::make_shared<McpCall>(call, graph, std::move(body))] { mcp->answer(); });
  });
  return true;
}

}  // namespace omnigraph
