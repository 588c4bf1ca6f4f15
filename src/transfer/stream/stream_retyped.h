#pragma once

#include <optional>
#include <span>
#include <string>

#include "branch/graph.h"
#include "transfer/stream/stream_verdict.h"

namespace omnigraph {

// A payload is digested as typed values, so a line that is sent again after a property's type has
// changed looks like another payload. This reads each kIdempotencyConflict under the schema of the
// commit that it ran into, and makes it kAlreadyDurable if it is that commit's write.
void recognise_retyped_lines(Graph& graph, const std::optional<std::string>& actor,
                             std::span<const StreamChunk> chunks,
                             std::span<StreamVerdict> verdicts);

}  // namespace omnigraph
