#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/context.h"
#include "base/thread_pool.h"
#include "branch/graph.h"
#include "deploy/ledger.h"
#include "deploy/policy.h"
#include "server/options.h"
#include "server/server_log.h"
#include "server/tokens.h"

namespace omnigraph {

// Each graph has its own share of the threads, so one whose store stalls holds up no other, and
// reads never queue behind writes. Streams and waiting feeds hold a thread for as long as they
// like, so nothing queues behind them.
struct GraphWorkers {
  explicit GraphWorkers(ThreadPool& threads)
      : reads(threads, 256, 4096), writes(threads, 256, 4096), streams(threads, 2048, 0) {}

  TaskQueue reads;
  TaskQueue writes;
  TaskQueue streams;
};

struct ServedGraph {
  std::string id;
  std::string location;
  std::shared_ptr<Database> database;
  std::shared_ptr<const Policy> policy;  // may be null
  std::shared_ptr<GraphWorkers> workers;
  std::vector<std::string> blob_bases;  // of the external URIs that may be written

  // False if its policy does not mention the actor, who then need not learn its name.
  bool admits(const ActorPtr& actor) const { return !policy || (actor && policy->knows(*actor)); }
};

// What a server offers at one moment. Immutable once shared.
struct Deployment {
  uint64_t revision = 0;  // of the cluster, if there is one
  BearerTokens tokens;    // empty on an open server
  std::shared_ptr<const Policy> server_policy;
  std::map<std::string, ServedGraph, std::less<>> graphs;
  // Those of a newer revision that is not being served yet, by graph id. They must allow a request
  // too, so that a right which that revision takes away does not wait for its repair.
  std::map<std::string, std::shared_ptr<const Policy>, std::less<>> newer_policies;
  size_t graphs_left_out = 0;  // of the cluster, which could not be served

  // An empty id, or kOnlyGraph, stands for the only one.
  Result<const ServedGraph*> find(std::string_view id) const;
  // On the graph `id`, or with an empty one on the server as a whole.
  Result<Visibility> allow(std::string_view id, const Actor& actor, const Access& access) const;
  // The same for a request that began under `earlier`. It has been checked against what it could
  // see then, so it is refused if it would now be limited in another way.
  Result<Visibility> allow_still(const Deployment& earlier, std::string_view id, const Actor& actor,
                                 const Access& access) const;
  // Differs between two servers if one would filter a request on the graph as the other would not.
  uint64_t narrowing_fingerprint(std::string_view id) const;
};

// Builds deployments from the options, and replaces the current one only by one that works. Only
// current() and the replace functions may be called from several threads.
class Deployer {
 public:
  Deployer(const ServerOptions& options, DatabaseOptions database_options, ServerLog& log);

  Status start();
  // Takes up a revision of the cluster that is new, or that could not be served in full before.
  // Fails if storage kept it from learning the latest revision's policies.
  Status poll();
  // Reads stored queries, and a cluster's revision, again.
  void reload();
  // Whether a poll costs a request to a bucket, and has no deployment to try again.
  bool may_rest() const { return ledger_ && ledger_->is_in_a_bucket() && !retry_at_; }
  // The static ones.
  void replace_tokens(BearerTokens tokens);
  void replace_trust(IdentityTrust trust);
  // Of a server that has a store rather than a cluster.
  void replace_policy(const std::shared_ptr<const Policy>& policy);
  std::shared_ptr<const Deployment> current() const;

 private:
  std::shared_ptr<const Issuers> issuers_of(IdentityTrust trust, const Issuers* before);
  Status learn_of_revisions();
  void warn_of_names_in_policies();
  void amend(const std::function<void(Deployment&)>& change);
  void publish(std::shared_ptr<Deployment> next);
  Status deploy(BearerTokens tokens);
  Status add_store(Deployment& next);
  Status add_cluster(Deployment& next);
  void enforce_newer_policies(const ClusterDefinition& cluster);
  Result<std::shared_ptr<const Policy>> graph_policy(const ClusterDefinition& cluster,
                                                     const std::string& id) const;
  Result<ServedGraph> cluster_graph(const ClusterDefinition& cluster, const std::string& id);
  Result<ServedGraph> open_graph(const std::string& id, const std::string& location,
                                 DatabaseOptions options);

  const ServerOptions& options_;
  const DatabaseOptions database_options_;  // all graphs share its memory
  ServerLog& log_;
  std::optional<ClusterLedger> ledger_;
  uint64_t newest_seen_ = 0;
  std::optional<Microseconds> retry_at_;
  // By the graph's own id and its location. A graph must not be closed by its own committer, which
  // lets go of requests.
  std::map<std::string, std::shared_ptr<Graph>> open_graphs_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Deployment> current_;
};

}  // namespace omnigraph
