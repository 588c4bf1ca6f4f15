#include "storage/http/transfer.h"

#include <sys/select.h>
#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "base/strings.h"

namespace omnigraph {
namespace {

// "host:port", without the credentials, path and query, which may be secret.
std::string_view url_host(std::string_view url) {
  if (const size_t scheme = url.find("://"); scheme != std::string_view::npos) {
    url.remove_prefix(scheme + 3);
  }
  url = url.substr(0, url.find_first_of("/?#"));
  return url.substr(url.rfind('@') + 1);
}

bool is_transient_curl_failure(CURLcode code) {
  switch (code) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_BAD_FUNCTION_ARGUMENT: return false;
    default: return true;
  }
}

bool breaks_header_line(std::string_view text) {
  return text.find_first_of(std::string_view("\r\n\0", 3)) != std::string_view::npos;
}

template <typename Number>
Number leading_number(std::string_view text) {
  Number number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

HttpTransfer::HttpTransfer(const Curl& curl, CURLM* multi, const HttpRequest& request)
    : curl_(&curl), multi_(multi), request_(&request), easy_(curl.easy_init()) {}

HttpTransfer::~HttpTransfer() {
  feed_.reset();
  curl_->multi_remove_handle(multi_, easy_);
  curl_->easy_cleanup(easy_);
  curl_->slist_free_all(headers_);
}

Status HttpTransfer::start(const HttpOptions& options) {
  set(CURLOPT_URL, request_->url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_USERAGENT, "omnigraph");
  set(CURLOPT_BUFFERSIZE, 64L * 1024);
  set(CURLOPT_ERRORBUFFER, error_text_.data());
  set(CURLOPT_CONNECTTIMEOUT_MS, long{request_->connect_timeout.count()});
  set(CURLOPT_TIMEOUT_MS, long{request_->timeout.count()});
  if (request_->bypass_proxy) set(CURLOPT_PROXY, "");
  OG_TRY(set_headers());
  set_body();
  set_trust(options);
  set_callbacks();
  if (!configured_ || curl_->multi_add_handle(multi_, easy_) != CURLM_OK) {
    return fail(Reason::kStorageUnavailable, "libcurl refused a request to {}",
                url_host(request_->url));
  }
  return {};
}

Status HttpTransfer::set_headers() {
  // Waiting for "100 Continue" would cost a round trip.
  headers_ = curl_->slist_append(headers_, "Expect:");
  for (const auto& [name, value] : request_->headers) {
    if (breaks_header_line(name) || breaks_header_line(value)) {
      return fail(Reason::kInvalidInput, "the HTTP header {} holds a line break or a NUL",
                  in_quotes(name));
    }
    // To libcurl "Name:" means no such header, and "Name;" an empty one.
    const std::string line = value.empty() ? name + ";" : name + ": " + value;
    headers_ = curl_->slist_append(headers_, line.c_str());
  }
  set(CURLOPT_HTTPHEADER, headers_);
  return {};
}

void HttpTransfer::set_body() {
  const std::string& method = request_->method;
  set(CURLOPT_CUSTOMREQUEST, method.c_str());
  if (method == "HEAD") set(CURLOPT_NOBODY, 1L);
  if (request_->body_source) {
    set_streamed_body();
  } else if (!request_->body.empty() || method == "PUT" || method == "POST") {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request_->body.size()));
  }
}

void HttpTransfer::set_streamed_body() {
  set(CURLOPT_UPLOAD, 1L);
  if (const auto size = request_->body_source->size()) {
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(*size));
  }
  // It cannot be sent twice, so it does not risk a connection that may have gone stale.
  set(CURLOPT_FRESH_CONNECT, 1L);
  set(CURLOPT_FORBID_REUSE, 1L);
  set(CURLOPT_SOCKOPTDATA, this);
  set(
      CURLOPT_SOCKOPTFUNCTION, +[](void* self, curl_socket_t socket, curlsocktype) -> int {
        static_cast<HttpTransfer*>(self)->sockets_.push_back(socket);
        return CURL_SOCKOPT_OK;
      });
}

