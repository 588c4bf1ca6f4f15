#include "cli/mcp.h"

#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "base/strings.h"
#include "branch/graph.h"
#include "db/stored_queries.h"

namespace omnigraph {
namespace {

constexpr Microseconds kToolTimeout = std::chrono::seconds(30);
constexpr size_t kMaxGraphConnections = 64;

// One connection for each graph in use, so that its sockets are kept alive.
class ServerGraphs {
 public:
  ServerGraphs(ServerAddress address, std::shared_ptr<Environment> environment)
      : address_(std::move(address)), environment_(std::move(environment)) {}

  std::shared_ptr<RemoteConnection> connect(std::string_view graph_id) {
    const std::lock_guard lock(mutex_);
    if (connections_.size() >= kMaxGraphConnections) connections_.clear();
    std::shared_ptr<RemoteConnection>& connection = connections_[std::string(graph_id)];
    if (!connection) {
      ServerAddress address = address_;
      if (!graph_id.empty()) address.graph_id = graph_id;
      connection = std::make_shared<RemoteConnection>(std::move(address), environment_);
    }
    return connection;
  }

 private:
  ServerAddress address_;
  std::shared_ptr<Environment> environment_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<RemoteConnection>> connections_;
};

}  // namespace

Result<McpAccess> direct_mcp_access(Context context, const Request& request) {
  if (request.has("queries")) {
    const BranchStatePtr head = OG_TRY(context.graph().known_head("main"));
    OG_TRY(context.database->stored_queries()->check(head->snapshot.shared_schema()));
  }
  context.owns_process = false;
  context.interrupt = {.clock = context.environment.get(), .timeout = kToolTimeout};
  const auto connection = std::make_shared<DirectConnection>(context);
  const auto connect = [connection](std::string_view) {
    return std::shared_ptr<Connection>(connection);
  };
  return McpAccess{.connect = connect,
                   .read_only = request.flag("read_only"),
                   .environment = context.environment};
}

Result<McpAccess> remote_mcp_access(const ServerAddress& address,
                                    const std::shared_ptr<Environment>& environment,
                                    const Request& request) {
  const auto graphs = std::make_shared<ServerGraphs>(address, environment);
  McpAccess access{.connect = [graphs](std::string_view id) { return graphs->connect(id); },
                   .read_only = request.flag("read_only"),
                   .environment = environment};
  if (address.graph_id.empty()) {
    access.graph_ids = [graphs] {
      return graphs->connect("")->graph_ids().value_or(std::vector<std::string>());
    };
  }
  return access;
}

}  // namespace omnigraph
