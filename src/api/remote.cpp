#include "api/remote.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "api/errors.h"
#include "api/http_binding.h"
#include "api/json_text.h"
#include "api/line_batches.h"
#include "api/oauth.h"
#include "api/row_lines.h"
#include "api/streamed_reply.h"
#include "arrow/ipc.h"
#include "base/strings.h"
#include "text/json_scanner.h"

namespace omnigraph {
namespace {

using namespace std::chrono_literals;

// Six more attempts, over about three seconds: enough for a balancer to find another replica.
constexpr int kResends = 6;
constexpr Microseconds kFirstResendPause = 50ms;
// What a server gets, beyond a write's own timeout, before its silence counts as a lost reply.
constexpr Microseconds kReplyGrace = 30s;

class UploadSource final : public ByteSource {
 public:
  UploadSource(std::unique_ptr<ByteSource> source, std::function<void(const Progress&)> progress)
      : source_(std::move(source)), progress_(std::move(progress)) {}

  Result<size_t> read(std::span<char> into) override {
    const size_t count = OG_TRY(source_->read(into));
    sent_bytes_ += count;
    if (progress_) progress_({"sending", sent_bytes_, size(), true});
    return count;
  }
  std::optional<uint64_t> size() const override { return source_->size(); }
  void abandon() override { source_->abandon(); }

