// The routes of the table of operations. A cheap request is answered on its connection's thread, a
// small write goes straight to its branch's committer, and all else to a worker.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "api/http_binding.h"
#include "arrow/ipc.h"
#include "base/exceptions.h"
#include "base/limits.h"
#include "server/arrow_result.h"
#include "server/large_result.h"
#include "server/reply_sink.h"
#include "server/routes.h"

namespace omnigraph {
namespace {

// A longer body would take too long to parse for a thread that serves many connections.
constexpr size_t kQuickBodyBytes = 64 * kKiB;

bool is_write(const RouteMatch& match, const ServedGraph* graph) {
  const Operation& operation = *match.operation;
  if (operation.writes_by_name == nullptr) return operation.writes;
  return operation.writes_by_name(*graph->database, match.path_values.front().second);
}

class OperationCall : public std::enable_shared_from_this<OperationCall> {
 public:
  OperationCall(HttpCall& call, RouteMatch match, const ServedGraph* graph)
      : call_(call.shared_from_this()), match_(std::move(match)), graph_(graph) {}

  void begin() {
    if (match_.route->body != Body::kJson) return dispatch({});
    call_->read_whole_body(
        [self = shared_from_this()](std::string body) { self->dispatch(std::move(body)); });
  }

 private:
  const Operation& operation() const { return *match_.operation; }
  bool streams_output() const { return !operation().output_media_type.empty(); }
  GraphWorkers& workers() const {
    return graph_ != nullptr ? *graph_->workers : call_->service.workers;
  }
  TaskQueue& queue() const { return is_write(match_, graph_) ? workers().writes : workers().reads; }

  void dispatch(std::string body) {
    if (body.size() > kQuickBodyBytes) {
      return call_->run_on(queue(), [self = shared_from_this(), body = std::move(body)]() mutable {
        if (self->bind(std::exchange(body, {}))) self->run();
      });
    }
    if (!bind(body)) return;
    const bool is_endless = bound_->request.is_endless();
    if (is_endless) call_->exchange->mark_endless();
    if (try_start_here()) return;
    const bool is_paced_by_client =
        is_endless || streams_output() || match_.route->body == Body::kRaw;
    call_->run_on(is_paced_by_client ? workers().streams : queue(),
                  [self = shared_from_this()] { self->run(); });
  }

  bool bind(std::string_view body) {
    const HttpInputs inputs{call_->head().query(), body,
                            [this](std::string_view name) { return call_->header(name); }};
    Result<BoundRequest> bound = bind_request(match_, inputs);
    if (!bound) {
      call_->refuse(bound.error());
      return false;
    }
    bound_ = std::move(*bound);
    context_ = call_->service.context_for(graph_, *call_, bound_->request);
    context_.interrupt.cancelled = call_->exchange->cancelled();
    if (call_->header(kHttpApiHeader)) context_.encoding = Encoding::kGq2;
    return true;
  }

  bool try_start_here() {
    if (operation().start == nullptr) return false;
    if (!bound_->request.may_write() && accepts_arrow(*call_)) return false;
    context_.hand_over = [this](const std::function<void()>& task) { hand_over(task); };
    Completion done = [self = shared_from_this()](Result<Json> result) {
      self->handed_over_.emplace(std::move(result));
      until_allocated([&] { self->hand_over([self] { self->answer_handed_over(); }); });
    };
    return try_start(context_, bound_->request, done);
  }

  // To the connection's thread, which may be this one.
  void hand_over(const std::function<void()>& task) {
    until_allocated([&] { call_->exchange->carrier().dispatch(task); });
  }

  void answer_handed_over() {
    call_->attempt([&] {
      answer(*std::move(handed_over_), {});
      return Status();
    });
  }

  void run() {
    if (*context_.interrupt.cancelled && !operation().endless) {
      return call_->refuse(context_.interrupt.check().error());
    }
    std::optional<StringSource> given_input;
    if (bound_->input) context_.input = &given_input.emplace(*bound_->input);
    if (match_.route->body == Body::kRaw) context_.input = call_->exchange.get();
    ReplySink output(*call_, context_.reply, operation());
    context_.output = &output;

    context_.rows = &rows_;
    Result<Json> result = perform(context_, bound_->request);
    if (result && rows_ && accepts_arrow(*call_)) return answer_with_arrow(*std::move(result));
    if (result && rows_) return answer_with_rows(*std::move(result));
    if (!result) output.explain(result.error());
    if (!result || !streams_output()) return answer(std::move(result), std::move(context_.reply));
    output.finish();
  }

  // A client can take its time over a large result, so that leaves the pool of other reads.
  void answer_with_rows(Json result) {
    std::string text;
    const Result<bool> is_large = rows_->write_json(context_, text, kWholeResultBytes);
    if (!is_large) return call_->refuse(is_large.error());
    if (!*is_large) {
      result.set("rows", Json::Raw{'[' + std::move(text) + ']'});
      return answer(std::move(result), {});
    }
    for (const std::string_view member : match_.route->omitted) result.erase(member);
    call_->run_on(workers().streams, [self = shared_from_this(), result = std::move(result),
                                      text = std::move(text)]() mutable {
      send_large_result(*self->call_, self->context_, std::move(result), std::move(text),
                        *self->rows_);
    });
  }

  void answer_with_arrow(Json result) {
    result.erase("rows");
    std::string bytes;
    write_arrow_head(bytes, {rows_->arrow_schema(), result.text()});
    const Result<bool> is_large = rows_->write_arrow(context_, bytes, kWholeResultBytes);
    if (!is_large) return call_->refuse(is_large.error());
    if (!*is_large) return call_->reply({.media_type = kArrowMediaType, .body = std::move(bytes)});
    call_->run_on(
        workers().streams, [self = shared_from_this(), bytes = std::move(bytes)]() mutable {
          send_large_arrow_result(*self->call_, self->context_, std::move(bytes), *self->rows_);
        });
  }

  void answer(Result<Json> result, ReplyHead head) {
    for (auto& header : head.headers) call_->reply_headers.push_back(std::move(header));
    if (!result) return call_->refuse(result.error());
    for (const std::string_view member : match_.route->omitted) result->erase(member);
    if (match_.route->has_no_content) return call_->reply({.status = 204, .media_type = {}});
    Reply reply{.status = head.status};
    reply.body.reserve(kKiB - 1);
    result->write(reply.body);
    call_->reply(std::move(reply));
  }

  const std::shared_ptr<HttpCall> call_;
  const RouteMatch match_;
  const ServedGraph* const graph_;  // null for Scope::kServer
  std::optional<BoundRequest> bound_;
  Context context_;
  std::optional<PendingRows> rows_;
  std::optional<Result<Json>> handed_over_;
};

}  // namespace

Status serve_operation_route(HttpCall& call) {
  RouteMatch match = OG_TRY(match_route(call.head().method, call.head().path()));
  call.label = match.operation->name;
  if (const std::string_view successor = match.route->successor; !successor.empty()) {
    call.reply_headers = {{"Deprecation", "true"},
                          {"Link", fmt::format("<{}>; rel=\"successor-version\"", successor)}};
  }
  OG_TRY(call.admit());
  const ServedGraph* graph = nullptr;
  if (!match.graph_id.empty()) graph = OG_TRY(call.deployment->find(match.graph_id));
  if (call.actor && is_write(match, graph)) OG_TRY(call.ticket.admit_writer(call.actor->name));
  std::make_shared<OperationCall>(call, std::move(match), graph)->begin();
  return {};
}

}  // namespace omnigraph
