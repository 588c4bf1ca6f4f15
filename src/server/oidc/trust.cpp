#include "server/oidc/trust.h"

#include <algorithm>
#include <utility>

#include "api/field.h"
#include "api/oauth.h"
#include "base/strings.h"
#include "deploy/definition.h"
#include "server/oidc/jwt.h"
#include "text/yaml.h"
#include "text/yaml_checks.h"

namespace omnigraph {
namespace {

// These tie a file of Omnigraph's to its hosted service. Here the audience says whom a token is
// for.
constexpr std::string_view kIgnoredTrustKeys[] = {
    "revision",   "generated_at",        "account_id",
    "cluster_id", "cluster_incarnation", "canonical_root"};

// Such a word can stand between quotes in a header.
bool is_quotable(std::string_view word) {
  return std::ranges::all_of(
      word, [](char each) { return each > ' ' && each <= '~' && each != '"' && each != '\\'; });
}

bool is_server_url(std::string_view url) {
  return (url.starts_with("https://") || url.starts_with("http://")) && is_quotable(url) &&
         url.find_first_of("@?#") == std::string_view::npos && !url.ends_with("//");
}

Result<std::vector<std::string>> one_or_more_words(const Json& mapping, std::string_view key) {
  if (mapping[key].as_array() != nullptr || mapping[key].is_null()) return words_at(mapping, key);
  return std::vector{OG_TRY(word_at(mapping, key))};
}

Result<KeySource> read_key_source(const Json& entry) {
  KeySource source;
  source.issuer = OG_TRY(word_at(entry, "issuer"));
  OG_TRY(located("issuer", check_provider_url(source.issuer)));
  source.ca_file = OG_TRY(optional_word_at(entry, "ca_file"));
  if (entry.find("keys") != nullptr) source.listed_keys = Json::array();
  for (const Json& jwk : OG_TRY(items_at(entry, "keys"))) {
    source.listed_keys.push(jwk);
    if (SigningKey::from_jwk(jwk)) continue;
    return fail(
        Reason::kInvalidInput,
        "keys: entry {} is not a JWK for signatures: RSA of 2048 bits or more, EC or Ed25519",
        items_of(source.listed_keys).size());
  }
  return source;
}

Status read_admission(const Json& entry, TrustedIssuer& issuer) {
  issuer.audiences = OG_TRY(one_or_more_words(entry, "audience"));
  for (const auto& [claim, value] : OG_TRY(entries_at(entry, "required_claims"))) {
    issuer.required_claims.emplace_back(claim, OG_TRY(word_at(entry["required_claims"], claim)));
  }
  if (entry.find("organization_id") != nullptr) {
    issuer.required_claims.emplace_back("org_id", OG_TRY(word_at(entry, "organization_id")));
  }
  if (entry.find("principals") != nullptr) issuer.principals.emplace();
  for (const Json& principal : OG_TRY(items_at(entry, "principals"))) {
    OG_TRY(located("principals", check_keys(principal, {"subject", "principal_id"})));
    const std::string subject = OG_TRY(word_at(principal, "subject"));
    if (!issuer.principals->emplace(subject, OG_TRY(word_at(principal, "principal_id"))).second) {
      return fail(Reason::kInvalidInput, "principals: {} is listed twice", in_quotes(subject));
    }
  }
  if (const Json* expiry = entry.find("expires_at")) {
    const std::optional<uint32_t> seconds = parse_integer<uint32_t>(expiry->text());
    if (!seconds) return fail(Reason::kInvalidInput, "'expires_at' must be seconds since 1970");
    issuer.expires_at = std::chrono::seconds(*seconds);
  }
  return {};
}

Result<TrustedIssuer> read_issuer(const Json& entry) {
  OG_TRY(check_keys(entry, {"issuer", "audience", "actor_claim", "actor_prefix", "groups_claim",
                            "group_prefix", "required_claims", "ca_file", "refresh_keys", "keys",
                            "principals", "organization_id", "expires_at"}));
  TrustedIssuer issuer;
  issuer.source = OG_TRY(read_key_source(entry));
  if (const Json* interval = entry.find("refresh_keys")) {
    issuer.key_refresh_interval = OG_TRY(located("refresh_keys", read_duration_value(*interval)));
  }
  OG_TRY(read_admission(entry, issuer));
  if (entry.find("actor_claim") != nullptr) {
    issuer.actor_claim = OG_TRY(word_at(entry, "actor_claim"));
  }
  issuer.groups_claim = OG_TRY(optional_word_at(entry, "groups_claim"));
  for (const auto& [key, prefix] : {std::pair{"actor_prefix", &issuer.actor_prefix},
                                    std::pair{"group_prefix", &issuer.group_prefix}}) {
    const Json* value = entry.find(key);
    if (value != nullptr) *prefix = *value == Json("") ? "" : OG_TRY(word_at(entry, key));
  }
  return issuer;
}

Status check_apart(const TrustedIssuer& one, const TrustedIssuer& other) {
  const auto overlap = [](std::string_view left, std::string_view right) {
    return left.starts_with(right) || right.starts_with(left);
  };
  if (one.source.issuer == other.source.issuer) {
    return fail(Reason::kInvalidInput, "{} is listed twice", in_quotes(one.source.issuer));
  }
  const bool share_actors = overlap(one.actor_prefix, other.actor_prefix);
  const bool share_groups = !one.groups_claim.empty() && !other.groups_claim.empty() &&
                            overlap(one.group_prefix, other.group_prefix);
  if (!share_actors && !share_groups) return {};
  return fail(Reason::kInvalidInput,
              "{0} and {1} could give the same {2}; give each a different {2}_prefix, so that "
              "neither is the start of the other",
              in_quotes(one.source.issuer), in_quotes(other.source.issuer),
              share_actors ? "actor" : "group");
}

Result<std::vector<TrustedIssuer>> read_issuers(const Json& document) {
  if (document.find("issuers") == nullptr) {
    Json entry = document;
    for (const std::string_view key : {"version", "url", "scopes"}) entry.erase(key);
    for (const std::string_view key : kIgnoredTrustKeys) entry.erase(key);
    return std::vector{OG_TRY(read_issuer(entry))};
  }
  OG_TRY(check_keys(document, {"version", "url", "scopes", "issuers"}));
  std::vector<TrustedIssuer> issuers;
  for (const Json& entry : OG_TRY(items_at(document, "issuers"))) {
    const std::string place = fmt::format("issuer {}", issuers.size() + 1);
    TrustedIssuer issuer = OG_TRY(located(place, read_issuer(entry)));
    for (const TrustedIssuer& earlier : issuers) OG_TRY(check_apart(earlier, issuer));
    issuers.push_back(std::move(issuer));
  }
  return issuers;
}

Result<std::string> read_server_url(const Json& document, std::span<const TrustedIssuer> issuers) {
  std::string url = OG_TRY(optional_word_at(document, "url"));
  if (!url.empty() && !is_server_url(url)) {
    return fail(Reason::kInvalidInput, "'url' must be http(s)://host[:port][/path]");
  }
  for (const TrustedIssuer& issuer : issuers) {
    if (!url.empty() || !issuer.audiences.empty()) continue;
    return fail(Reason::kInvalidInput, "{} needs an 'audience', or else the file a 'url'",
                in_quotes(issuer.source.issuer));
  }
  // With several, one issuer's audience must not become good for the others' tokens.
  if (url.empty() && issuers.size() == 1 && is_server_url(issuers.front().audiences.front())) {
    url = issuers.front().audiences.front();
  }
  for (const std::string_view end : {"/", "/mcp"}) {
    if (url.ends_with(end) && !url.ends_with("//mcp")) url.resize(url.size() - end.size());
  }
  return url;
}

Result<IdentityTrust> read_trust(const Json& document) {
  if (document.as_object() == nullptr) OG_TRY(check_keys(document, {"version", "issuer"}));
  OG_TRY(check_version(document));
  IdentityTrust trust;
  trust.issuers = OG_TRY(read_issuers(document));
  trust.url = OG_TRY(read_server_url(document, trust.issuers));
  trust.scopes = OG_TRY(words_at(document, "scopes"));
  if (!std::ranges::all_of(trust.scopes, is_quotable)) {
    return fail(Reason::kInvalidInput, "each of 'scopes' must be one word, with no quotes in it");
  }
  return trust;
}

}  // namespace

Result<IdentityTrust> IdentityTrust::parse(std::string_view text, std::string_view file) {
  return located(file, read_trust(OG_TRY(parse_yaml(text, file))));
}

std::optional<std::string> IdentityTrust::resource_at(std::string_view path) const {
  const std::vector<std::string_view> steps = split(path, '/');
  const bool is_of_graph = steps.size() == 4 && path.starts_with("/graphs/") &&
                           check_graph_id(steps[2]) && steps[3] == "mcp";
  if (url.empty() || !(path.empty() || path == "/mcp" || is_of_graph)) return std::nullopt;
  return url + std::string(path);
}

bool IdentityTrust::is_own_resource(std::string_view identifier) const {
  if (identifier.ends_with('/')) identifier.remove_suffix(1);
  if (url.empty() || identifier.size() < url.size()) return false;
  const std::string_view own = url;
  const size_t host_end = std::min(own.find('/', own.find("://") + 3), own.size());
  return equal_ignoring_case(identifier.substr(0, host_end), own.substr(0, host_end)) &&
         identifier.substr(host_end).starts_with(own.substr(host_end)) &&
         resource_at(identifier.substr(own.size()));
}

}  // namespace omnigraph
