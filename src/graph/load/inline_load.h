#pragma once

#include "base/error.h"
#include "graph/load/load_options.h"
#include "graph/load/staged_input.h"
#include "graph/write.h"

namespace omnigraph {

// Writes the rows one by one, so that the commit itself stores them. `input` has the draft's
// schema.
Status load_inline(Draft& draft, const StagedInput& input, LoadMode mode);

}  // namespace omnigraph
