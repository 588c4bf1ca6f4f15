#include <algorithm>
#include <ctime>
#include <map>
#include <mutex>
#include <utility>

#include "base/strings.h"
#include "storage/http/curl.h"
#include "storage/http/http_client.h"
#include "storage/http/transfer.h"

namespace omnigraph {
namespace {

HttpResult never_sent(Error error) { return std::unexpected(HttpFailure{std::move(error)}); }

// Runs a batch of requests to their ends on the calling thread.
class HttpBatch {
 public:
  HttpBatch(const Curl& curl, CURLM* multi, const HttpOptions& options,
            std::span<const HttpRequest> requests)
      : curl_(&curl),
        multi_(multi),
        options_(&options),
        requests_(requests),
        results_(requests.size()) {}

  std::vector<HttpResult> run() {
    start_more();
    while (!running_.empty()) {
      int active = 0;
      CURLMcode code = curl_->multi_perform(multi_, &active);
      collect_finished();
      const bool resumed = tend_running();
      const bool started = start_more();
      if (code == CURLM_OK && !resumed && !started && !running_.empty()) {
        code = curl_->multi_poll(multi_, nullptr, 0, kIdleCheckMilliseconds, nullptr);
      }
      if (code != CURLM_OK) abandon_running(code);
    }
    return std::move(results_);
  }

 private:
  static constexpr int kIdleCheckMilliseconds = 100;

  struct Running {
    size_t index;
    std::unique_ptr<HttpTransfer> transfer;
  };

  bool start_more() {
    const size_t first = next_;
    for (; next_ < requests_.size() && running_.size() < options_->max_parallel; ++next_) {
      auto transfer = std::make_unique<HttpTransfer>(*curl_, multi_, requests_[next_]);
      if (Status started = transfer->start(*options_); started) {
        CURL* handle = transfer->handle();
        running_.emplace(handle, Running{next_, std::move(transfer)});
      } else {
        results_[next_] = never_sent(std::move(started).error());
      }
    }
    return next_ > first;
  }

  void collect_finished() {
    int queued = 0;
    while (const CURLMsg* message = curl_->multi_info_read(multi_, &queued)) {
      const auto found = running_.find(message->easy_handle);
      results_[found->second.index] = found->second.transfer->finish(message->data.result);
      running_.erase(found);
    }
  }

  // True if a transfer has more to send.
  bool tend_running() {
    bool resumed = false;
    for (auto next = running_.begin(); next != running_.end();) {
      const auto& [index, transfer] = next->second;
      resumed = transfer->resume() || resumed;
      transfer->half_close_if_cancelled();
      if (transfer->is_idle_too_long()) {
        results_[index] = transfer->give_up_waiting();
        next = running_.erase(next);
      } else {
        ++next;
      }
    }
    return resumed;
  }

  void abandon_running(CURLMcode code) {
    const Error error =
        make_error(Reason::kStorageUnavailable, "libcurl failed: {}", curl_->multi_strerror(code));
    for (const auto& [handle, running] : running_) {
      results_[running.index] = std::unexpected(HttpFailure{error, true, true});
    }
    running_.clear();
    start_more();
  }

  const Curl* curl_;
  CURLM* multi_;
  const HttpOptions* options_;
  std::span<const HttpRequest> requests_;
  std::vector<HttpResult> results_;
  std::map<CURL*, Running> running_;
  size_t next_ = 0;
};

}  // namespace

// Multi handles that no thread is using. Each owns its connections, which libcurl cannot share
// between threads that run at once. The one used last goes out first: its connections are warm.
class HttpClient::Pool {
 public:
  explicit Pool(HttpOptions options) : options_(std::move(options)) {}

  std::vector<HttpResult> run(const Curl& curl, std::span<const HttpRequest> requests) {
    Session session = borrow(curl);
    auto results = HttpBatch(curl, session.multi.get(), options_, requests).run();
    session.connections =
        std::max(session.connections, std::min(requests.size(), options_.max_parallel));
    const std::lock_guard lock(mutex_);
    if (idle_connections_ + session.connections <= kMaxIdleConnections) {
      idle_connections_ += session.connections;
      idle_.push_back(std::move(session));
    }
    return results;
  }

 private:
  struct Session {
    std::unique_ptr<CURLM, decltype(Curl::multi_cleanup)> multi;
    size_t connections = 0;  // at most, to one host
  };

  // Well below the usual limit of 1,024 descriptors.
  static constexpr size_t kMaxIdleConnections = 256;

  Session borrow(const Curl& curl) {
    if (const std::lock_guard lock(mutex_); !idle_.empty()) {
      Session session = std::move(idle_.back());
      idle_.pop_back();
      idle_connections_ -= session.connections;
      return session;
    }
    Session session{{curl.multi_init(), curl.multi_cleanup}};
    curl.multi_setopt(session.multi.get(), CURLMOPT_MAXCONNECTS,
                      static_cast<long>(options_.max_parallel));
    return session;
  }

  HttpOptions options_;
  std::mutex mutex_;
  std::vector<Session> idle_;
  size_t idle_connections_ = 0;
};

std::optional<std::string_view> HttpResponse::header(std::string_view name) const {
  for (const HttpHeader& header : headers) {
    if (equal_ignoring_case(header.name, name)) return header.value;
  }
  return std::nullopt;
}

std::optional<std::chrono::microseconds> HttpResponse::date_in(std::string_view name) const {
  const std::string text(header(name).value_or(""));
  std::tm parts{};
  if (::strptime(text.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &parts) == nullptr) return std::nullopt;
  return std::chrono::seconds(::timegm(&parts));
}

HttpClient::HttpClient(HttpOptions options) {
  OG_ASSERT(options.max_parallel > 0);
  pool_ = std::make_unique<Pool>(std::move(options));
}

HttpClient::~HttpClient() = default;

HttpResult HttpClient::send(const HttpRequest& request) {
  return std::move(send_all({&request, 1}).front());
}

std::vector<HttpResult> HttpClient::send_all(std::span<const HttpRequest> requests) {
  if (requests.empty()) return {};
  const auto curl = load_curl();
  if (!curl) return std::vector<HttpResult>(requests.size(), never_sent(curl.error()));
  return pool_->run(**curl, requests);
}

}  // namespace omnigraph
