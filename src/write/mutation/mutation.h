#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "branch/write.h"
#include "query/call/invocation.h"
#include "query/prepared_query.h"
#include "value/value_json.h"
#include "write/mutation/mutation_result.h"

namespace omnigraph {

// A mutation checked against one schema, with its parameters and limits. Each attempt fills in the
// invocation's time and actor.
struct BoundMutation {
  std::shared_ptr<const PreparedQuery> query;
  Invocation invocation;
};

struct Mutation {
  // Checks the text and the parameters against what the caller sees of an attempt's schema.
  std::function<Result<BoundMutation>(const SchemaPtr& schema)> bind;
  // What `bind` gave for the known head, if it succeeded: spares the committer's thread the work.
  std::optional<BoundMutation> bound;
  Encoding encoding = Encoding::kDefault;  // of the rows of `returning`
  std::optional<uint64_t> most_bytes;      // of the draft's changes once it has run
  // For a step of a transaction: the steady time from which its timeout counts.
  std::optional<Microseconds> started;
};

// For one Graph::write or Graph::submit. It gives a MutationResult.
Prepare prepare_mutation(Mutation mutation);

}  // namespace omnigraph
