#include <algorithm>
#include <chrono>
#include <string_view>
#include <vector>

#include "base/strings.h"
#include "deploy/policy.h"
#include "fuzz/sample.h"
#include "fuzz/targets.h"
#include "lang/migration/migration.h"
#include "server/oidc/claims.h"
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
