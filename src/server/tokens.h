#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/hash.h"
#include "server/oidc/credential.h"
#include "server/oidc/issuers.h"

namespace omnigraph {

// The token in the value of a header Authorization; none for another scheme.
std::optional<std::string_view> bearer_token_in(std::string_view authorization);

// Which bearer token stands for which actor: the static ones, and those of trusted issuers. Only
// the tokens' digests are kept, and no error quotes a token.
class BearerTokens {
 public:
  // From OMNIGRAPH_SERVER_BEARER_TOKENS_FILE, or else _TOKENS_JSON, or else _TOKEN.
  static Result<BearerTokens> from_environment();
  static std::optional<std::string> file_of_environment();
  // For a server that is running, where `{}` revokes every token.
  static Result<BearerTokens> replacement_from_json(std::string_view text, std::string_view source);

  // True only for an open server, and not once all tokens have been revoked.
  bool empty() const { return entries_.empty() && !issuers; }
  // `authorization` is that header's value, and `now` a wall time. The time taken does not depend
  // on which static token matches, or on how nearly.
  Authentication authenticate(std::string_view authorization, Microseconds now) const;
  // Fails if some static token has an actor that is an issuer's to give. It is then refused.
  Status check_actors() const;

  std::shared_ptr<const Issuers> issuers;  // may be null

 private:
  struct Entry {
    Entry(const Sha256& token_digest, std::string_view actor);

    Sha256 digest;
    std::shared_ptr<const Credential> credential;
  };

  static Result<BearerTokens> from_json(std::string_view text, std::string_view source);

  std::vector<Entry> entries_;
};

}  // namespace omnigraph