 private:
  std::unique_ptr<ByteSource> source_;
  std::function<void(const Progress&)> progress_;
  uint64_t sent_bytes_ = 0;
};

struct CountingSink final : ByteSink {
  explicit CountingSink(ByteSink& to) : next(to) {}
  Status write(std::string_view bytes) override {
    count += bytes.size();
    return next.write(bytes);
  }
  ByteSink& next;
  uint64_t count = 0;
};

bool is_success(const HttpResponse& response) { return response.status / 100 == 2; }

bool is_arrow(const HttpResponse& head) { return head.header("Content-Type") == kArrowMediaType; }

// A gateway's failure says nothing about what the server behind it did.
bool is_gateway_failure(const HttpResponse& response) {
  return response.status >= 500 && read_json_text(response.body, 1)["error"].is_null();
}

Error reply_error(const HttpResponse& response) {
  if (const auto location = response.header("Location"); location && response.status / 100 == 3) {
    return make_error(Reason::kInvalidInput, "the server points to {}, which is not followed",
                      in_quotes(*location));
  }
  Error error = error_from_reply(response.status, response.body);
  // A gateway may mean a crash by any of its statuses.
  return is_gateway_failure(response) ? Error(Reason::kStorageUnavailable, error.message()) : error;
}

// Streams a successful body to `take`, and gathers any other in `refusal`.
void stream_reply(HttpRequest& http, std::string& refusal, decltype(HttpRequest::on_body) take) {
  http.on_body = [&refusal, take = std::move(take)](const HttpResponse& head,
                                                    std::string_view bytes) {
    if (is_success(head)) return take(head, bytes);
    if (refusal.size() < kMaxLineBytes) refusal += bytes;
    return Status();
  };
}

bool is_answered_while_sent(const Operation& operation) {
  return operation.input && operation.output_media_type == kLinesMediaType;
}

// witan waits for a server to come back, and then repeats even a write, if it finds these words. So
// they must be in no other error, such as that of a server which cannot reach its store.
Error transfer_error(const HttpFailure& failure) {
  if (failure.may_have_been_sent || !failure.transient) return failure.error;
  return failure.error.within(
      "the server cannot be reached (a TCP connect error or DNS error), so nothing was sent");
}

Result<Json> read_json_reply(const Listing& listing, std::string_view body) {
  if (!trim(body).starts_with('{')) {
    return fail(Reason::kStorageUnavailable, "the answer is not an Omnigraph server's: {}",
                in_quotes(body));
  }
  JsonScanner scanner;
  const auto end = std::ranges::find_if(body, [&](char byte) { return scanner.add(byte); });
  if (end == body.end() || !trim({end + 1, body.end()}).empty()) {
    return fail(Reason::kStorageUnavailable, "the server's answer was cut short after {} bytes",
                body.size());
  }
  const Json outline = read_json_text(body, 1);
  Json::Object members;
  for (const auto& [key, value] : *outline.as_object()) {
    // A long listing stays as text, which is several times smaller than its values.
    const bool is_listed = key == listing.member && !listing.described;
    members.emplace_back(key, open_raw(value, is_listed ? 1 : kMaxNesting));
  }
  return members;
}

// Zero, for no limit, unless the time of the whole request is bounded, as a mutation's is.
std::chrono::milliseconds patience_for(const Operation& operation, const Json& fields) {
  if (!operation.runs_gq) return 0ms;
  const Result<Microseconds> timeout = read_duration_value(fields["timeout"]);
  if (!timeout && !operation.writes) return 0ms;
  const Microseconds wait = read_duration_value(fields["wait"]).value_or(0s);
  return std::chrono::ceil<std::chrono::milliseconds>(timeout.value_or(30s) + wait + kReplyGrace);
}

Failure unknown_outcome(const Error& cause, const Json& key) {
  const std::string advice =
      key.is_null()
          ? "look at the graph before sending it again"
          : fmt::format("it is safe to send it again with --idempotency-key {}", *key.as_string());
  Json detail = Json::object({{"operation_id", nullptr}});
  if (!key.is_null()) detail.set("idempotency_key", key);
  return Failure(make_error(Reason::kRecoveryRequired,
                            "no answer came, so the write may or may not have happened ({}); {}",
                            cause.message(), advice)
                     .with("recovery_required", std::move(detail)));
}

// These refusals are made before a key is looked up, or may be an earlier attempt's own doing.
bool settles_earlier_attempts(const Error& refusal) {
  return refusal.reason() != Reason::kUnauthorized && refusal.reason() != Reason::kForbidden &&
         refusal.reason() != Reason::kNotFound && refusal.reason() != Reason::kAlreadyExists;
}

bool is_passing(const Error& error) {
  return error.reason() == Reason::kStorageUnavailable || error.reason() == Reason::kOverloaded ||
         error.reason() == Reason::kCancelled;
}

Result<HttpRequest> http_request(const Operation& operation, const Streams& streams,
                                 const std::string& token) {
  const Route& route = operation.routes.front();
  HttpRequest http{.method = std::string(route.method)};
  if (!token.empty()) http.headers.push_back({"Authorization", "Bearer " + token});
  if (streams.expected_actor) {
    http.headers.push_back({std::string(kIfActorHeader), *streams.expected_actor});
  }
  http.cancelled = streams.cancelled;
  http.abandoned = streams.abandoned;
  if (route.body == Body::kJson) http.headers.push_back({"Content-Type", "application/json"});
  if (is_answered_while_sent(operation)) {
    http.headers.push_back({"Connection", std::string(kDirectHeader)});
  }
  if (operation.input) {
    OG_ASSERT(route.body == Body::kRaw);
    http.headers.push_back({"Content-Type", std::string(operation.input->media_type)});
    std::unique_ptr<ByteSource> input = OG_TRY(streams.open_input());
    http.body_source = std::make_shared<UploadSource>(std::move(input), streams.progress);
  }
  return http;
}

bool has_outlived_token(const Result<Json>& result) {
  return !result && result.error().details()[kTokenOutlived] == Json(true);
}

// Sent again, a poll of the feed that has no cursor could start later, and so miss commits.
bool starts_anew(const Operation& operation, const Json& fields) {
  return operation.find_field("cursor") != nullptr && fields["cursor"].is_null() &&
         fields["page_token"].is_null();
}

// Passes lines on, and keeps the last.
struct LastLineSink final : ByteSink {
  explicit LastLineSink(ByteSink& to) : next(to) {}
  Status write(std::string_view bytes) override {
    if (bytes.empty()) return {};
    if (line.ends_with('\n')) line.clear();
    const size_t start = bytes.substr(0, bytes.size() - 1).rfind('\n') + 1;
    if (start > 0) line.clear();
    line += bytes.substr(start);
    return next.write(bytes);
  }
  ByteSink& next;
  std::string line;
};

}  // namespace

RemoteConnection::RemoteConnection(ServerAddress address, std::shared_ptr<Environment> environment)
    : address_(std::move(address)),
      environment_(std::move(environment)),
      client_({.ca_file = address_.ca_file}) {}

Result<Json> RemoteConnection::call(const Request& request, const Streams& streams) {
  const Operation& operation = request.operation();
  if (operation.routes.empty()) {
    return fail(Reason::kUsage, "'{}' needs direct access to the graph: use --store",
                operation.command);
  }
  std::string graph;
  if (operation.scope != Scope::kServer) graph = OG_TRY(graph_id());
  if (is_answered_while_sent(operation)) return stream(request, graph, streams);
  if (request.may_write()) return write(request, graph, streams);
  if (operation.find_field("offset") != nullptr) return download(request, graph, streams);
  if (address_.token_source && operation.endless) return follow(request, graph, streams);
  return attempt(operation, graph, request.given(), streams).result;
}

// A body of bytes has no room for an error, so the server can only cut it short. Asking for the
// next byte tells damage from an outage.
Result<Json> RemoteConnection::download(const Request& request, const std::string& graph,
                                        Streams streams) {
  CountingSink received(*streams.output);
  streams.output = &received;
  Result<Json> result = attempt(request.operation(), graph, request.given(), streams).result;
  if (result || received.count == 0 || result.error().reason() != Reason::kStorageUnavailable) {
    return result;
  }
  const Json next_byte = Json::object(
      {{"offset", request.count("offset").value_or(0) + received.count}, {"length", 1}});
  StringSink ignored;
  streams.output = &ignored;
  const Result<Json> probed =
      attempt(request.operation(), graph, request.given(), streams, next_byte).result;
  return !probed && probed.error().reason() == Reason::kCorrupt ? probed : result;
}

Result<std::vector<std::string>> RemoteConnection::graph_ids() {
  const Json listed =
      OG_TRY(attempt(*find_operation("graphs_discover"), "", Json::object(), {}).result);
  std::vector<std::string> ids;
  for (const Json& graph : items_of(listed["graphs"])) {
    ids.push_back(plain(open_raw(graph, 1)["graph_id"]));
  }
  return ids;
}

Result<std::string> RemoteConnection::graph_id() {
  const std::lock_guard lock(graph_id_mutex_);
  if (!address_.graph_id.empty()) return address_.graph_id;

  const Result<std::vector<std::string>> ids = graph_ids();
  if (!ids && is_passing(ids.error())) return Failure(ids.error());
  // The call itself will be told why no graph is open to it.
  if (!ids || ids->empty()) return address_.graph_id = kOnlyGraph;
  if (ids->size() == 1) return address_.graph_id = ids->front();
  return fail(Reason::kUsage, "the server offers you {} graphs; choose one with --graph: {}",
              ids->size(), fmt::join(*ids, ", "));
}

// The server ends a feed when its token expires, and the last page says where to go on.
Result<Json> RemoteConnection::follow(const Request& request, const std::string& graph,
                                      Streams streams) {
  LastLineSink pages(*streams.output);
  streams.output = &pages;
  for (Json fields = request.given();;) {
    Result<Json> result = attempt(request.operation(), graph, fields, streams).result;
    if (!has_outlived_token(result)) return result;
    const Json page = read_json_text(std::exchange(pages.line, {}), 1);
    if (page["cursor"].is_null() && page["next_page_token"].is_null()) return result;
    for (const std::string_view position : {"start", "cursor", "page_token"})
      fields.erase(position);
    if (const Json* rest_of_commit = page.find("next_page_token")) {
      fields.set("page_token", *rest_of_commit);
    } else {
      fields.set("cursor", page["cursor"]);
    }
  }
}

RemoteConnection::Attempt RemoteConnection::attempt(const Operation& operation,
                                                    const std::string& graph, const Json& fields,
                                                    const Streams& streams, Json amended) {
  if (!address_.token_source)
    return send(operation, graph, fields, amended, streams, address_.token);
  Result<std::string> token = address_.token_source("");
  const Microseconds started = environment_->steady_time();
  for (bool is_renewed = false; token; is_renewed = true) {
    Attempt sent = send(operation, graph, fields, amended, streams, *token);
    // A token that expired during the call is renewed as often as that happens. One that is refused
    // outright is renewed only once, since a further one would be refused too.
    const bool was_outlived = has_outlived_token(sent.result);
    if (!sent.was_turned_away || (was_outlived ? starts_anew(operation, fields) : is_renewed)) {
      return sent;
    }
    if (const Result<Microseconds> wait = read_duration_value(fields["wait"])) {
      const Microseconds left = *wait - (environment_->steady_time() - started);
      amended.set("wait", fmt::format("{}ms", std::max<int64_t>(left / 1ms, 1)));
    }
    Result<std::string> renewed = address_.token_source(*token);
    // Where the input cannot be read again, the new token serves the next call.
    if (renewed && (*renewed == *token || (operation.input && !streams.input_repeats))) return sent;
    token = std::move(renewed);
  }
  return {.result = Failure(token.error()), .was_turned_away = true};
}

RemoteConnection::Attempt RemoteConnection::send(const Operation& operation,
                                                 const std::string& graph, const Json& fields,
                                                 const Json& amended, const Streams& streams,
                                                 const std::string& token) {
  Result<HttpRequest> http = http_request(operation, streams, token);
  if (!http) return {Failure(http.error())};
  OutgoingRequest outgoing =
      unbind_request(operation, operation.routes.front(), graph, fields, amended);
  http->url = address_.url + outgoing.target;
  http->body = outgoing.body;
  for (auto& [name, value] : outgoing.headers) http->headers.push_back({name, value});
  const bool streamed = !operation.output_media_type.empty();
  http->repeatable = !operation.writes && !operation.input;
  http->idle_timeout = patience_for(operation, fields);
  std::string refusal;
  StreamedReply reply(operation.output_media_type, streams.output);
  std::optional<RowLinesReader> rows;
  StringSink without_arrow;
  if (streamed) {
    http->headers.push_back({std::string(kReplyEndHeader), "true"});
    stream_reply(*http, refusal, std::bind_front(&StreamedReply::receive, &reply));
  } else if (streams.rows != nullptr) {
    rows.emplace(*streams.rows, http->max_response_bytes);
    stream_reply(*http, refusal,
                 [&](const HttpResponse&, std::string_view bytes) { return rows->receive(bytes); });
  } else if (streams.arrow != nullptr) {
    http->headers.push_back({"Accept", fmt::format("{}, application/json", kArrowMediaType)});
    stream_reply(*http, refusal, [&](const HttpResponse& head, std::string_view bytes) {
      return (is_arrow(head) ? *streams.arrow : without_arrow).write(bytes);
    });
  }

  ++requests_sent_;
  HttpResult response = client_.send(*http);
  if (const std::optional<Error> failure = reply.failure()) return {Failure(*failure)};
  if (!response) {
    const HttpFailure& failure = response.error();
    // If our own input failed, the server never got a whole body, and so commits none of it.
    const Reason reason = failure.error.reason();
    const bool cut_short =
        !streamed && reason != Reason::kStorageUnavailable && reason != Reason::kCancelled;
    return {Failure(transfer_error(failure)), failure.may_have_been_sent && !cut_short};
  }
  if (http->on_body) response->body = std::move(refusal);
  if (!is_success(*response)) {
    return {.result = Failure(reply_error(*response)),
            .undecided = is_gateway_failure(*response),
            .was_turned_away = response->status == 401};
  }
  if (response->status == 204 && operation.routes.front().has_no_content) return {Json::object()};
  if (rows && rows->is_in_lines()) return {rows->finish()};
  if (streams.arrow != nullptr && is_arrow(*response)) return {Json()};
  if (!streamed) {
    if (rows) response->body = rows->take_body();
    if (streams.arrow != nullptr) response->body = std::move(without_arrow.text);
    Result<Json> result = read_json_reply(operation.listing, response->body);
    const bool undecided = !result;
    return {std::move(result), undecided};
  }
  if (const Status whole = reply.check_whole(*response); !whole) {
    return {Failure(whole.error()), true};
  }
  return {.result = Json(), .is_direct = response->header(kDirectHeader).has_value()};
}

Result<Json> RemoteConnection::stream(const Request& request, const std::string& graph,
                                      const Streams& streams) {
  const auto send_lines = [&](const std::string& lines, ByteSink& output) {
    const Streams batch{
        .open_input = [&]() -> Result<std::unique_ptr<ByteSource>> { return line_batch(lines); },
        .input_repeats = true,
        .output = &output,
        .expected_actor = streams.expected_actor,
        .cancelled = streams.cancelled};
    return attempt(request.operation(), graph, request.given(), batch);
  };
  const Attempt probe = send_lines("", *streams.output);
  if (!probe.result) return probe.result;
  // One long request would end when its token expires.
  if (probe.is_direct && !address_.token_source) return write(request, graph, streams);

  UploadSource input(OG_TRY(streams.open_input()), streams.progress);
  bool has_sent = false;
  const auto send_batch = [&](const std::string& lines, ByteSink& output) -> Status {
    const Attempt sent = send_lines(lines, output);
    const bool follows_others = std::exchange(has_sent, true);
    if (sent.result) return {};
    if (sent.undecided) return unknown_outcome(sent.result.error(), {});
    // This batch had no effect, but the stream as a whole has had some.
    if (follows_others && sent.result.error().reason() == Reason::kStorageUnavailable) {
      return unknown_outcome(Error(Reason::kStorageUnavailable, "the server stopped taking lines"),
                             {});
    }
    return Failure(sent.result.error());
  };
  OG_TRY(send_in_line_batches(input, *streams.output, send_batch));
  return Json();
}

Result<Json> RemoteConnection::write(const Request& request, const std::string& graph,
                                     const Streams& streams) {
  const Operation& operation = request.operation();
  const Json& fields = request.given();
  const bool keyed = operation.find_field("idempotency_key") != nullptr;
  Json key = fields["idempotency_key"];
  if (keyed && key.is_null()) key = environment_->new_ulid().text();
  const Json amended = keyed ? Json::object({{"idempotency_key", key}}) : Json();
  const Attempt first = attempt(operation, graph, fields, streams, amended);
  if (!first.undecided) return first.result;

  const bool repeatable = keyed && (!operation.input || streams.input_repeats);
  for (int resend = 0; repeatable && resend < kResends; ++resend) {
    if (streams.cancelled && *streams.cancelled) break;
    environment_->sleep(kFirstResendPause * (1 << resend));
    const Attempt next = attempt(operation, graph, fields, streams, amended);
    if (next.result) return next.result;
    if (next.undecided || is_passing(next.result.error())) continue;
    if (!next.was_turned_away && settles_earlier_attempts(next.result.error())) return next.result;
    break;
  }
  return unknown_outcome(first.result.error(), key);
}

}  // namespace omnigraph