void HttpTransfer::set_trust(const HttpOptions& options) {
  const char* bundle = options.ca_file.c_str();
  if (options.ca_file.empty()) curl_->easy_getinfo(easy_, CURLINFO_CAINFO, &bundle);
  if (bundle == nullptr || *bundle == '\0') return;
  set(CURLOPT_CAINFO, bundle);
  // With a directory beside the bundle, libcurl parses the bundle anew for every connection.
  curl_->easy_setopt(easy_, CURLOPT_CAPATH, static_cast<const char*>(nullptr));
}

void HttpTransfer::set_callbacks() {
  for (const CURLoption option : {CURLOPT_PREREQDATA, CURLOPT_READDATA, CURLOPT_HEADERDATA,
                                  CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA}) {
    set(option, this);
  }
  set(
      CURLOPT_PREREQFUNCTION, +[](void* self, char*, char*, int, int) -> int {
        return static_cast<HttpTransfer*>(self)->before_sending() ? CURL_PREREQFUNC_OK
                                                                  : CURL_PREREQFUNC_ABORT;
      });
  set(
      CURLOPT_READFUNCTION, +[](char* into, size_t, size_t size, void* self) -> size_t {
        return static_cast<HttpTransfer*>(self)->supply({into, size});
      });
  // libcurl rewinds only to resend, and before_sending() does that or refuses.
  set(CURLOPT_SEEKFUNCTION, +[](void*, curl_off_t, int) -> int { return CURL_SEEKFUNC_OK; });
  set(
      CURLOPT_HEADERFUNCTION, +[](char* line, size_t, size_t size, void* self) -> size_t {
        static_cast<HttpTransfer*>(self)->receive_header({line, size});
        return size;
      });
  set(
      CURLOPT_WRITEFUNCTION, +[](char* bytes, size_t, size_t size, void* self) -> size_t {
        auto* transfer = static_cast<HttpTransfer*>(self);
        Status received = transfer->receive_body({bytes, size});
        transfer->last_progress_ = Clock::now();
        if (received) return size;
        transfer->own_error_ = std::move(received).error();
        return size + 1;
      });
  set(CURLOPT_NOPROGRESS, 0L);
  set(
      CURLOPT_XFERINFOFUNCTION,
      +[](void* self, curl_off_t, curl_off_t received, curl_off_t, curl_off_t sent) -> int {
        auto* transfer = static_cast<HttpTransfer*>(self);
        if (std::exchange(transfer->bytes_moved_, received + sent) != received + sent) {
          transfer->last_progress_ = Clock::now();
        }
        if (!transfer->must_end()) return 0;
        transfer->own_error_ = Error(Reason::kCancelled, "the request was cancelled");
        return 1;
      });
}

// libcurl sends a request again, unasked, when a reused connection dies before any reply. The
// server may have acted on the first one.
bool HttpTransfer::before_sending() {
  const bool repeatable =
      request_->repeatable || request_->method == "GET" || request_->method == "HEAD";
  if (sends_ > 0 && (!repeatable || feed_)) {
    closed_unanswered_ = true;
    return false;
  }
  ++sends_;
  unsent_ = request_->body;
  last_progress_ = Clock::now();
  if (request_->body_source) {
    feed_.emplace(request_->body_source, [this] { curl_->multi_wakeup(multi_); });
  }
  return true;
}

size_t HttpTransfer::supply(std::span<char> into) {
  if (!feed_) {
    const size_t count = unsent_.copy(into.data(), into.size());
    unsent_.remove_prefix(count);
    return count;
  }
  if (response_ended_) {
    // With no reply, the server must not take what it has for the whole body.
    closed_unanswered_ = response_.status < 200;
    return closed_unanswered_ ? CURL_READFUNC_ABORT : 0;
  }
  auto count = feed_->take(into);
  if (!count) {
    paused_ = true;
    return CURL_READFUNC_PAUSE;
  }
  if (*count) return **count;
  own_error_ = std::move(*count).error();
  return CURL_READFUNC_ABORT;
}

