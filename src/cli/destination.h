#pragma once

#include <memory>
#include <optional>
#include <string>

#include "api/remote.h"
#include "cli/command_line.h"
#include "cli/config.h"

namespace omnigraph {

// Where a command goes: a store, a server, or for one that needs no graph, neither.
struct Destination {
  std::string store;
  std::optional<ServerAddress> server;
  std::shared_ptr<const StoredQueries> stored_queries;  // of a graph in a cluster

  bool is_local() const;
  // For people. Holds no secret.
  std::string text() const;
};

// From the command line's address, or else the profile, or else the configuration's defaults.
Result<Destination> choose_destination(const CommandLine& line, const OperatorConfig& config);

}  // namespace omnigraph
