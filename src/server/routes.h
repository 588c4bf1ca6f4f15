#pragma once

#include <memory>

#include "server/http/exchange.h"
#include "server/http_call.h"

namespace omnigraph {

// The server's RequestHandler.
void route_request(Service& service, std::shared_ptr<Exchange> exchange);

// Each of these ends the call, now or later, unless it fails. The first two return false for a
// path that is not theirs.
Result<bool> serve_public_route(HttpCall& call);
Result<bool> serve_mcp_route(HttpCall& call);
Status serve_operation_route(HttpCall& call);

// kMethodNotAllowed, with the detail that becomes the header Allow.
Failure wrong_method(const RequestHead& request, std::string_view allowed);

}  // namespace omnigraph
