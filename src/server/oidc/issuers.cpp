#include "server/oidc/issuers.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"
#include "base/strings.h"
#include "server/oidc/claims.h"

namespace omnigraph {
namespace {

// What is remembered of a token is about as large as the token. Past this all are forgotten, which
// costs each caller one check of a signature.
constexpr size_t kMostRememberedTokenBytes = 32 * kMiB;

}  // namespace

Issuers::Issuers(IdentityTrust trust, const Issuers* before,
                 const std::shared_ptr<Environment>& environment, const KeyReport& report)
    : trust_(std::move(trust)) {
  std::span<const std::shared_ptr<IssuerKeys>> known;
  if (before != nullptr) known = before->keys_;
  for (const TrustedIssuer& issuer : trust_.issuers) {
    const auto same = std::ranges::find(known, issuer.source, &IssuerKeys::source);
    keys_.push_back(same != known.end()
                        ? *same
                        : std::make_shared<IssuerKeys>(issuer.source, environment, report));
  }
}

bool Issuers::could_name(std::string_view actor) const {
  return std::ranges::any_of(trust_.issuers, [&](const TrustedIssuer& issuer) {
    return actor.starts_with(issuer.actor_prefix);
  });
}

Authentication Issuers::authenticate(std::string_view token, const Sha256& digest,
                                     Microseconds now) const {
  std::unique_lock lock(mutex_);
  if (const auto found = passed_.find(bytes_of(digest));
      found != passed_.end() && found->second->holds_at(now)) {
    return {found->second};
  }
  lock.unlock();
  Authentication checked = check(token, now);
  if (!checked.credential) return checked;

  decltype(passed_) forgotten;  // freed without the lock
  lock.lock();
  if (passed_token_bytes_ > kMostRememberedTokenBytes) {
    forgotten.swap(passed_);
    passed_token_bytes_ = 0;
  }
  passed_token_bytes_ += token.size();
  passed_.insert_or_assign(std::string(bytes_of(digest)), *checked.credential);
  lock.unlock();
  return checked;
}

Authentication Issuers::check(std::string_view text, Microseconds now) const {
  const Result<Jwt> token = Jwt::read(text);
  if (!token) return {Failure(token.error())};
  const std::string named = plain(token->claims["iss"]);
  const auto issuer = std::ranges::find(
      trust_.issuers, named, [](const TrustedIssuer& each) { return each.source.issuer; });
  if (issuer == trust_.issuers.end()) {
    return {fail(Reason::kUnauthorized, "the token's issuer {} is not trusted", in_quotes(named))};
  }
  const std::shared_ptr<IssuerKeys>& keys = keys_[issuer - trust_.issuers.begin()];
  const IssuerKeys::Search search = keys->find_signer(*token);
  if (!search.signer) return {Failure(search.signer.error()), search.may_be_new ? keys : nullptr};

  Result<Credential> credential = credential_of_claims(token->claims, *issuer, trust_, now);
  if (!credential) return {Failure(credential.error())};
  credential->key = *search.signer;
  return {std::make_shared<const Credential>(*std::move(credential))};
}

void Issuers::fetch_keys_if_due() const {
  for (size_t index = 0; index < keys_.size(); ++index) {
    keys_[index]->fetch_if_due(trust_.issuers[index].key_refresh_interval);
  }
}

}  // namespace omnigraph
