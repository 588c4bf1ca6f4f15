#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/http/exchange.h"
#include "server/service.h"

namespace omnigraph {

// One request on its way through the service. It passes from thread to thread, but only one uses
// it at a time. It ends, logged and counted, with reply(), refuse() or end_stream().
class HttpCall : public std::enable_shared_from_this<HttpCall> {
 public:
  HttpCall(Service& owner, std::shared_ptr<Exchange> carried);

  const RequestHead& head() const { return exchange->head(); }
  std::optional<std::string> header(std::string_view name) const { return head().header(name); }

  // Checks the bearer token, for admit(). Gives the keys whose next fetch could overturn a refusal,
  // after which it may be called again. Only for the connection's thread.
  std::shared_ptr<IssuerKeys> authenticate();
  // Fails if the token that was admitted has been revoked, or expired more than `grace` ago.
  Status check_token_again(const Deployment& current, Microseconds grace) const;
  // Sets `actor`, or on an open server refuses a cross-site request. Then checks the headers of
  // server/http/contract.h, and takes a place among the requests being served.
  Status admit();
  // These two refuse the call instead of going on if they must.
  void read_whole_body(std::function<void(std::string body)> then);
  void run_on(TaskQueue& queue, std::function<void()> task);
  // Ends the call with an error if `step` fails or throws.
  void attempt(const std::function<Status()>& step);

  void reply(Reply whole);
  void refuse(const Error& error);
  void begin_stream(Reply head);
  bool is_streaming() const { return streamed_status_.has_value(); }
  void end_stream();
  // Logs the error if it is a policy's denial. refuse() does so by itself.
  void log_denial(const Error& error) const;
  std::optional<std::string> actor_name() const;

  Service& service;
  const std::shared_ptr<Exchange> exchange;
  const std::shared_ptr<const Deployment> deployment;
  Admission::Ticket ticket;
  std::string_view label = "unknown";            // static text, for metrics
  ActorPtr actor;                                // null on an open server
  mutable std::string_view graph_id;             // of the latest Context, for the log
  HeaderList reply_headers;                      // for whichever reply there will be
  Json (*refusal_body)(const Error&) = nullptr;  // for a protocol with errors of its own

 private:
  void add_headers(Reply& reply);
  void record(int status, const Error* error);

  const Microseconds started_;
  const std::string id_;
  Microseconds authenticated_at_{0};  // wall time
  Result<std::shared_ptr<const Credential>> credential_;
  std::optional<int> streamed_status_;
};

}  // namespace omnigraph
