#pragma once

#include <memory>

#include "base/environment.h"
#include "base/error.h"
#include "deploy/actor.h"

namespace omnigraph {

class IssuerKeys;
class SigningKey;

// What a bearer token proves.
struct Credential {
  ActorPtr actor;
  // The rest is for an issuer's token.
  std::shared_ptr<const SigningKey> key;
  Microseconds expires_at = Microseconds::max();  // wall time
};

struct Authentication {
  Result<std::shared_ptr<const Credential>> credential;
  // With a refusal: the keys whose next fetch could overturn it.
  std::shared_ptr<IssuerKeys> keys_to_fetch;
};

}  // namespace omnigraph
