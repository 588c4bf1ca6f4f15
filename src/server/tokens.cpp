#include "server/tokens.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include <openssl/crypto.h>

#include "base/limits.h"
#include "base/strings.h"
#include "base/variables.h"
#include "text/json_parse.h"
#include "text/text_input.h"

namespace omnigraph {
namespace {

constexpr const char* kFileVariable = "OMNIGRAPH_SERVER_BEARER_TOKENS_FILE";

}  // namespace

std::optional<std::string_view> bearer_token_in(std::string_view authorization) {
  constexpr std::string_view kScheme = "Bearer ";
  if (!equal_ignoring_case(authorization.substr(0, kScheme.size()), kScheme)) return std::nullopt;
  return trim(authorization.substr(kScheme.size()));
}

BearerTokens::Entry::Entry(const Sha256& token_digest, std::string_view actor)
    : digest(token_digest),
      credential(std::make_shared<Credential>(
          Credential{std::make_shared<const Actor>(Actor{std::string(actor)})})) {}

std::optional<std::string> BearerTokens::file_of_environment() {
  return EnvironmentVariables::of_process().text(kFileVariable);
}

Result<BearerTokens> BearerTokens::from_environment() {
  const EnvironmentVariables variables = EnvironmentVariables::of_process();
  if (const auto path = file_of_environment()) {
    // The value is not shown, since the tokens themselves may have been put there.
    if (std::error_code ignored; !std::filesystem::exists(*path, ignored)) {
      return fail(Reason::kInvalidInput, "{} is not the path of a file that exists", kFileVariable);
    }
    return from_json(OG_TRY(read_text_file(*path, kMaxSourceBytes)), *path);
  }
  constexpr const char* kJsonVariable = "OMNIGRAPH_SERVER_BEARER_TOKENS_JSON";
  if (const auto text = variables.text(kJsonVariable)) return from_json(*text, kJsonVariable);
  // Ignoring it could leave a server open that was meant to be closed.
  if (constexpr const char* kSecret = "OMNIGRAPH_SERVER_BEARER_TOKENS_AWS_SECRET";
      variables.text(kSecret)) {
    return fail(Reason::kInvalidInput, "{} is not supported; put its JSON in {}", kSecret,
                kJsonVariable);
  }
  BearerTokens tokens;
  if (const auto token = variables.text("OMNIGRAPH_SERVER_BEARER_TOKEN")) {
    tokens.entries_.emplace_back(sha256(*token), "default");
  }
  return tokens;
}

Result<BearerTokens> BearerTokens::replacement_from_json(std::string_view text,
                                                         std::string_view source) {
  if (parse_json(text).value_or(Json()) != Json::object()) return from_json(text, source);
  // No token has a digest of zeros, and with this entry the server still asks for one.
  BearerTokens tokens;
  tokens.entries_.emplace_back(Sha256{}, "");
  return tokens;
}

Result<BearerTokens> BearerTokens::from_json(std::string_view text, std::string_view source) {
  const Json document = parse_json(text).value_or(Json());
  if (document == Json::object()) return fail(Reason::kInvalidInput, "{} has no token", source);
  if (document.as_object() == nullptr) {
    return fail(Reason::kInvalidInput,
                R"({} must hold a JSON object such as {{"ACTOR": "TOKEN"}}, with each actor once)",
                source);
  }
  BearerTokens tokens;
  std::set<Sha256> seen;
  for (const auto& [actor, value] : *document.as_object()) {
    // Entries go by number: with the two mixed up, the actor would be a token.
    const size_t number = tokens.entries_.size() + 1;
    const std::string_view token = value.as_string() != nullptr ? trim(*value.as_string()) : "";
    if (trim(actor).empty() || token.empty()) {
      return fail(Reason::kInvalidInput, "{}: entry {} needs an actor and a token that is a string",
                  source, number);
    }
    tokens.entries_.emplace_back(sha256(token), trim(actor));
    if (!seen.insert(tokens.entries_.back().digest).second) {
      return fail(Reason::kInvalidInput, "{}: entry {} has the token of an earlier one", source,
                  number);
    }
  }
  return tokens;
}

Authentication BearerTokens::authenticate(std::string_view authorization, Microseconds now) const {
  const std::optional<std::string_view> token = bearer_token_in(authorization);
  if (!token) return {fail(Reason::kUnauthorized, "missing bearer token")};
  const Sha256 digest = sha256(*token);
  const Entry* found = nullptr;
  for (const Entry& entry : entries_) {
    if (CRYPTO_memcmp(entry.digest.data(), digest.data(), digest.size()) == 0) found = &entry;
  }
  if (found == nullptr && issuers) return issuers->authenticate(*token, digest, now);
  if (found == nullptr) return {fail(Reason::kUnauthorized, "invalid bearer token")};
  // The two files change independently, so a server can come to this after it has started.
  if (issuers && issuers->could_name(found->credential->actor->name)) {
    return {
        fail(Reason::kUnauthorized, "this static token's actor is one that only an issuer gives")};
  }
  return {found->credential};
}

Status BearerTokens::check_actors() const {
  for (size_t index = 0; issuers && index < entries_.size(); ++index) {
    if (!issuers->could_name(entries_[index].credential->actor->name)) continue;
    return fail(Reason::kInvalidInput,
                "the actor of static token {} starts with an issuer's actor_prefix, so it could "
                "pose as one of that issuer's; rename it, or change the prefix",
                index + 1);
  }
  return {};
}

}  // namespace omnigraph
