#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "api/context.h"
#include "base/thread_pool.h"
#include "server/admission.h"
#include "server/deployment.h"
#include "server/fleet_service.h"
#include "server/http/http_server.h"
#include "server/maintenance_monitor.h"
#include "server/metrics.h"
#include "server/options.h"
#include "server/revision_watch.h"
#include "server/server_log.h"

namespace omnigraph {

class HttpCall;

// The parts of a running server, which all its requests share.
struct Service {
  Service(ServerOptions chosen, DatabaseOptions database_options);

  // For one request, on `graph` unless that is null. The call must outlive the context.
  Context context_for(const ServedGraph* graph, const HttpCall& call, const Request& request);
  std::string next_request_id();

  const ServerOptions options;
  const std::shared_ptr<Environment> environment;
  ServerLog log;
  MaintenanceMonitor maintenance{log, *environment};
  Deployer deployer;
  RevisionWatch revision_watch{*environment};
  FleetService fleet{options, deployer, revision_watch, log, environment};
  HttpServer http;
  Admission admission;
  RequestMetrics metrics;
  GraphWorkers workers{environment->threads()};  // for requests that name no graph
  std::atomic<bool> is_draining = false;

 private:
  const uint64_t process_tag_;
  std::atomic<uint64_t> requests_seen_ = 0;
};

}  // namespace omnigraph
