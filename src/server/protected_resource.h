#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/json.h"
#include "server/http/message.h"
#include "server/oidc/trust.h"

// How a client that has no token learns where to get one (RFC 9728), as MCP's hosts expect.
namespace omnigraph {

// The path of the resource follows it.
inline constexpr std::string_view kResourceMetadataPath = "/.well-known/oauth-protected-resource";

// kNotFound if there is no such resource.
Result<Json> resource_metadata(const IdentityTrust& trust, std::string_view resource_path);

// The value of WWW-Authenticate for a request that is refused with 401.
std::string bearer_challenge(const IdentityTrust& trust, const RequestHead& request);

}  // namespace omnigraph
