#pragma once

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "base/hash_map.h"
#include "server/oidc/credential.h"
#include "server/oidc/issuer_keys.h"
#include "server/oidc/trust.h"

namespace omnigraph {

// Checks the tokens of the issuers that a server trusts, and remembers those that pass, so that a
// token's signature is checked once. Safe to share between threads, and no call waits.
class Issuers {
 public:
  // Takes over the keys that `before`, which may be null, has from the same sources.
  Issuers(IdentityTrust trust, const Issuers* before,
          const std::shared_ptr<Environment>& environment, const KeyReport& report);

  const IdentityTrust& trust() const { return trust_; }
  // Whether some issuer's token could stand for this actor.
  bool could_name(std::string_view actor) const;
  // `digest` is the token's, and `now` a wall time.
  Authentication authenticate(std::string_view token, const Sha256& digest, Microseconds now) const;
  void fetch_keys_if_due() const;

 private:
  Authentication check(std::string_view text, Microseconds now) const;

  const IdentityTrust trust_;
  std::vector<std::shared_ptr<IssuerKeys>> keys_;  // in the order of the issuers

  mutable std::mutex mutex_;
  mutable StringMap<std::shared_ptr<const Credential>> passed_;  // by digest
  mutable size_t passed_token_bytes_ = 0;
};

}  // namespace omnigraph
