#include "mcp/protocol.h"

#include <algorithm>
#include <utility>

#include "api/errors.h"
#include "api/version.h"
#include "base/strings.h"
#include "mcp/tool_texts.h"
#include "text/json_parse.h"
#include "text/json_parts.h"

namespace omnigraph {
namespace {

constexpr std::string_view kHandshakeRevisions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                                    "2024-11-05"};
constexpr std::string_view kStatelessRevision = "2026-07-28";
constexpr std::string_view kRevisionKey = "io.modelcontextprotocol/protocolVersion";
constexpr std::string_view kCapabilitiesKey = "io.modelcontextprotocol/clientCapabilities";
constexpr size_t kMaxBatchMessages = 64;

enum class RpcCode : int {
  kParseError = -32700,
  kInvalidRequest = -32600,
  kMethodNotFound = -32601,
  kInvalidParams = -32602,
  kInternalError = -32603,
  kHeaderMismatch = -32020,
  kUnsupportedRevision = -32022,
};

Json rpc_error(const Json& id, RpcCode code, std::string_view message, const Json& data = {}) {
  Json error = Json::object({{"code", static_cast<int>(code)}, {"message", message}});
  if (!data.is_null()) error.set("data", data);
  return Json::object({{"jsonrpc", "2.0"}, {"id", id}, {"error", std::move(error)}});
}

Json all_revisions() {
  Json revisions = Json::array({kStatelessRevision});
  for (const std::string_view revision : kHandshakeRevisions) revisions.push(revision);
  return revisions;
}

Json unsupported_revision(const Json& id, const Json& requested) {
  return rpc_error(id, RpcCode::kUnsupportedRevision, "unsupported protocol version",
                   Json::object({{"supported", all_revisions()}, {"requested", requested}}));
}

bool is_handshake_revision(std::string_view revision) {
  return std::ranges::count(kHandshakeRevisions, revision) > 0;
}

Json server_identity() {
  return Json::object({{"name", "omnigraph"}, {"version", release_version()}});
}

Json introduction(const McpAccess& access) {
  return Json::object({{"capabilities", Json::object({{"tools", Json::object()}})},
                       {"instructions", model_instructions(access.read_only)}});
}

Json handshake(const McpAccess& access, const Json& parameters) {
  const std::string asked = plain(parameters["protocolVersion"]);
  return introduction(access)
      .set("protocolVersion", is_handshake_revision(asked) ? asked : kHandshakeRevisions[0])
      .set("serverInfo", server_identity());
}

// What is offered depends on the caller, and changes when a cluster is applied.
Json uncached(Json result) {
  return std::move(result.set("ttlMs", 0).set("cacheScope", "private"));
}

// A refusal is a result, not a protocol error, so that the model sees it and can act.
Json tool_result(const ToolAnswer& answer) {
  std::string text = answer.body.text();
  Json result;
  result.set("content", Json::array({Json::object({{"type", "text"}, {"text", text}})}));
  result.set("structuredContent", Json::Raw{std::move(text)});
  result.set("isError", answer.is_error);
  return result;
}

// The error is a whole reply.
std::expected<Json, Json> mcp_result(const McpAccess& access, const Json& message, bool stateless,
                                     std::shared_ptr<const std::atomic<bool>> cancelled) {
  const std::string& method = *message["method"].as_string();
  const Json& parameters = message["params"];
  const auto refuse = [&](RpcCode code, const std::string& text) {
    return std::unexpected(rpc_error(message["id"], code, text));
  };
  if (method == "initialize") return handshake(access, parameters);
  if (method == "ping") return Json::object();
  if (method == "server/discover" && stateless) {
    return uncached(introduction(access).set("supportedVersions", all_revisions()));
  }
  if (method == "tools/list") {
    Json listed = Json::object({{"tools", list_mcp_tools(access)}});
    return stateless ? uncached(std::move(listed)) : listed;
  }
  if (method != "tools/call")
    return refuse(RpcCode::kMethodNotFound, "unknown method " + in_quotes(method));

  const std::string* name = parameters["name"].as_string();
  const Json& arguments = parameters["arguments"];
  if (name == nullptr || (!arguments.is_null() && arguments.as_object() == nullptr)) {
    return refuse(RpcCode::kInvalidParams, "tools/call takes a name and an object of arguments");
  }
  const auto outcome = call_mcp_tool(
      access, *name, arguments.is_null() ? Json::object() : arguments, std::move(cancelled));
  if (!outcome) return refuse(RpcCode::kInvalidParams, "unknown tool " + in_quotes(*name));
  return tool_result(*outcome);
}

std::optional<Json> answer_one(const McpAccess& access, const Json& message,
                               std::shared_ptr<const std::atomic<bool>> cancelled) {
  const Json& id = message["id"];
  const bool has_id = id.as_string() != nullptr || id.as_number().has_value();
  if (message.find("result") != nullptr || message.find("error") != nullptr) return std::nullopt;
  if (message["jsonrpc"] != Json("2.0") || message["method"].as_string() == nullptr ||
      (!has_id && message.find("id") != nullptr)) {
    return rpc_error(has_id ? id : Json(), RpcCode::kInvalidRequest, "not a JSON-RPC 2.0 request");
  }
  if (!has_id) return std::nullopt;

  const Json& envelope = message["params"]["_meta"];
  const Json& revision = envelope[kRevisionKey];
  const bool stateless = !revision.is_null() && !is_handshake_revision(plain(revision));
  if (stateless &&
      (revision.as_string() == nullptr || envelope.find(kCapabilitiesKey) == nullptr)) {
    return rpc_error(id, RpcCode::kInvalidParams,
                     "_meta needs a protocol version and the client's capabilities");
  }
  if (stateless && revision != Json(kStatelessRevision)) return unsupported_revision(id, revision);

  auto result = mcp_result(access, message, stateless, std::move(cancelled));
  if (!result) return std::move(result.error());
  if (stateless) {
    result->set("resultType", "complete");
    result->set("_meta", Json::object({{"io.modelcontextprotocol/serverInfo", server_identity()}}));
  }
  Json reply = Json::object({{"jsonrpc", "2.0"}, {"id", id}});
  return std::move(reply.set("result", std::move(*result)));
}

// A gateway may route or authorise by these headers, so they must say what the body does.
std::optional<Json> header_refusal(
    const Json& message,
    const std::function<std::optional<std::string>(std::string_view)>& header) {
  const Json revision = header("MCP-Protocol-Version");
  const Json& in_body = message["params"]["_meta"][kRevisionKey];
  if (in_body.is_null() && (revision.is_null() || is_handshake_revision(plain(revision))))
    return std::nullopt;
  if (in_body.is_null() && revision != Json(kStatelessRevision))
    return unsupported_revision(message["id"], revision);
  if (message.find("id") == nullptr && message.as_array() == nullptr) return std::nullopt;

  const bool names_tool = message["method"] == Json("tools/call");
  if (revision == in_body && Json(header("Mcp-Method")) == message["method"] &&
      (!names_tool || Json(header("Mcp-Name")) == message["params"]["name"])) {
    return std::nullopt;
  }
  return rpc_error(message["id"], RpcCode::kHeaderMismatch,
                   "MCP-Protocol-Version, Mcp-Method and Mcp-Name must agree with the body");
}

int status_of_rpc(const Json& message, const Json& reply, bool stateless) {
  const std::optional<int64_t> code = reply["error"]["code"].as_int();
  if (!code) return 200;
  switch (static_cast<RpcCode>(*code)) {
    case RpcCode::kMethodNotFound: return stateless ? 404 : 200;
    // Only a malformed envelope is a bad request; an unknown tool is an answer.
    case RpcCode::kInvalidParams:
      return stateless && message["params"]["_meta"].find(kCapabilitiesKey) == nullptr ? 400 : 200;
    default: return 400;
  }
}

// Null unless the text looks like a request, and its id is well-formed by itself.
Json id_in_unparsed(std::string_view text) {
  if (!text.starts_with('{') || json_member_text(text, "method").empty()) return {};
  Json id = parse_json(json_member_text(text, "id")).value_or(Json());
  return id.as_string() != nullptr || id.as_number() ? id : Json();
}

}  // namespace

