#include "server/openapi.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "api/errors.h"
#include "api/http_binding.h"
#include "api/shape.h"
#include "api/version.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

Json media_content(std::string_view media_type, Json schema) {
  return Json::object({{std::string(media_type), Json::object({{"schema", std::move(schema)}})}});
}

Json described_response(std::string_view description, std::string_view media_type, Json schema) {
  return Json::object(
      {{"description", description}, {"content", media_content(media_type, std::move(schema))}});
}

Json described_parameter(std::string_view name, std::string_view place, bool required,
                         Json schema) {
  return Json::object({{"name", name},
                       {"in", place},
                       {"required", required},
                       {"description", schema["description"]},
                       {"schema", schema}});
}

Json route_field_schema(const Route& route, const Field& field) {
  Json schema = field_schema(field);
  for (const auto& [name, value] : route.fallbacks) {
    if (name == field.name) schema.set("default", value);
  }
  return schema;
}

bool is_required_on(const Route& route, const Field& field) {
  return field.required && route_field_schema(route, field)["default"].is_null();
}

Json field_parameter(const Route& route, const Field& field, FieldPlace place) {
  Json schema = route_field_schema(route, field);
  if (place == FieldPlace::kPath) {
    const bool by_name = route.path.contains(fmt::format("{{{}}}", field.name));
    return described_parameter(by_name ? field.name : field.aliases.front(), "path", true, schema);
  }
  if (place == FieldPlace::kHeader)
    return described_parameter(field.header, "header", false, schema);
  if (field.type == FieldType::kVersions) {
    schema = shape_schema("[string]")
                 .set("description", fmt::format("{} Each is TABLE=VERSION.", field.help));
    return described_parameter(field.aliases.front(), "query", false, schema);
  }
  return described_parameter(field.name, "query", is_required_on(route, field), schema);
}

Json route_parameters(const Operation& operation, const Route& route) {
  const auto text = [](std::string_view help) { return field_schema({.help = help}); };
  Json parameters = Json::array();
  if (operation.scope != Scope::kServer) {
    parameters.push(described_parameter("graph_id", "path", true, text("The graph.")));
  }
  parameters.push(described_parameter(
      kHttpApiHeader, "header", false,
      field_schema({.help = "The version of the contract, which the reply repeats.",
                    .choices = {kHttpApiVersions.begin(), kHttpApiVersions.end()}})));
  parameters.push(described_parameter(kIfActorHeader, "header", false,
                                      text("Do nothing unless the token is this actor's.")));
  if (route.conditional) {
    parameters.push(described_parameter(kIfCommitHeader, "header", true,
                                        text("Write only if this commit is the branch's head.")));
  }
  for (const Field& field : operation.fields) {
    const FieldPlace place = place_of(route, field);
    if (place != FieldPlace::kBody) {
      parameters.push(field_parameter(route, field, place));
    } else if (!field.header.empty()) {
      parameters.push(field_parameter(route, field, FieldPlace::kHeader));
    }
  }
  return parameters;
}

Json json_request_body(const Operation& operation, const Route& route) {
  Json properties = Json::object();
  Json required = Json::array();
  if (operation.input) {
    properties.set(operation.input->name,
                   field_schema({.type = FieldType::kText, .help = operation.input->help}));
    required.push(operation.input->name);
  }
  for (const Field& field : operation.fields) {
    if (place_of(route, field) != FieldPlace::kBody) continue;
    properties.set(field.name, route_field_schema(route, field));
    if (is_required_on(route, field)) required.push(field.name);
    for (const std::string_view alias : field.aliases) {
      properties.set(alias,
                     field_schema(field)
                         .set("deprecated", true)
                         .set("description", fmt::format("Another name for {}.", field.name)));
    }
  }
  const Json schema = Json::object({{"type", "object"},
                                    {"properties", properties},
                                    {"required", required},
                                    {"additionalProperties", false}});
  return Json::object({{"required", required != Json::array()},
                       {"content", media_content("application/json", schema)}});
}

void add_failure_responses(Json& responses, const std::vector<Reason>& reasons) {
  std::map<int, std::vector<std::string_view>> by_status;
  for (const Reason reason : reasons) by_status[http_status(reason)].push_back(reason_name(reason));
  for (const auto& [status, names] : by_status) {
    Json response = described_response(fmt::format("The reason is {}.", fmt::join(names, " or ")),
                                       "application/json", shape_schema("Error"));
    if (status == 429) {
      const Json seconds = Json::object({{"schema", shape_schema("integer")}});
      response.set("headers", Json::object({{"Retry-After", seconds}}));
    }
    responses.set(std::to_string(status), std::move(response));
  }
}

