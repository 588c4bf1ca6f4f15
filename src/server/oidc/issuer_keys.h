#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "server/oidc/jwt.h"
#include "server/oidc/trust.h"
#include "storage/http/http_client.h"

namespace omnigraph {

// Told of an issuer's keys when they have changed, and of a failure to fetch them when it is new.
using KeyReport = std::function<void(const std::string& issuer, const Result<size_t>& key_count)>;

// The keys that one issuer publishes. They are fetched on another thread, once a second at most
// however many tokens name unknown ones. While the issuer is down, those last seen stay good. Safe
// to share between threads, and no call waits.
class IssuerKeys : public std::enable_shared_from_this<IssuerKeys> {
 public:
  IssuerKeys(KeySource source, std::shared_ptr<Environment> environment, KeyReport report);

  const KeySource& source() const { return source_; }

  struct Search {
    Result<std::shared_ptr<const SigningKey>> signer;
    bool may_be_new = false;  // there is no signer, but a fetch could bring it
  };
  Search find_signer(const Jwt& token) const;

  // Calls `then`, on another thread, after a fetch that starts later than this call.
  Status after_next_fetch(std::function<void()> then);
  // To be called often, so that the keys are fetched once in each `interval`.
  void fetch_if_due(Microseconds interval);

 private:
  using Keys = std::vector<std::shared_ptr<SigningKey>>;

  bool start_fetching();
  void fetch_while_wanted();
  Status fetch(bool is_due);
  void report_if_new(const Status& fetched);
  void replace_keys(std::span<const Json> jwks);

  const KeySource source_;
  const std::shared_ptr<Environment> environment_;
  const KeyReport report_;

  // For the one thread that is fetching.
  HttpClient client_;
  std::string keys_url_;
  Microseconds earliest_fetch_{0};
  std::string last_outcome_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Keys> keys_ = std::make_shared<Keys>();
  bool is_current_ = false;  // the latest fetch succeeded
  bool is_fetching_ = false;
  bool is_due_ = false;
  std::optional<Microseconds> refreshed_at_;  // when a fetch last was due, or failed
  std::vector<std::function<void()>> waiting_;
};

}  // namespace omnigraph