std::optional<Json> answer_mcp(const McpAccess& access, const Json& message,
                               std::shared_ptr<const std::atomic<bool>> cancelled) {
  const Json::Array* batch = message.as_array();
  if (batch == nullptr) return answer_one(access, message, std::move(cancelled));
  if (batch->empty() || batch->size() > kMaxBatchMessages) {
    return rpc_error(Json(), RpcCode::kInvalidRequest,
                     fmt::format("a batch holds 1 to {} messages", kMaxBatchMessages));
  }
  Json replies;
  for (const Json& each : *batch) {
    if (auto reply = answer_one(access, each, cancelled)) replies.push(std::move(*reply));
  }
  return replies.is_null() ? std::nullopt : std::optional<Json>(std::in_place, std::move(replies));
}

Json mcp_parse_failure(std::string_view text, const Error& cause) {
  text = trim(text);
  const auto refusal = [&](const Json& id) {
    return rpc_error(id, RpcCode::kParseError, cause.message());
  };
  if (!text.starts_with('[')) return refusal(id_in_unparsed(text));
  Json::Array replies;
  JsonParts batch(text);
  for (size_t count = 0; count < kMaxBatchMessages; ++count) {
    const std::optional<std::string_view> message = batch.next();
    if (!message) break;
    if (const Json id = id_in_unparsed(trim(*message)); !id.is_null())
      replies.push_back(refusal(id));
  }
  return replies.empty() ? refusal(Json()) : Json(std::move(replies));
}

Json mcp_refusal(const Error& cause) {
  const bool is_servers_fault =
      cause.reason() == Reason::kOverloaded || http_status(cause.reason()) >= 500;
  return rpc_error(Json(), is_servers_fault ? RpcCode::kInternalError : RpcCode::kInvalidRequest,
                   cause.message(), error_body(cause));
}

McpHttpReply answer_mcp_post(
    const McpAccess& access, std::string_view body,
    const std::function<std::optional<std::string>(std::string_view)>& header,
    std::shared_ptr<const std::atomic<bool>> cancelled) {
  const Result<Json> message = parse_json(body);
  if (!message) {
    const Json reply = mcp_parse_failure(body, message.error());
    // Under an HTTP error, clients report the transport's failure and not the call's.
    const bool answers_a_call = reply.as_array() != nullptr || !reply["id"].is_null();
    return {answers_a_call ? 200 : 400, reply.text()};
  }
  if (const auto refusal = header_refusal(*message, header)) return {400, refusal->text()};
  const std::optional<Json> reply = answer_mcp(access, *message, std::move(cancelled));
  if (!reply) return {202};
  return {status_of_rpc(*message, *reply, header("MCP-Protocol-Version") == kStatelessRevision),
          reply->text()};
}

}  // namespace omnigraph
