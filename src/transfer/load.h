#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/io.h"
#include "branch/graph.h"
#include "transfer/load/load_options.h"
#include "transfer/load/load_result.h"

namespace omnigraph {

struct LoadOutcome : LoadResult {
  std::optional<Commit> commit;  // none if the input holds no rows
  bool replayed = false;
  std::vector<std::string> notices;  // for people: what was skipped, inferred or changed
};

// Loads JSON, CSV or Arrow of any size, packed or not, as one commit on `write.branch`. Unless
// rejects are asked for, a bad row fails with `diagnostic {code, file, line, column, property}`,
// several add `faults`, and nothing is loaded. The input and the options are added to the digest of
// an idempotency key, which the caller may leave zero. `write.timeout` bounds only the retries at
// the commit point.
Result<LoadOutcome> load(Graph& graph, ByteSource& input, const LoadOptions& options,
                         WriteOptions write);

}  // namespace omnigraph
