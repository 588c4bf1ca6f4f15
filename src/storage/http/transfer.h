#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "storage/http/body_feed.h"
#include "storage/http/curl.h"
#include "storage/http/http_client.h"

namespace omnigraph {

// One request while it runs in a multi handle, which, like the request, must outlive it.
class HttpTransfer {
 public:
  HttpTransfer(const Curl& curl, CURLM* multi, const HttpRequest& request);
  HttpTransfer(const HttpTransfer&) = delete;
  HttpTransfer& operator=(const HttpTransfer&) = delete;
  ~HttpTransfer();

  Status start(const HttpOptions& options);
  CURL* handle() const { return easy_; }

  // Goes on if more of the body has arrived, or none is wanted any more. True if so.
  bool resume();
  // See HttpRequest::abandoned.
  void half_close_if_cancelled();
  bool is_idle_too_long() const;
  // The result, given libcurl's verdict.
  HttpResult finish(CURLcode code);
  HttpResult give_up_waiting();

 private:
  using Clock = std::chrono::steady_clock;

  template <typename Value>
  void set(CURLoption option, Value value) {
    configured_ = curl_->easy_setopt(easy_, option, value) == CURLE_OK && configured_;
  }
  Status set_headers();
  void set_body();
  void set_streamed_body();
  void set_trust(const HttpOptions& options);
  void set_callbacks();

  bool before_sending();
  bool must_end() const;
  bool is_receiving() const;
  size_t supply(std::span<char> into);
  void receive_header(std::string_view line);
  Status receive_body(std::string_view bytes);
  HttpResult failure(std::string_view cause, bool transient) const;

  const Curl* curl_;
  CURLM* multi_;
  const HttpRequest* request_;
  CURL* easy_;
  curl_slist* headers_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_text_{};
  std::optional<BodyFeed> feed_;
  std::vector<curl_socket_t> sockets_;  // of a streamed body: one for each address tried
  std::string_view unsent_;
  HttpResponse response_;
  std::optional<Error> own_error_;
  Clock::time_point last_progress_ = Clock::now();
  curl_off_t bytes_moved_ = 0;
  int sends_ = 0;
  bool configured_ = true;
  bool paused_ = false;
  bool response_ended_ = false;  // before the streamed body did
  bool closed_unanswered_ = false;
  bool is_half_closed_ = false;
};

}  // namespace omnigraph
