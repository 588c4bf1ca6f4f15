#include "api/http_binding.h"

#include <algorithm>
#include <array>
#include <span>

#include <fmt/format.h>

#include "base/hash_map.h"
#include "base/strings.h"
#include "text/json_parse.h"

namespace omnigraph {
namespace {

constexpr std::string_view kGraphsPrefix = "/graphs/";

constexpr std::string_view kDeployments =
    "deployments over HTTP are not supported; use `omnigraph cluster plan` and `cluster apply`";
constexpr std::string_view kRecordedOperations =
    "recorded operations are not supported; POST /optimize answers when it is done";

// Omnigraph has these. A 404 would read as "no such operation" or "no such deployment".
struct UnsupportedRoute {
  std::string_view method;
  std::string_view path;
  std::string_view refusal;
};
constexpr UnsupportedRoute kUnsupportedRoutes[] = {
    {"POST", "/cluster/plan", kDeployments},
    {"POST", "/cluster/deployments", kDeployments},
    {"GET", "/cluster/deployments", kDeployments},
    {"GET", "/cluster/deployments/{id}", kDeployments},
    {"POST", "/graphs/{graph_id}/operations/optimize", kRecordedOperations},
    {"POST", "/graphs/{graph_id}/operations/{id}/cancel", kRecordedOperations},
};

// Removes "/segment" from the front of `path`.
std::string_view take_segment(std::string_view& path) {
  const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
  path.remove_prefix(segment.size() + 1);
  return segment;
}

std::optional<std::string_view> placeholder(std::string_view segment) {
  if (!segment.starts_with('{')) return std::nullopt;
  return segment.substr(1, segment.size() - 2);
}

bool fits_pattern(std::string_view pattern, std::string_view path, RouteMatch& match) {
  match.path_values.clear();
  if (!pattern.contains('{')) return pattern == path;
  while (!pattern.empty() && !path.empty()) {
    const std::string_view wanted = take_segment(pattern);
    const std::string_view found = take_segment(path);
    if (const auto name = placeholder(wanted)) {
      auto value = percent_decode(found);
      if (!value || value->empty()) return false;
      match.path_values.emplace_back(*name, std::move(*value));
    } else if (wanted != found) {
      return false;
    }
  }
  return pattern.empty() && path.empty();
}

struct OperationRoute {
  const Operation* operation;
  const Route* route;
};

// The routes of a graph, or else of the server, whose first segment is that of `path`.
std::span<const OperationRoute> routes_near(std::string_view path, bool of_graph) {
  static const auto by_first_segment = [] {
    std::array<StringMap<std::vector<OperationRoute>>, 2> routes;
    for (const Operation& operation : operations()) {
      for (const Route& route : operation.routes) {
        std::string_view pattern = route.path;
        const std::string first(take_segment(pattern));
        OG_ASSERT(!placeholder(first));
        routes[operation.scope == Scope::kServer ? 0 : 1][first].push_back({&operation, &route});
      }
    }
    return routes;
  }();
  if (!path.starts_with('/')) return {};
  const auto& routes = by_first_segment[of_graph ? 1 : 0];
  const auto found = routes.find(take_segment(path));
  return found != routes.end() ? found->second : std::span<const OperationRoute>();
}

Status add_parameter(Json& fields, const Field& field, std::string_view text, std::string_view kind,
                     std::string_view name) {
  const Status added = is_utf8(text) ? add_from_text(fields, field, text)
                                     : fail(Reason::kInvalidInput, "the value is not UTF-8");
  if (added) return {};
  return Failure(added.error().within(fmt::format("{} {}", kind, in_quotes(name))));
}

Result<std::string> decode_form_text(std::string_view encoded) {
  std::string text(encoded);
  std::ranges::replace(text, '+', ' ');
  if (auto decoded = percent_decode(text)) return std::move(*decoded);
  return fail(Reason::kInvalidInput, "{} in the query string has a bad escape", in_quotes(encoded));
}

Status add_query_string(Json& fields, const RouteMatch& match, std::string_view query) {
  if (query.empty()) return {};
  for (const std::string_view pair : split(query, '&')) {
    if (pair.empty()) continue;
    const size_t sign = std::min(pair.find('='), pair.size());
    const std::string name = OG_TRY(decode_form_text(pair.substr(0, sign)));
    const std::string value =
        OG_TRY(decode_form_text(pair.substr(std::min(sign + 1, pair.size()))));
    const Field* field = match.operation->find_field(name);
    if (field == nullptr) return unknown_field(*match.operation, "query parameter", name);
    if (match.route->body == Body::kJson) {
      return fail(Reason::kInvalidInput, "'{}' belongs in the JSON body, not the query string",
                  name);
    }
    OG_TRY(add_parameter(fields, *field, value, "query parameter", name));
  }
  return {};
}

Status add_header(Json& fields, const Field& field, std::string_view name, std::string_view value) {
  if (fields[field.name] == Json(value)) return {};
  if (fields.find(field.name) != nullptr) {
    return fail(Reason::kInvalidInput, "the header {} disagrees with '{}'", name, field.name);
  }
  return add_parameter(fields, field, value, "header", name);
}

Status add_if_commit_header(Json& fields, const RouteMatch& match, const HttpInputs& inputs) {
  const std::optional<std::string> id = inputs.header(kIfCommitHeader);
  if (!match.route->conditional) {
    if (!id) return {};
    return fail(Reason::kInvalidInput,
                "the header {} is only for the routes that end in /if-graph-commit; a write can "
                "also take the field 'if_commit'",
                kIfCommitHeader);
  }
  if (!id) return fail(Reason::kInvalidInput, "this route needs the header {}", kIfCommitHeader);
  if (id->find_first_of("*\",/ ") != std::string::npos) {
    return fail(Reason::kInvalidInput, "the header {} takes one bare commit id, not an entity tag",
                kIfCommitHeader);
  }
  return add_header(fields, *match.operation->find_field("if_commit"), kIfCommitHeader, *id);
}

Status add_headers(Json& fields, const RouteMatch& match, const HttpInputs& inputs) {
  for (const Field& field : match.operation->fields) {
    if (field.header.empty()) continue;
    if (const auto value = inputs.header(field.header)) {
      OG_TRY(add_header(fields, field, field.header, *value));
    }
  }
  return add_if_commit_header(fields, match, inputs);
}

Result<Json> parse_request_body(std::string_view body) {
  if (trim(body).empty()) return Json::object();
  auto fields = parse_json(body);
  if (!fields) return Failure(fields.error().within("the request body"));
  if (fields->is_null()) return Json::object();
  if (fields->as_object() != nullptr) return fields;
  return fail(Reason::kInvalidInput, "the request body must be a JSON object, not {}",
              fields->kind_name());
}

// A repeatable parameter goes by its singular, which is its alias.
std::string_view parameter_name(const Field& field) {
  return field.type == FieldType::kVersions ? field.aliases.front() : field.name;
}

std::string filled_path(const Operation& operation, const Route& route, std::string_view graph_id,
                        const Json& fields) {
  const std::string whole = full_path(operation, route);
  std::string path;
  for (std::string_view pattern = whole; !pattern.empty();) {
    const std::string_view segment = take_segment(pattern);
    const auto name = placeholder(segment);
    path += '/';
    if (!name) {
      path += segment;
    } else if (*name == "graph_id") {
      path += percent_encode(graph_id);
    } else {
      const Field& field = *operation.find_field(*name);
      const std::string value = percent_encode(value_as_texts(field, fields[field.name]).front());
      // Clients and proxies would resolve these as steps in the path.
      path += value == "." ? "%2E" : value == ".." ? "%2E%2E" : value;
    }
  }
  return path;
}

}  // namespace

Result<RouteMatch> match_route(std::string_view method, std::string_view path) {
  RouteMatch match;
  std::string_view rest = path;
  if (path.starts_with(kGraphsPrefix)) {
    take_segment(rest);
    match.graph_id = percent_decode(take_segment(rest)).value_or("");
  }
  std::vector<std::string_view> allowed;
  std::optional<RouteMatch> with_placeholders;
  for (const bool of_graph : {true, false}) {
    if (of_graph && match.graph_id.empty()) continue;
    const std::string_view own = of_graph ? rest : path;
    for (const auto& [operation, route] : routes_near(own, of_graph)) {
      if (!fits_pattern(route->path, own, match)) continue;
      if (route->method != method) {
        allowed.push_back(route->method);
        continue;
      }
      match.operation = operation;
      match.route = route;
      if (!of_graph) match.graph_id.clear();
      if (match.path_values.empty()) return match;
      with_placeholders = match;
    }
  }
  if (with_placeholders) return std::move(*with_placeholders);
  for (const UnsupportedRoute& route : kUnsupportedRoutes) {
    if (route.method == method && path.starts_with('/') && fits_pattern(route.path, path, match)) {
      return fail(Reason::kInvalidInput, "{}", route.refusal);
    }
  }
  // Clients of MCP take this status to mean that there is no sign-in to try.
  if (path.starts_with("/.well-known/oauth-")) {
    return fail(Reason::kNotFound, "OAuth is not supported; send a bearer token");
  }
  if (allowed.empty()) return fail(Reason::kNotFound, "there is no route {}", in_quotes(path));
  const std::string methods = fmt::format("{}", fmt::join(allowed, ", "));
  return Failure(make_error(Reason::kMethodNotAllowed, "{} takes {}, not {}", in_quotes(path),
                            methods, in_quotes(method))
                     .with("allow", methods));
}

Result<std::optional<std::string>> take_input(const Operation& operation, Json& fields) {
  if (!operation.input) return std::nullopt;
  const std::string_view name = operation.input->name;
  const std::string* text = fields[name].as_string();
  if (text == nullptr) return fail(Reason::kInvalidInput, "field '{}' must be a string", name);
  std::optional<std::string> input = *text;
  fields.erase(name);
  return input;
}

Result<BoundRequest> bind_request(const RouteMatch& match, const HttpInputs& inputs) {
  const Operation& operation = *match.operation;
  Json fields = Json::object();
  std::optional<std::string> input;
  if (match.route->body == Body::kJson) {
    fields = OG_TRY(parse_request_body(inputs.body));
    input = OG_TRY(take_input(operation, fields));
  }
  for (const auto& [name, value] : match.path_values) {
    OG_TRY(add_parameter(fields, *operation.find_field(name), value, "path parameter", name));
  }
  OG_TRY(add_query_string(fields, match, inputs.query));
  OG_TRY(add_headers(fields, match, inputs));
  for (const auto& [name, value] : match.route->fallbacks) {
    if (fields[name].is_null()) OG_TRY(add_from_text(fields, *operation.find_field(name), value));
  }
  Request request = OG_TRY(Request::make(operation, std::move(fields)));
  return BoundRequest{std::move(request), std::move(input)};
}

std::string full_path(const Operation& operation, const Route& route) {
  return fmt::format("{}{}", operation.scope == Scope::kServer ? "" : "/graphs/{graph_id}",
                     route.path);
}

FieldPlace place_of(const Route& route, const Field& field) {
  const auto in_path = [&](std::string_view name) {
    return route.path.contains(fmt::format("{{{}}}", name));
  };
  if (in_path(field.name) || std::ranges::any_of(field.aliases, in_path)) return FieldPlace::kPath;
  if (route.body == Body::kJson) return FieldPlace::kBody;
  return field.header.empty() ? FieldPlace::kQuery : FieldPlace::kHeader;
}

OutgoingRequest unbind_request(const Operation& operation, const Route& route,
                               std::string_view graph_id, const Json& fields, const Json& amended) {
  OutgoingRequest outgoing{.target = filled_path(operation, route, graph_id, fields)};
  std::string body = "{";
  char separator = '?';
  for (const Field& field : operation.fields) {
    const Json* value = amended.find(field.name);
    if (value == nullptr) value = fields.find(field.name);
    if (value == nullptr) continue;
    const FieldPlace place = place_of(route, field);
    if (place == FieldPlace::kBody) {
      body += fmt::format("{}\"{}\":", body.size() > 1 ? "," : "", field.name);
      value->write(body);
    }
    if (place == FieldPlace::kBody || place == FieldPlace::kPath) continue;
    for (std::string& text : value_as_texts(field, *value)) {
      // What a header would trim or could not hold goes in the query string, which takes it too.
      const auto is_visible = [](char each) { return each > ' ' && each <= '~'; };
      if (place == FieldPlace::kHeader && std::ranges::all_of(text, is_visible)) {
        outgoing.headers.emplace_back(field.header, std::move(text));
      } else {
        outgoing.target += fmt::format("{}{}={}", std::exchange(separator, '&'),
                                       parameter_name(field), percent_encode(text));
      }
    }
  }
  if (route.body == Body::kJson) outgoing.body = std::move(body) + '}';
  return outgoing;
}

}  // namespace omnigraph
