#pragma once

#include "base/error.h"
#include "base/json.h"
#include "graph/graph.h"

namespace omnigraph {

// Makes a block from BlockReader one commit, of its schema and its rows together: a merge or a
// revert may leave no order in which each would be valid alone. Every constraint is checked on the
// result. The commit takes the original's message. A block that changes nothing makes no commit,
// and one that is applied again is a replay, as under an idempotency key. Any other block is
// refused if it `is_late`: if it has come after that of a later commit.
Result<WriteOutcome> apply_block(Graph& graph, const Json& block, WriteOptions options,
                                 bool is_late = false);

}  // namespace omnigraph