void HttpTransfer::receive_header(std::string_view line) {
  last_progress_ = Clock::now();
  if (line.starts_with("HTTP/")) {
    response_.headers.clear();
    response_.status = leading_number<int>(line.substr(line.find(' ') + 1));
  } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    response_.headers.push_back(
        {std::string(line.substr(0, colon)), std::string(trim(line.substr(colon + 1)))});
  } else if (request_->ends_connection && request_->ends_connection(response_)) {
    set(CURLOPT_FORBID_REUSE, 1L);
  }
}

Status HttpTransfer::receive_body(std::string_view bytes) {
  if (request_->on_body) return request_->on_body(response_, bytes);
  const size_t size = response_.body.size() + bytes.size();
  if (size > request_->max_response_bytes) {
    return over_limit("HTTP response bytes", request_->max_response_bytes, size);
  }
  if (response_.body.empty()) {
    const auto announced = leading_number<size_t>(response_.header("Content-Length").value_or(""));
    response_.body.reserve(std::min(announced, 64 * kMiB));
  }
  response_.body += bytes;
  return {};
}

// libcurl does not end a transfer whose upload is paused, even if the server has finished or died.
// The only sign is that it stops watching the socket.
bool HttpTransfer::is_receiving() const {
  fd_set reading{};
  fd_set others{};
  int highest = 0;
  curl_->multi_fdset(multi_, &reading, &others, &others, &highest);
  return std::ranges::any_of(sockets_, [&](curl_socket_t socket) {
    return socket >= FD_SETSIZE || FD_ISSET(socket, &reading);
  });
}

bool HttpTransfer::resume() {
  if (!paused_) return false;
  response_ended_ = !is_receiving();
  if (!response_ended_ && !feed_->ready()) return false;
  paused_ = false;
  last_progress_ = Clock::now();
  curl_->easy_pause(easy_, CURLPAUSE_CONT);
  return true;
}

bool HttpTransfer::must_end() const {
  if (!request_->cancelled || !*request_->cancelled) return false;
  return !request_->abandoned || *request_->abandoned || sends_ == 0;
}

// libcurl tells a running transfer's socket only as one that it watches, and it watches no other.
void HttpTransfer::half_close_if_cancelled() {
  if (!request_->abandoned || !*request_->cancelled || sends_ == 0 || is_half_closed_) return;
  fd_set watched{};
  int socket = -1;
  curl_->multi_fdset(multi_, &watched, &watched, &watched, &socket);
  is_half_closed_ = socket >= 0 && ::shutdown(socket, SHUT_WR) == 0;
  set(CURLOPT_FORBID_REUSE, 1L);
}

bool HttpTransfer::is_idle_too_long() const {
  // While paused it is our own input that is slow.
  return request_->idle_timeout.count() > 0 && sends_ > 0 && !paused_ &&
         Clock::now() - last_progress_ > request_->idle_timeout;
}

HttpResult HttpTransfer::finish(CURLcode code) {
  if (own_error_) return std::unexpected(HttpFailure{*std::move(own_error_), sends_ > 0, false});
  if (closed_unanswered_) return failure("the connection closed before any reply", true);
  if (code != CURLE_OK) {
    return failure(error_text_[0] != '\0' ? error_text_.data() : curl_->easy_strerror(code),
                   is_transient_curl_failure(code));
  }
  return std::move(response_);
}

HttpResult HttpTransfer::give_up_waiting() {
  return failure(fmt::format("no answer for {} ms", request_->idle_timeout.count()), true);
}

HttpResult HttpTransfer::failure(std::string_view cause, bool transient) const {
  Error error = make_error(Reason::kStorageUnavailable, "the request to {} failed: {}",
                           url_host(request_->url), cause);
  return std::unexpected(HttpFailure{std::move(error), sends_ > 0, transient});
}

}  // namespace omnigraph
