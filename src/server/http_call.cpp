#include "server/http_call.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "api/errors.h"
#include "api/oauth.h"
#include "base/exceptions.h"
#include "base/json_out.h"
#include "base/limits.h"
#include "base/strings.h"
#include "branch/write_rights.h"
#include "server/cross_site.h"
#include "server/http/contract.h"
#include "server/protected_resource.h"
#include "server/proven_token.h"
#include "text/json_scanner.h"

namespace omnigraph {
namespace {

constexpr std::string_view kRequestIdHeader = "X-Request-Id";
constexpr size_t kMaxRequestIdBytes = 128;
constexpr size_t kMaxLoggedPathBytes = 512;

std::string choose_request_id(const RequestHead& head, Service& service) {
  const std::string given = head.header(kRequestIdHeader).value_or("");
  const auto is_visible = [](char each) { return each > ' ' && each <= '~'; };
  const bool is_usable = !given.empty() && given.size() <= kMaxRequestIdBytes &&
                         std::ranges::all_of(given, is_visible);
  return is_usable ? given : service.next_request_id();
}

void write_log_member(JsonOut& out, std::string_view key, std::string_view text) {
  out.put(',');
  out.put_string(key);
  out.put(':');
  out.put_string(text);
}

}  // namespace

HttpCall::HttpCall(Service& owner, std::shared_ptr<Exchange> carried)
    : service(owner),
      exchange(std::move(carried)),
      deployment(service.deployer.current()),
      ticket(service.admission),
      started_(service.environment->steady_time()),
      id_(choose_request_id(head(), service)) {}

std::shared_ptr<IssuerKeys> HttpCall::authenticate() {
  if (deployment->tokens.empty()) return nullptr;
  authenticated_at_ = service.environment->wall_time();
  const std::string_view authorization = head().sole_header("Authorization");
  std::shared_ptr<ProvenToken>& last = exchange->carrier().last_token;
  if (!last) last = std::make_shared<ProvenToken>();
  credential_ = last->recall(authorization, deployment, authenticated_at_);
  if (*credential_ != nullptr) return nullptr;

  Authentication outcome = deployment->tokens.authenticate(authorization, authenticated_at_);
  credential_ = std::move(outcome.credential);
  if (credential_) last->remember(authorization, deployment, *credential_);
  return std::move(outcome.keys_to_fetch);
}

Status HttpCall::check_token_again(const Deployment& current, Microseconds grace) const {
  const Credential* standing = credential_->get();
  std::shared_ptr<const Credential> again;
  // An issuer may have published the same key in other words, such as with a new certificate.
  if (&current != deployment.get() || (standing->key && standing->key->is_withdrawn())) {
    again = current.tokens.authenticate(head().sole_header("Authorization"), authenticated_at_)
                .credential.value_or(nullptr);
    standing = again && *again->actor == *actor ? again.get() : nullptr;
  }
  if (standing == nullptr) {
    return fail(Reason::kForbidden, "this token of actor {} has been revoked",
                in_quotes(actor->name));
  }
  if (!standing->key || service.environment->wall_time() - grace < standing->expires_at) return {};
  return Failure(make_error(Reason::kUnauthorized, "the token has expired during the request")
                     .with(kTokenOutlived, true));
}

Status HttpCall::admit() {
  if (deployment->tokens.empty()) {
    OG_TRY(refuse_cross_site(head(), service.options.allowed_hosts));
  } else {
    if (!credential_) return Failure(credential_.error());
    OG_ASSERT(*credential_ != nullptr);
    actor = (*credential_)->actor;
  }
  OG_TRY(check_contract(head()));
  OG_TRY(check_conditions(head(), actor.get()));
  return ticket.admit();
}

void HttpCall::read_whole_body(std::function<void(std::string body)> then) {
  if (head().body_bytes > kMaxLineBytes) {
    return refuse(over_limit("request body bytes", kMaxLineBytes, *head().body_bytes).error());
  }
  exchange->receive_body(
      [self = shared_from_this(), then = std::move(then), body = std::string(),
       scanner = JsonScanner()](Result<std::string> piece, bool is_last) mutable {
        bool wants_more = false;
        self->attempt([&]() -> Status {
          if (!piece) return Failure(piece.error());
          scanner.add(*piece);
          body.empty() ? body.swap(*piece) : void(body += *piece);
          if (body.size() > kMaxLineBytes) {
            return over_limit("request body bytes", kMaxLineBytes, body.size());
          }
          OG_TRY(self->ticket.hold_body(scanner.parsed_bytes()));
          wants_more = !is_last;
          if (is_last) then(std::move(body));
          return {};
        });
        return wants_more;
      });
}

void HttpCall::run_on(TaskQueue& queue, std::function<void()> task) {
  const bool is_taken = queue.submit([self = shared_from_this(), task = std::move(task)] {
    self->attempt([&]() -> Status {
      // What waits for ever would keep all other work out for as long as memory is short.
      if (!self->exchange->is_endless()) OG_TRY(self->ticket.admit_work());
      task();
      return {};
    });
  });
  if (!is_taken) refuse(Error(Reason::kOverloaded, "the graph has too much work under way"));
}

void HttpCall::attempt(const std::function<Status()>& step) {
  const Status done = catching(step, Reason::kInternal);
  if (done) return;
  // With no memory even for a refusal, a connection that closes at least leaves no client waiting.
  const auto try_to_refuse = [&] {
    refuse(done.error());
    return Status();
  };
  if (!catching(try_to_refuse)) until_allocated([&] { exchange->end_reply(false); });
}

void HttpCall::reply(Reply whole) {
  add_headers(whole);
  record(whole.status, nullptr);
  exchange->reply(std::move(whole));
}

void HttpCall::refuse(const Error& error) {
  log_denial(error);
  record(http_status(error.reason()), &error);
  if (is_streaming()) return exchange->end_reply(false);
  Reply refusal = error_reply(error);
  if (refusal_body != nullptr) refusal.body = refusal_body(error).text();
  if (const auto& issuers = deployment->tokens.issuers; issuers && refusal.status == 401) {
    refusal.headers = {{"WWW-Authenticate", bearer_challenge(issuers->trust(), head())}};
  }
  add_headers(refusal);
  exchange->reply(std::move(refusal));
}

void HttpCall::begin_stream(Reply head) {
  streamed_status_ = head.status;
  add_headers(head);
  exchange->begin_reply(std::move(head));
}

void HttpCall::end_stream() {
  record(streamed_status_.value_or(200), nullptr);
  exchange->end_reply(true);
}

void HttpCall::log_denial(const Error& error) const {
  const Json::Object* asked = error.details()[kDeniedDetail].as_object();
  if (asked == nullptr) return;
  Json members = Json::object({{"request_id", id_}, {"actor", actor_name()}, {"operation", label}});
  if (!graph_id.empty()) members.set("graph", graph_id);
  for (const auto& [key, name] : *asked) {
    members.set(key, plain(name).substr(0, kMaxLoggedPathBytes));
  }
  service.log.write(LogLevel::kWarning, "denied", members);
}

std::optional<std::string> HttpCall::actor_name() const {
  return actor ? std::optional(actor->name) : std::nullopt;
}

void HttpCall::add_headers(Reply& reply) {
  reply.headers.emplace_back(kRequestIdHeader, id_);
  std::ranges::move(reply_headers, std::back_inserter(reply.headers));
}

// The query string, the body and most messages can hold users' data, so they are not logged.
void HttpCall::record(int status, const Error* error) {
  ticket.release();
  // As nginx has it, so that clients that leave are not counted among the server's failures.
  if (error != nullptr && error->reason() == Reason::kCancelled) status = 499;
  const Microseconds duration = service.environment->steady_time() - started_;
  service.metrics.record(label, status, duration);

  const bool is_refusal = status == 401 || status == 403 || status == 429;
  const LogLevel level = status >= 500 ? LogLevel::kError
                         : is_refusal  ? LogLevel::kWarning
                                       : LogLevel::kInfo;
  if (!service.log.wants(level)) return;
  std::string text;
  JsonOut line(text);
  write_log_member(line, "request_id", id_);
  write_log_member(line, "client", exchange->carrier().peer_address());
  if (actor) write_log_member(line, "actor", actor->name);
  write_log_member(line, "method", std::string_view(head().method).substr(0, kMaxRequestIdBytes));
  write_log_member(line, "path", head().path().substr(0, kMaxLoggedPathBytes));
  line.put(R"(,"status":)");
  line.put_integer(status);
  line.put(R"(,"duration_us":)");
  line.put_integer(duration.count());
  if (error != nullptr) write_log_member(line, "reason", reason_name(error->reason()));
  if (error != nullptr && level != LogLevel::kInfo)
    write_log_member(line, "error", error->message());
  service.log.write_text(level, "request", line.flush());
}

}  // namespace omnigraph
