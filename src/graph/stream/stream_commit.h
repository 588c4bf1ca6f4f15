#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "graph/graph.h"
#include "graph/stream/stream_line.h"

namespace omnigraph {

struct StreamProgress {
  uint64_t answered_lines = 0;
  std::optional<Error> last_unknown;  // the cause of the last `ack_unknown`
  std::optional<BranchId> branch;     // for which lines have been answered
};

// What a producer is told of a refusal that rests on stored rows.
using StreamErrorFilter = std::function<Error(const Error&)>;

// Makes one commit of the lines that pass, and returns the acknowledgements of all, whose ordinals
// go on from `progress`. On failure nothing was written.
Result<std::string> commit_stream_chunks(Graph& graph, const WriteOptions& options,
                                         std::span<StreamChunk> chunks, StreamProgress& progress,
                                         const StreamErrorFilter& shown = {});

}  // namespace omnigraph
