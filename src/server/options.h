#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "server/http/http_server.h"
#include "server/server_log.h"

namespace omnigraph {

struct ServerOptions {
  // Either a store, with the three settings after it, or a cluster.
  std::string store;
  std::string graph_id = "default";
  std::string queries;
  std::string policy_file;
  std::string cluster;
  bool requires_all_graphs = false;
  bool allows_reads_without_policy = false;

  bool is_open = false;    // no tokens, and everything is allowed
  std::string trust_file;  // names the issuers whose tokens count
  std::vector<std::string> allowed_hosts;
  std::vector<std::string> allowed_origins;  // of web pages that may call /mcp with a token

  // For other servers on the same bucket. See docs/fleet.md.
  std::string peer_bind;         // by default any free port of the host that `http` listens on
  std::string peer_address;      // by default the server works it out
  Microseconds peer_timeout{0};  // 0 for the default
  bool has_no_peers = false;

  HttpServerOptions http;
  size_t max_requests = 4096;
  size_t max_writes_per_actor = 0;  // no limit
  size_t max_buffered_bytes = 512 * kMiB;
  size_t max_memory_bytes = 0;
  size_t query_memory_bytes = kDefaultQueryMemoryBytes;
  Microseconds query_timeout = std::chrono::seconds(30);
  Microseconds drain_timeout = std::chrono::seconds(25);
  LogLevel log_level = LogLevel::kInfo;
};

// Nothing if the arguments asked for the help or the version, which has been printed.
Result<std::optional<ServerOptions>> parse_server_options(int count, const char* const* arguments);

}  // namespace omnigraph
