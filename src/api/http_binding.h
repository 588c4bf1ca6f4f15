#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/operation.h"

// How operations travel over HTTP, in both directions, without any transport.
namespace omnigraph {

inline constexpr std::string_view kIfCommitHeader = "Omnigraph-If-Graph-Commit";
inline constexpr std::string_view kIfActorHeader = "Omnigraph-If-Actor";
// Names the version of Omnigraph's HTTP contract. A client that sends it expects Encoding::kGq2.
inline constexpr std::string_view kHttpApiHeader = "Omnigraph-Http-Api";
inline constexpr std::array<std::string_view, 2> kHttpApiVersions = {"0.13", "0.14"};
// A reply of this type that fails after it has begun ends with the error body as a line.
inline constexpr std::string_view kLinesMediaType = "application/x-ndjson";

struct RouteMatch {
  const Operation* operation = nullptr;
  const Route* route = nullptr;
  std::string graph_id;  // empty for Scope::kServer
  std::vector<std::pair<std::string_view, std::string>> path_values;
};

// `path` is still percent-encoded and has no query string. kNotFound; or kMethodNotAllowed, whose
// detail `allow` is the text for the header of that name.
Result<RouteMatch> match_route(std::string_view method, std::string_view path);

struct HttpInputs {
  std::string_view query;  // after the '?'
  std::string_view body;   // of a Body::kJson route; empty counts as {}
  // The value of a header, with its repetitions joined by commas.
  std::function<std::optional<std::string>(std::string_view name)> header;
};

struct BoundRequest {
  Request request;
  std::optional<std::string> input;  // the operation's input, if it came inside a JSON body
};

// Anything unknown, repeated or in the wrong place is kInvalidInput.
Result<BoundRequest> bind_request(const RouteMatch& match, const HttpInputs& inputs);

// Takes the operation's input out of the fields of a JSON body or of an MCP call.
Result<std::optional<std::string>> take_input(const Operation& operation, Json& fields);

// The route's path with /graphs/{graph_id} before it where that belongs.
std::string full_path(const Operation& operation, const Route& route);
// Where the route takes the field from. A body's member may also come by its header.
enum class FieldPlace : uint8_t { kPath, kQuery, kHeader, kBody };
FieldPlace place_of(const Route& route, const Field& field);

struct OutgoingRequest {
  std::string target;  // path and query string
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;  // of a Body::kJson route
};

// What a client sends so that bind_request() gives it these fields. The members of `amended` are
// added to them, or take their places.
OutgoingRequest unbind_request(const Operation& operation, const Route& route,
                               std::string_view graph_id, const Json& fields,
                               const Json& amended = {});

}  // namespace omnigraph
