#include "server/oidc/issuer_keys.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "api/oauth.h"
#include "base/exceptions.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

constexpr Microseconds kPauseBetweenFetches = std::chrono::seconds(1);
constexpr Microseconds kPauseAfterFailedFetch = std::chrono::seconds(5);
constexpr size_t kMostRequestsAwaitingKeys = 4096;

}  // namespace

IssuerKeys::IssuerKeys(KeySource source, std::shared_ptr<Environment> environment, KeyReport report)
    : source_(std::move(source)),
      environment_(std::move(environment)),
      report_(std::move(report)),
      client_({.ca_file = source_.ca_file}) {
  if (source_.listed_keys.is_null()) return;
  replace_keys(items_of(source_.listed_keys));
  is_current_ = true;
}

IssuerKeys::Search IssuerKeys::find_signer(const Jwt& token) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Keys> keys = keys_;
  const bool is_current = is_current_;
  lock.unlock();

  const Json& id = token.header["kid"];
  bool is_id_known = false;
  for (const std::shared_ptr<SigningKey>& key : *keys) {
    const Json& key_id = key->jwk()["kid"];
    if (!id.is_null() && !key_id.is_null() && id != key_id) continue;
    if (key->has_signed(token)) return {key};
    is_id_known = is_id_known || (!id.is_null() && id == key_id);
  }
  if (!is_id_known && !is_current) {
    return {fail(Reason::kStorageUnavailable,
                 "the token cannot be checked, since the keys of {} cannot be fetched",
                 in_quotes(source_.issuer)),
            true};
  }
  return {fail(Reason::kUnauthorized, "the token is not signed by a key of {}",
               in_quotes(source_.issuer)),
          !is_id_known && source_.listed_keys.is_null()};
}

Status IssuerKeys::after_next_fetch(std::function<void()> then) {
  const std::lock_guard lock(mutex_);
  if (waiting_.size() >= kMostRequestsAwaitingKeys || !start_fetching()) {
    return fail(Reason::kOverloaded, "too many requests wait for the keys of {}",
                in_quotes(source_.issuer));
  }
  waiting_.push_back(std::move(then));
  return {};
}

void IssuerKeys::fetch_if_due(Microseconds interval) {
  if (!source_.listed_keys.is_null()) return;
  const std::lock_guard lock(mutex_);
  if (!is_current_) interval = std::min(interval, kPauseAfterFailedFetch);
  is_due_ = !refreshed_at_ || environment_->steady_time() - *refreshed_at_ >= interval;
  if (is_due_) start_fetching();
}

// With the mutex held.
bool IssuerKeys::start_fetching() {
  if (!is_fetching_) {
    is_fetching_ =
        environment_->threads().spawn([self = shared_from_this()] { self->fetch_while_wanted(); });
  }
  return is_fetching_;
}

void IssuerKeys::fetch_while_wanted() {
  std::unique_lock lock(mutex_, std::defer_lock);
  while (true) {
    const Microseconds pause = earliest_fetch_ - environment_->steady_time();
    if (pause > Microseconds(0)) environment_->sleep(pause);
    lock.lock();
    std::vector<std::function<void()>> waiting = std::exchange(waiting_, {});
    const bool is_due = !is_current_ || is_due_;
    lock.unlock();

    const Status fetched = catching([&] { return fetch(is_due); });
    until_allocated([&] { report_if_new(fetched); });
    const Microseconds now = environment_->steady_time();
    earliest_fetch_ = now + kPauseBetweenFetches;
    lock.lock();
    is_current_ = fetched.has_value();
    if (is_due || !fetched) {
      is_due_ = false;
      refreshed_at_ = now;
    }
    lock.unlock();

    for (const std::function<void()>& then : waiting) until_allocated(then);
    waiting.clear();
    lock.lock();
    is_fetching_ = !waiting_.empty();
    if (!is_fetching_) return;
    lock.unlock();
  }
}

// Where the keys are is asked again only at the usual interval, and after a failure.
Status IssuerKeys::fetch(bool is_due) {
  if (is_due) {
    keys_url_ =
        OG_TRY(issuer_endpoint(OG_TRY(discover_issuer(client_, source_.issuer)), "jwks_uri"));
  }
  const ProviderReply reply = OG_TRY(ask_provider(client_, {.url = keys_url_}));
  if (reply.status != 200 || reply.body["keys"].as_array() == nullptr) {
    return fail(Reason::kInvalidInput, "{} does not hold a set of keys (status {})",
                in_quotes(keys_url_), reply.status);
  }
  replace_keys(items_of(reply.body["keys"]));
  return {};
}

void IssuerKeys::report_if_new(const Status& fetched) {
  std::string outcome = fetched ? "fetched" : fetched.error().message();
  for (const std::shared_ptr<SigningKey>& key : *keys_) outcome += key->jwk().text();
  if (outcome == last_outcome_) return;
  report_(source_.issuer, fetched ? Result<size_t>(keys_->size()) : Failure(fetched.error()));
  last_outcome_ = std::move(outcome);
}

// A key that stays is the same object as before, so the tokens that it signed need no new check.
void IssuerKeys::replace_keys(std::span<const Json> jwks) {
  const std::shared_ptr<const Keys> before = keys_;
  const auto keys = std::make_shared<Keys>();
  for (const Json& jwk : jwks) {
    const auto known = std::ranges::find(*before, jwk, &SigningKey::jwk);
    auto key = known != before->end() ? *known : SigningKey::from_jwk(jwk);
    if (key) keys->push_back(std::move(key));
  }
  const std::lock_guard lock(mutex_);
  keys_ = keys;
  for (const std::shared_ptr<SigningKey>& key : *before) {
    if (std::ranges::count(*keys, key) == 0) key->withdraw();
  }
}

}  // namespace omnigraph
