#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/environment.h"
#include "base/error.h"

namespace omnigraph {

struct AwsCredentials {
  std::string access_key_id;
  std::string secret_key;
  std::string session_token;            // empty for long-term keys
  std::optional<Microseconds> expires;  // wall time
};

// Fetches credentials at first need, and again well before they expire. One caller refreshes while
// the others go on with the old ones, which also serve as long as they last if refreshing fails.
// Safe to share between threads.
class CredentialCache {
 public:
  using Source = std::function<Result<AwsCredentials>()>;

  CredentialCache(Source source, std::shared_ptr<Environment> environment);

  Result<AwsCredentials> get();
  // After the store has called the present ones expired.
  void invalidate();

 private:
  // The present credentials, unless they have expired or, with `fresh`, are due for refreshing.
  std::optional<AwsCredentials> present(bool fresh);
  Result<AwsCredentials> refresh();

  Source source_;
  std::shared_ptr<Environment> environment_;
  std::mutex refreshing_;
  std::mutex mutex_;
  std::optional<AwsCredentials> credentials_;
  Microseconds refresh_at_{0};
};

// A service's `message` made fit to show: on one line, short, and with `secret` blanked out.
std::string without_secret(std::string message, std::string_view secret);

}  // namespace omnigraph
