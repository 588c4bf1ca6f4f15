#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <expected>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/io.h"
#include "base/limits.h"

namespace omnigraph {

struct HttpHeader {
  std::string name;
  std::string value;
};

struct HttpResponse {
  int status = 0;
  std::vector<HttpHeader> headers;
  std::string body;  // empty if the request has `on_body`

  // The first header of that name, in any case.
  std::optional<std::string_view> header(std::string_view name) const;
  // Since 1970, if that header is there and holds an HTTP date.
  std::optional<std::chrono::microseconds> date_in(std::string_view name) const;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;  // http or https, already percent-encoded. Redirects are not followed.
  std::vector<HttpHeader> headers;

  std::string_view body;  // must outlive the call
  // In place of `body`: sent as it arrives, while the response is being received. It is read on a
  // thread of its own, which keeps it if the response ends during a read that is still waiting.
  std::shared_ptr<ByteSource> body_source;

  // Takes the response's body piece by piece, on the calling thread. A failure ends the request.
  std::function<Status(const HttpResponse& head, std::string_view bytes)> on_body;
  size_t max_response_bytes = 2 * kGiB;  // of a body that is gathered in the response

  // Zero is no limit.
  std::chrono::milliseconds connect_timeout{10'000};
  std::chrono::milliseconds idle_timeout{0};  // with no byte sent or received
  std::chrono::milliseconds timeout{0};       // for the whole exchange
  // If it is set, the request ends with kCancelled within a tenth of a second.
  std::shared_ptr<const std::atomic<bool>> cancelled;
  // With this, `cancelled` only closes the sending half of the connection, so that the server can
  // stop and still say what it did. The request then ends once this is set too. Not for send_all().
  std::shared_ptr<const std::atomic<bool>> abandoned;

  // May be sent again when a kept-alive connection dies before any reply. GET and HEAD always are.
  bool repeatable = false;
  bool bypass_proxy = false;  // ignore http_proxy and https_proxy
  // For a server that hangs up after certain replies without saying so: true if this is one.
  std::function<bool(const HttpResponse& head)> ends_connection;
};

// No complete response came back.
struct HttpFailure {
  // kStorageUnavailable, kCancelled, or the error of `body_source` or `on_body`. Names the host,
  // and never the URL's password, path or query.
  Error error;
  bool may_have_been_sent = false;  // if false, the server cannot have acted on the request
  bool transient = false;           // trying again may help: not so for a bad URL or certificate
};

using HttpResult = std::expected<HttpResponse, HttpFailure>;

struct HttpOptions {
  std::string ca_file;  // PEM certificates to trust instead of the system's
  size_t max_parallel = 64;
};

// HTTP/1.1 over kept-alive connections, with certificates always verified. libcurl is loaded at the
// first request, so a program that makes none does not pay for it. Safe to share between threads.
class HttpClient {
 public:
  explicit HttpClient(HttpOptions options = {});
  ~HttpClient();

  HttpResult send(const HttpRequest& request);
  // Up to `max_parallel` at a time. Results are in the order of the requests.
  std::vector<HttpResult> send_all(std::span<const HttpRequest> requests);

 private:
  class Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace omnigraph
