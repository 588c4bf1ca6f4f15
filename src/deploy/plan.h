#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "write/migrate/migrate.h"

namespace omnigraph {

// Who plans or applies a cluster's configuration.
struct Deployer {
  std::shared_ptr<Environment> environment;
  std::optional<std::string> actor;
};

struct ResourceChange {
  enum class Kind : uint8_t { kCreate, kUpdate, kDelete };

  Kind kind = Kind::kCreate;
  std::optional<MigrationPlan> migration;  // of a schema whose graph needs one
  Status is_possible;
};

struct ClusterChanges {
  std::string storage;
  uint64_t revision = 0;                            // the latest, which an apply may have published
  std::map<std::string, ResourceChange> resources;  // by address
  std::vector<std::string> notices;
};

// Compares the configuration in `directory` with the applied revision, and each declared schema
// with its graph's.
Result<ClusterChanges> plan_cluster(const Deployer& deployer, const std::string& directory,
                                    DataLoss data_loss);

// Creates and migrates the graphs, then publishes a revision if anything differs. A plan that
// cannot be carried out changes nothing; after any other failure, applying again goes on from
// there. A graph that is no longer declared keeps its data.
Result<ClusterChanges> apply_cluster(const Deployer& deployer, const std::string& directory,
                                     DataLoss data_loss);

}  // namespace omnigraph
