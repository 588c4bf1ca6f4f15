#pragma once

#include <memory>

#include "base/environment.h"
#include "base/error.h"
#include "deploy/actor.h"
#include "server/oidc/jwt.h"

namespace omnigraph {

class IssuerKeys;

// What a bearer token proves.
struct Credential {
  ActorPtr actor;
  // The rest is for an issuer's token.
  std::shared_ptr<const SigningKey> key;
  Microseconds expires_at = Microseconds::max();  // wall time

  // If not, the token must be checked afresh.
  bool holds_at(Microseconds now) const {
    return now < expires_at && !(key && key->is_withdrawn());
  }
};

struct Authentication {
  Result<std::shared_ptr<const Credential>> credential;
  // With a refusal: the keys whose next fetch could overturn it.
  std::shared_ptr<IssuerKeys> keys_to_fetch;
};

}  // namespace omnigraph
