#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/hash_map.h"
#include "base/json.h"

namespace omnigraph {

// Where an issuer's keys come from.
struct KeySource {
  std::string issuer;
  std::string ca_file;
  Json listed_keys;  // an array of JWKs, or null if they are to be fetched

  bool operator==(const KeySource&) const = default;
};

// Which of an issuer's tokens count, and for whom.
struct TrustedIssuer {
  KeySource source;
  Microseconds key_refresh_interval = std::chrono::minutes(5);
  std::vector<std::string> audiences;
  Json::Object required_claims;
  std::string actor_claim = "sub";
  std::string actor_prefix = "principal:";
  std::string groups_claim;  // empty if its tokens give no groups
  std::string group_prefix;
  std::optional<StringMap<std::string>> principals;  // the only subjects, and a name for each
  Microseconds expires_at = Microseconds::max();     // of this entry itself
};

// The file of --oidc-identity-trust. No two issuers can give the same actor or group.
struct IdentityTrust {
  // Anything unknown in it is kInvalidInput, naming `file` and the place.
  static Result<IdentityTrust> parse(std::string_view text, std::string_view file);

  // The identifier (RFC 8707) of what is served at `path`: the whole server if that is empty, or
  // one of its MCP endpoints. None for any other path, or without `url`.
  std::optional<std::string> resource_at(std::string_view path) const;
  // Whether this is such an identifier, in any case of its scheme and host, and perhaps with a '/'
  // at its end.
  bool is_own_resource(std::string_view identifier) const;

  std::string url;  // at which clients reach the server, with no '/' at the end; may be empty
  std::vector<std::string> scopes;  // for clients to ask for
  std::vector<TrustedIssuer> issuers;
};

}  // namespace omnigraph
