#include "server/routes.h"

#include <chrono>
#include <optional>
#include <utility>

#include "base/exceptions.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

// Less than the second that Kubernetes gives a probe.
constexpr Microseconds kProbePatience = std::chrono::milliseconds(500);

Status serve_guarded_route(HttpCall& call) {
  return OG_TRY(serve_mcp_route(call)) ? Status() : serve_operation_route(call);
}

// A token may be the first with its issuer's new key. The call holds no thread while that is
// fetched.
Status authenticate_and_serve(const std::shared_ptr<HttpCall>& call) {
  const std::shared_ptr<IssuerKeys> keys = call->authenticate();
  if (!keys) return serve_guarded_route(*call);
  return keys->after_next_fetch([call] {
    call->exchange->carrier().dispatch([call] {
      call->attempt([&] {
        call->authenticate();
        return serve_guarded_route(*call);
      });
    });
  });
}

void serve_call(Service& service, std::shared_ptr<Exchange> exchange, const Status& caught_up) {
  const auto call = std::make_shared<HttpCall>(service, std::move(exchange));
  call->attempt([&]() -> Status {
    if (OG_TRY(serve_public_route(*call))) return {};
    OG_TRY(caught_up);
    service.revision_watch.note_use();
    return authenticate_and_serve(call);
  });
}

}  // namespace

void route_request(Service& service, std::shared_ptr<Exchange> exchange) {
  const std::string_view path = exchange->head().path();
  if (!service.revision_watch.is_stale() || path == "/healthz") {
    return serve_call(service, std::move(exchange), {});
  }
  const bool is_probe = path == "/readyz" || path == "/metrics";
  const auto catch_up_then_serve = [&service, exchange, is_probe] {
    const Status caught_up =
        service.revision_watch.catch_up(is_probe ? std::optional(kProbePatience) : std::nullopt);
    until_allocated([&] {
      exchange->carrier().dispatch([&service, exchange, caught_up] {
        const auto serve = [&] {
          serve_call(service, exchange, caught_up);
          return Status();
        };
        if (!catching(serve)) until_allocated([&] { exchange->end_reply(false); });
      });
    });
  };
  // Nothing waits in line for a stream's thread, so a probe is not held up by other requests.
  if ((is_probe ? service.workers.streams : service.workers.reads).submit(catch_up_then_serve)) {
    return;
  }
  serve_call(service, std::move(exchange),
             fail(Reason::kOverloaded, "too many requests wait for the cluster's latest revision"));
}

Failure wrong_method(const RequestHead& request, std::string_view allowed) {
  return Failure(make_error(Reason::kMethodNotAllowed, "{} takes {}, not {}",
                            in_quotes(request.path()), allowed, in_quotes(request.method))
                     .with("allow", allowed));
}

}  // namespace omnigraph
