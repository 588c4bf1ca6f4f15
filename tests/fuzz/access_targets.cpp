#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "api/oauth.h"
#include "base/strings.h"
#include "cli/credentials.h"
#include "cli/oauth_client.h"
#include "deploy/policy.h"
#include "fuzz/sample.h"
#include "fuzz/targets.h"
#include "lang/migration/migration.h"
#include "server/oidc/claims.h"
#include "server/oidc/issuer_keys.h"
#include "server/oidc/jwt.h"
#include "server/oidc/trust.h"
#include "text/json_parse.h"

namespace omnigraph::fuzz {

// A token on the first line, and a JWK on the second.
void jwt(std::string_view input) {
  const std::vector<std::string_view> lines = split(input, '\n');
  if (lines.size() < 2) return;
  const Result<Jwt> token = Jwt::read(lines[0]);
  const auto key = SigningKey::from_jwk(parse_json(lines[1]).value_or(Json()));
  if (token && key) key->has_signed(*token);
}

// A token on the first line, and then an issuer's set of keys, which is listed and never fetched.
void key_set(std::string_view input) {
  const size_t line_end = std::min(input.find('\n'), input.size());
  const Json set = parse_json(input.substr(line_end)).value_or(Json());
  if (set["keys"].as_array() == nullptr) return;
  const IssuerKeys keys({.issuer = "https://id.example", .listed_keys = set["keys"]},
                        seeded_environment(1), {});
  const Result<Jwt> token = Jwt::read(input.substr(0, line_end));
  if (!token) return;
  const auto signer = keys.find_signer(*token).signer;
  OG_ASSERT(signer ? (*signer)->has_signed(*token)
                   : signer.error().reason() == Reason::kUnauthorized);
}

// An issuer on https never leads to an endpoint without it.
void issuer_description(std::string_view input) {
  const Json description = parse_json(input).value_or(Json());
  const bool is_secure = plain(description["issuer"]).starts_with("https://");
  for (const char* name : {"jwks_uri", "token_endpoint", "device_authorization_endpoint"}) {
    const Result<std::string> url = issuer_endpoint(description, name);
    OG_ASSERT(!url || url->starts_with("https://") || (!is_secure && url->starts_with("http://")));
  }
}

// A token endpoint's answer on the first line, and then a credentials file. The token is read back
// as it was granted, and storing it leaves another server's alone.
void credentials(std::string_view input) {
  const size_t line_end = std::min(input.find('\n'), input.size());
  const std::string_view file = input.substr(line_end);
  const StoredCredential other = credential_in(file, "other");
  const ProviderReply reply{200, parse_json(input.substr(0, line_end)).value_or(Json())};
  Result<StoredCredential> granted = read_grant(reply, std::chrono::seconds(1'800'000'000));
  if (!granted) return;
  granted->granted_under = "terms";
  const Result<std::string> changed = with_credential(file, "prod", *granted);
  if (!changed) return;
  const StoredCredential read = credential_in(*changed, "prod");
  OG_ASSERT(read.token == granted->token && read.expires_at == granted->expires_at);
  OG_ASSERT(read.refresh_token == trim(granted->refresh_token));
  OG_ASSERT(credential_in(*changed, "other").token == other.token);
}

// A token's claims on the first line, and then a trust file. No claims give an actor outside their
// issuer's prefix.
void trust_file(std::string_view input) {
  const size_t line_end = std::min(input.find('\n'), input.size());
  const Result<IdentityTrust> trust = IdentityTrust::parse(input.substr(line_end), "trust.yaml");
  if (!trust) return;
  const Json claims = parse_json(input.substr(0, line_end)).value_or(Json());
  for (const TrustedIssuer& issuer : trust->issuers) {
    const auto credential = credential_of_claims(claims, issuer, *trust, std::chrono::seconds(100));
    OG_ASSERT(!credential || credential->actor->name.starts_with(issuer.actor_prefix));
  }
}

// What parses must answer every question, and allow nothing to an actor whom it does not know.
void policy_file(std::string_view input) {
  static const SchemaPtr whole =
      testing::must(parse_schema(kSampleSchema, {}, *seeded_environment(1)));
  const auto parsed = Policy::parse(input, "policy.yaml");
  if (!parsed) return;
  const Policy& policy = **parsed;
  const Actor actor{"ann", "https://id.example", {"agents"}};
  for (const PolicyRule& rule : policy.rules()) {
    rule.describe(actor.name);
    rule.warnings(whole, nullptr);
  }
  for (size_t action = 0; action < action_names().size(); ++action) {
    const Result<Visibility> visible =
        authorize(&policy, actor, {static_cast<Action>(action), "agents/ann/a", "main"});
    OG_ASSERT(visible ? policy.knows(actor) : visible.error().reason() == Reason::kForbidden);
    if (visible) print_schema(*visible->narrow(whole));
  }
}

}  // namespace omnigraph::fuzz
