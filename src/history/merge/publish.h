#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "branch/graph.h"

namespace omnigraph {

struct PublishOptions {
  // Asked before a change to the schema. Empty allows it.
  std::function<Status()> allow_schema_change;
  WriteRights rights;  // the publisher's
  std::optional<std::string> publisher;
  Interrupt interrupt;
};

// Fast-forwards a proposal's target to it, in one commit that has the proposal's actor and message,
// provided that the target has not moved. Returns that commit, however often and by however many
// processes it is asked. Any commit that is no proposal is returned as it is.
Result<Commit> publish_commit(Graph& graph, const Commit& commit, const PublishOptions& options);

}  // namespace omnigraph
