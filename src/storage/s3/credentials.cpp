#include "storage/s3/credentials.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace omnigraph {
namespace {

constexpr Microseconds kRefreshMargin = std::chrono::minutes(5);
constexpr Microseconds kPauseAfterFailedRefresh = std::chrono::seconds(10);

Microseconds refresh_time(const AwsCredentials& credentials, Microseconds now) {
  // Keys in a file carry no expiry, but a sidecar may rotate them.
  if (!credentials.expires) return now + kRefreshMargin;
  return *credentials.expires - std::min(kRefreshMargin, (*credentials.expires - now) / 2);
}

}  // namespace

CredentialCache::CredentialCache(Source source, std::shared_ptr<Environment> environment)
    : source_(std::move(source)), environment_(std::move(environment)) {}

Result<AwsCredentials> CredentialCache::get() {
  if (auto fresh = present(/*fresh=*/true)) return *std::move(fresh);
  std::unique_lock turn(refreshing_, std::try_to_lock);
  if (!turn) {
    if (auto usable = present(/*fresh=*/false)) return *std::move(usable);
    turn.lock();
  }
  if (auto fresh = present(/*fresh=*/true)) return *std::move(fresh);
  return refresh();
}

void CredentialCache::invalidate() {
  const std::lock_guard lock(mutex_);
  credentials_.reset();
}

std::optional<AwsCredentials> CredentialCache::present(bool fresh) {
  const Microseconds now = environment_->wall_time();
  const std::lock_guard lock(mutex_);
  if (!credentials_ || (fresh && now >= refresh_at_)) return std::nullopt;
  if (credentials_->expires && now >= *credentials_->expires) return std::nullopt;
  return credentials_;
}

Result<AwsCredentials> CredentialCache::refresh() {
  auto fetched = source_();
  auto usable = present(/*fresh=*/false);
  const Microseconds now = environment_->wall_time();
  const std::lock_guard lock(mutex_);
  if (fetched) {
    credentials_ = *fetched;
    refresh_at_ = refresh_time(*fetched, now);
  } else if (usable) {
    refresh_at_ = now + kPauseAfterFailedRefresh;
    return *std::move(usable);
  }
  return fetched;
}

std::string without_secret(std::string message, std::string_view secret) {
  constexpr std::string_view kBlank = "[hidden]";
  for (size_t at = message.find(secret); !secret.empty() && at != std::string::npos;
       at = message.find(secret, at + kBlank.size())) {
    message.replace(at, secret.size(), kBlank);
  }
  std::ranges::replace_if(message, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return message.substr(0, 400);
}

}  // namespace omnigraph
