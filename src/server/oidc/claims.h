#pragma once

#include "base/error.h"
#include "base/json.h"
#include "server/oidc/credential.h"
#include "server/oidc/trust.h"

namespace omnigraph {

// Judges the claims of a token that `issuer` has signed, at the wall time `now`. Leaves `key`
// unset.
Result<Credential> credential_of_claims(const Json& claims, const TrustedIssuer& issuer,
                                        const IdentityTrust& trust, Microseconds now);

}  // namespace omnigraph
