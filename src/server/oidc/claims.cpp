#include "server/oidc/claims.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/limits.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

// An issuer's clock may be ahead, and a token is used the moment it is made. Expiry gets no such
// leeway, since clients renew early.
constexpr Microseconds kClockLeeway = std::chrono::seconds(60);

// A dot leads into an object, unless it is part of a name, as in "https://example.com/roles".
const Json& claim_at(const Json& claims, std::string_view path) {
  if (const Json* whole = claims.find(path)) return *whole;
  for (size_t dot = path.find('.'); dot != std::string_view::npos; dot = path.find('.', dot + 1)) {
    const Json& inner = claims[path.substr(0, dot)];
    if (inner.as_object() != nullptr) return claim_at(inner, path.substr(dot + 1));
  }
  return claims[path];
}

// Issuers write a list of one with or without its brackets.
std::span<const Json> values_of_claim(const Json& claim) {
  return claim.as_array() != nullptr || claim.is_null() ? items_of(claim) : std::span(&claim, 1);
}

std::optional<Microseconds> time_of_claim(const Json& claim) {
  constexpr double kLatestSeconds = 1e12;  // beyond any use, and within Microseconds
  const std::optional<double> seconds = claim.as_number();
  if (!seconds) return std::nullopt;
  return std::chrono::duration_cast<Microseconds>(
      std::chrono::duration<double>(std::clamp(*seconds, 0.0, kLatestSeconds)));
}

// Gives the time at which the token expires.
Result<Microseconds> check_lifetime(const Json& claims, Microseconds now) {
  const std::optional<Microseconds> expiry = time_of_claim(claims["exp"]);
  if (!expiry) return fail(Reason::kUnauthorized, "the token does not say when it expires");
  if (now >= *expiry) return fail(Reason::kUnauthorized, "the token has expired");
  if (const Json* start = claims.find("nbf");
      start != nullptr &&
      time_of_claim(*start).value_or(Microseconds::max()) > now + kClockLeeway) {
    return fail(Reason::kUnauthorized, "the token is not valid yet");
  }
  return *expiry;
}

Status check_audience(const Json& claims, const TrustedIssuer& issuer, const IdentityTrust& trust) {
  for (const Json& value : values_of_claim(claims["aud"])) {
    const std::string audience = plain(value);
    if (std::ranges::count(issuer.audiences, audience) > 0) return {};
    // An MCP host asks for a token for the very URL that it was given.
    if (trust.is_own_resource(audience)) return {};
  }
  return fail(Reason::kUnauthorized, "the token is not for this server: its audience is {}",
              in_quotes(plain(claims["aud"])));
}

Status check_required_claims(const Json& claims, const TrustedIssuer& issuer) {
  for (const auto& [name, wanted] : issuer.required_claims) {
    if (std::ranges::count(values_of_claim(claim_at(claims, name)), plain(wanted), plain) > 0)
      continue;
    return fail(Reason::kUnauthorized, "the token's claim {} is not what this server requires",
                in_quotes(name));
  }
  return {};
}

Result<std::string> actor_of_claims(const Json& claims, const TrustedIssuer& issuer) {
  const std::string* name = claim_at(claims, issuer.actor_claim).as_string();
  const auto is_control = [](unsigned char each) { return each < ' ' || each == 0x7f; };
  if (name == nullptr || name->empty() || name->size() > kMaxNameBytes || trim(*name) != *name ||
      std::ranges::any_of(*name, is_control)) {
    return fail(Reason::kUnauthorized, "the token has no name for an actor in its claim {}",
                in_quotes(issuer.actor_claim));
  }
  // Many issuers let their users type in any address.
  if (const Json* verified = claims.find("email_verified");
      issuer.actor_claim == "email" && verified != nullptr && plain(*verified) != "true") {
    return fail(Reason::kUnauthorized, "the token's email address is not verified");
  }
  if (!issuer.principals) return issuer.actor_prefix + *name;
  const auto principal = issuer.principals->find(*name);
  if (principal != issuer.principals->end()) return issuer.actor_prefix + principal->second;
  return fail(Reason::kForbidden, "{} is not among this server's principals", in_quotes(*name));
}

std::vector<std::string> groups_of_claims(const Json& claims, const TrustedIssuer& issuer) {
  std::vector<std::string> groups;
  if (issuer.groups_claim.empty()) return groups;
  for (const Json& group : values_of_claim(claim_at(claims, issuer.groups_claim))) {
    if (const std::string* name = group.as_string()) groups.push_back(issuer.group_prefix + *name);
  }
  return groups;
}

}  // namespace

Result<Credential> credential_of_claims(const Json& claims, const TrustedIssuer& issuer,
                                        const IdentityTrust& trust, Microseconds now) {
  Credential credential;
  credential.expires_at = std::min(OG_TRY(check_lifetime(claims, now)), issuer.expires_at);
  OG_TRY(check_audience(claims, issuer, trust));
  OG_TRY(check_required_claims(claims, issuer));
  if (now >= issuer.expires_at) {
    return fail(Reason::kStorageUnavailable, "the server's trust in {} is past its 'expires_at'",
                in_quotes(issuer.source.issuer));
  }
  Actor actor{.issuer = issuer.source.issuer, .groups = groups_of_claims(claims, issuer)};
  actor.name = OG_TRY(actor_of_claims(claims, issuer));
  credential.actor = std::make_shared<const Actor>(std::move(actor));
  return credential;
}

}  // namespace omnigraph
