// What anyone may ask, without a token. None of it names a graph or shows its data.

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "api/errors.h"
#include "api/version.h"
#include "server/http/contract.h"
#include "server/memory.h"
#include "server/openapi.h"
#include "server/protected_resource.h"
#include "server/routes.h"
#include "server/static_files.h"

namespace omnigraph {
namespace {

Reply health_reply(const HttpCall&) {
  return {.body = Json::object({{"status", "ok"},
                                {"version", release_version()},
                                {"internal_schema_version", stored_format_version()}})
                      .text()};
}

// A server listens only once its graphs are open, so none is ever loading.
Reply readiness_reply(const HttpCall& call) {
  const Deployment& deployment = *call.deployment;
  const bool is_ready = !call.service.is_draining;
  const Error stopping(Reason::kCancelled, "the server is stopping");
  const auto grace = std::chrono::ceil<std::chrono::seconds>(call.service.options.drain_timeout);
  Json body = is_ready ? Json::object() : error_body(stopping);
  body.set("status", is_ready ? "ready" : "draining").set("ready", is_ready);
  body.set("graphs", deployment.graphs.size()).set("revision", deployment.revision);
  // The same, as Omnigraph's clients spell it.
  body.set("state_revision", deployment.revision);
  body.set("served_graph_count", deployment.graphs.size());
  body.set("ready_graph_count", deployment.graphs.size());
  body.set("loading_graph_count", 0).set("blocked_graph_count", deployment.graphs_left_out);
  body.set("shutdown_grace_seconds", grace.count());
  return {.status = is_ready ? 200 : http_status(stopping.reason()), .body = body.text()};
}

void write_storage_metrics(std::string& out, const Deployment& deployment) {
  const auto write = [&](std::string_view name, std::string_view help,
                         std::atomic<uint64_t> StoreStats::* count) {
    uint64_t total = 0;
    for (const auto& [id, graph] : deployment.graphs) {
      total += graph.database->graph().objects().stats().*count;
    }
    write_metric(out, fmt::format("omnigraph_storage_{}_total", name), "counter", help, total);
  };
  write("gets", "Reads from the graphs' stores.", &StoreStats::gets);
  write("puts", "Writes to the graphs' stores.", &StoreStats::puts);
  write("read_bytes", "Bytes read from the graphs' stores.", &StoreStats::bytes_read);
  write("written_bytes", "Bytes written to the graphs' stores.", &StoreStats::bytes_written);
}

Reply metrics_reply(const HttpCall& call) {
  Service& service = call.service;
  Reply reply{.media_type = "text/plain; version=0.0.4; charset=utf-8"};
  const auto gauge = [&](std::string_view name, std::string_view help, uint64_t value) {
    write_metric(reply.body, name, "gauge", help, value);
  };
  service.metrics.write(reply.body);
  gauge("omnigraph_requests_in_flight", "Requests being served.", service.admission.requests());
  size_t waiting = 0;
  for (const auto& [id, served] : call.deployment->graphs) {
    waiting += served.database->waiting_mutations();
  }
  gauge("omnigraph_waiting_mutations", "Mutations that wait for a row to write.", waiting);
  gauge("omnigraph_connections", "Open connections.", service.http.open_connections());
  gauge("omnigraph_buffered_bytes", "Large JSON bodies and unsent replies.",
        service.admission.buffered_bytes());
  gauge("omnigraph_graphs", "Graphs being served.", call.deployment->graphs.size());
  gauge("omnigraph_cluster_revision", "The revision being served.", call.deployment->revision);
  gauge("process_resident_memory_bytes", "Resident memory.", memory_use().resident_bytes);
  write_metric(reply.body, "omnigraph_log_lines_dropped_total", "counter",
               "Log lines that standard error did not take.", service.log.dropped_lines());
  service.maintenance.write(reply.body);
  service.fleet.write_metrics(reply.body);
  write_storage_metrics(reply.body, *call.deployment);
  return reply;
}

Reply openapi_reply(const HttpCall& call) {
  // Whether there are tokens never changes while a server runs.
  static const std::string document = openapi_document(!call.deployment->tokens.empty()).text();
  return {.body = document};
}

struct PublicRoute {
  std::string_view path;
  Reply (*answer)(const HttpCall& call);
};

constexpr PublicRoute kPublicRoutes[] = {{"/healthz", health_reply},
                                         {"/readyz", readiness_reply},
                                         {"/metrics", metrics_reply},
                                         {"/openapi.json", openapi_reply}};

constexpr std::pair<std::string_view, std::string_view> kStaticMediaTypes[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"}};

Reply static_file_reply(const StaticFile& file) {
  Reply reply{
      .media_type = "application/octet-stream",
      .headers = {{"Content-Security-Policy",
                   "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                   "connect-src 'self'; base-uri 'none'; form-action 'none'; "
                   "frame-ancestors 'none'; require-trusted-types-for 'script'"},
                  {"X-Content-Type-Options", "nosniff"},
                  {"Cache-Control", "no-cache"}},
      .body = std::string(file.bytes)};
  for (const auto& [suffix, media_type] : kStaticMediaTypes) {
    if (file.path.ends_with(suffix)) reply.media_type = media_type;
  }
  return reply;
}

Status serve_resource_metadata(HttpCall& call, const IdentityTrust& trust) {
  const RequestHead& request = call.head();
  call.label = "resource_metadata";
  if (request.method != "GET" && request.method != "HEAD")
    return wrong_method(request, "GET, HEAD");
  const Json metadata =
      OG_TRY(resource_metadata(trust, request.path().substr(kResourceMetadataPath.size())));
  call.reply({.body = metadata.text()});
  return {};
}

}  // namespace

Result<bool> serve_public_route(HttpCall& call) {
  const RequestHead& request = call.head();
  if (const auto& issuers = call.deployment->tokens.issuers;
      issuers && request.path().starts_with(kResourceMetadataPath)) {
    OG_TRY(serve_resource_metadata(call, issuers->trust()));
    return true;
  }
  const std::string_view path = request.path() == "/" ? "/index.html" : request.path();
  const auto* route = std::ranges::find(kPublicRoutes, path, &PublicRoute::path);
  const std::span<const StaticFile> files = static_files();
  const auto file = std::ranges::find(files, path, &StaticFile::path);
  const bool is_route = route != std::end(kPublicRoutes);
  if (!is_route && file == files.end()) return false;

  call.label = is_route ? route->path.substr(1) : "static";
  if (request.method != "GET" && request.method != "HEAD")
    return wrong_method(request, "GET, HEAD");
  OG_TRY(check_contract(request));
  call.reply(is_route ? route->answer(call) : static_file_reply(*file));
  return true;
}

}  // namespace omnigraph
