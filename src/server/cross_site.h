#pragma once

#include <span>
#include <string>

#include "base/error.h"
#include "server/http/message.h"

namespace omnigraph {

// Any web page can make its visitor's browser call a server that needs no token. This refuses
// such a request with kForbidden: one from another origin, or one under a public name that is not
// among `allowed_hosts`, since whoever owns a name can point it here (DNS rebinding).
Status refuse_cross_site(const RequestHead& request, std::span<const std::string> allowed_hosts);

// MCP asks this even of a server with tokens. Refuses with kForbidden a request from a web page,
// unless that is at one of the `allowed` URLs' origins or is this server's own under a private
// name.
Status refuse_foreign_origin(const RequestHead& request, std::span<const std::string> allowed);

}  // namespace omnigraph
