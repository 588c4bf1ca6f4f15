#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "mcp/tools.h"

// The Model Context Protocol without a transport: the revisions with a handshake, 2024-11-05 to
// 2025-11-25, and the stateless 2026-07-28. No state is kept between messages.
namespace omnigraph {

// The reply to a JSON-RPC message or batch; nothing for a notification or a response.
std::optional<Json> answer_mcp(const McpAccess& access, const Json& message,
                               std::shared_ptr<const std::atomic<bool>> cancelled = {});
// The reply to text that cannot be parsed. It has the request's id if that can be made out, as it
// can beside a lone surrogate; a client would otherwise wait for its answer until it timed out.
Json mcp_parse_failure(std::string_view text, const Error& cause);
// The body of an HTTP error. Clients drop one that is not JSON-RPC, and with it the cause.
Json mcp_refusal(const Error& cause);

struct McpHttpReply {
  int status = 200;
  std::string body;  // JSON, or empty
};

// The body of a POST to a Streamable HTTP endpoint. The caller checks its origin and its token.
McpHttpReply answer_mcp_post(
    const McpAccess& access, std::string_view body,
    const std::function<std::optional<std::string>(std::string_view name)>& header,
    std::shared_ptr<const std::atomic<bool>> cancelled);

}  // namespace omnigraph
