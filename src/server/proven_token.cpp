#include "server/proven_token.h"

#include <cstdint>
#include <cstring>
#include <utility>

#include <openssl/crypto.h>

namespace omnigraph {
namespace {

// A proxy's connection carries many callers, so the time must not tell how nearly two tokens match.
// CRYPTO_memcmp() alone goes byte by byte, and would take as long as the digest.
bool is_same_secret(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return false;
  uint64_t differences = 0;
  size_t at = 0;
  for (; at + sizeof(uint64_t) <= left.size(); at += sizeof(uint64_t)) {
    uint64_t one = 0;
    uint64_t other = 0;
    std::memcpy(&one, left.data() + at, sizeof(one));
    std::memcpy(&other, right.data() + at, sizeof(other));
    differences |= one ^ other;
  }
  differences |= CRYPTO_memcmp(left.data() + at, right.data() + at, left.size() - at);
  return differences == 0;
}

}  // namespace

void ProvenToken::remember(std::string_view authorization,
                           const std::shared_ptr<const Deployment>& deployment,
                           std::shared_ptr<const Credential> credential) {
  OG_ASSERT(!authorization.empty() && credential != nullptr);
  authorization_ = authorization;
  deployment_ = deployment;
  credential_ = std::move(credential);
}

std::shared_ptr<const Credential> ProvenToken::recall(
    std::string_view authorization, const std::shared_ptr<const Deployment>& deployment,
    Microseconds now) const {
  const bool is_same_deployment =
      !deployment_.owner_before(deployment) && !deployment.owner_before(deployment_);
  const bool stands = is_same_deployment && credential_->holds_at(now) &&
                      is_same_secret(authorization, authorization_);
  return stands ? credential_ : nullptr;
}

}  // namespace omnigraph