// What a route that sends raw bytes says, as any server of files does.
Json content_responses(std::string_view media_type) {
  const Json bytes = shape_schema("string").set("format", "binary");
  const auto bare = [](std::string_view text) { return Json::object({{"description", text}}); };
  return Json::object(
      {{"200", described_response("The whole content.", media_type, bytes)},
       {"206", described_response("The range in Content-Range.", media_type, bytes)},
       {"302", bare("The content is external, at Location.")},
       {"304", bare("If-None-Match names the present ETag.")},
       {"416", described_response("The range starts past the end.", "application/json",
                                  shape_schema("Error"))}});
}

Json route_responses(const Operation& operation, const Route& route) {
  const bool streams = !operation.output_media_type.empty();
  Json responses = Json::object(
      {{"200", described_response(streams ? "A stream. The schema is that of one line." : "Done.",
                                  streams ? operation.output_media_type : "application/json",
                                  shape_schema(operation.result))}});
  if (operation.output_media_type == "application/octet-stream") {
    responses = content_responses(operation.output_media_type);
  }
  if (route.has_no_content) {
    responses = Json::object({{"204", Json::object({{"description", "Done."}})}});
  }
  std::vector<Reason> reasons = possible_reasons(operation);
  reasons.push_back(Reason::kCancelled);
  if (std::ranges::count(reasons, Reason::kPreconditionFailed) == 0) {
    reasons.push_back(Reason::kPreconditionFailed);  // of Omnigraph-If-Actor
  }
  add_failure_responses(responses, reasons);
  return responses;
}

Json described_route(const Operation& operation, const Route& route, bool has_tokens) {
  Json described = Json::object({{"operationId", route.id},
                                 {"summary", operation.summary},
                                 {"parameters", route_parameters(operation, route)},
                                 {"responses", route_responses(operation, route)}});
  if (!operation.details.empty()) described.set("description", operation.details);
  if (!route.successor.empty()) described.set("deprecated", true);
  if (has_tokens)
    described.set("security", Json::array({Json::object({{"bearer", Json::array()}})}));
  if (route.body == Body::kJson) described.set("requestBody", json_request_body(operation, route));
  if (route.body == Body::kRaw) {
    // The bytes are read the same way whatever type they are said to have.
    Json content = media_content(operation.input->media_type, shape_schema("string"));
    content.set("application/octet-stream", content[operation.input->media_type]);
    described.set("requestBody", Json::object({{"required", true},
                                               {"description", operation.input->help},
                                               {"content", content}}));
  }
  return described;
}

Json public_paths() {
  const auto get = [](std::string_view id, std::string_view summary, std::string_view shape,
                      std::vector<Reason> reasons = {}) {
    const std::string_view media_type = shape == "string" ? "text/plain" : "application/json";
    Json responses =
        Json::object({{"200", described_response("Done.", media_type, shape_schema(shape))}});
    reasons.insert(reasons.end(),
                   {Reason::kInvalidInput, Reason::kResourceLimit, Reason::kOverloaded});
    add_failure_responses(responses, reasons);
    return Json::object(
        {{"get",
          Json::object({{"operationId", id}, {"summary", summary}, {"responses", responses}})}});
  };
  return Json::object(
      {{"/healthz", get("health", "Whether the process is alive",
                        "{status: string, version: string, internal_schema_version: integer}")},
       {"/readyz",
        get("readiness", "Whether the server takes requests",
            "{status: string, ready: boolean, graphs: integer, revision: integer,"
            " state_revision: integer, served_graph_count: integer, ready_graph_count: integer,"
            " loading_graph_count: integer, blocked_graph_count: integer,"
            " shutdown_grace_seconds: integer}",
            {Reason::kCancelled})},
       {"/metrics", get("metrics", "Metrics in Prometheus's text format", "string")},
       {"/openapi.json", get("openapi", "This document", "object")}});
}

}  // namespace

Json openapi_document(bool has_tokens) {
  Json paths = public_paths();
  for (const Operation& operation : operations()) {
    for (const Route& route : operation.routes) {
      const std::string path = full_path(operation, route);
      Json methods = paths[path];
      methods.set(ascii_lower(route.method), described_route(operation, route, has_tokens));
      paths.set(path, std::move(methods));
    }
  }
  Json components = Json::object({{"schemas", named_shapes()}});
  if (has_tokens) {
    const Json bearer = Json::object({{"type", "http"}, {"scheme", "bearer"}});
    components.set("securitySchemes", Json::object({{"bearer", bearer}}));
  }
  return Json::object(
      {{"openapi", "3.1.0"},
       {"info", Json::object({{"title", "Omnigraph"}, {"version", release_version()}})},
       {"paths", std::move(paths)},
       {"components", std::move(components)}});
}

}  // namespace omnigraph
