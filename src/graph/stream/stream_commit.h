#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "graph/graph.h"
#include "graph/stream/stream_line.h"

namespace omnigraph {

// How many lines a stream has answered, and how.
struct StreamCounts {
  uint64_t lines = 0;
  uint64_t invalid = 0;
  uint64_t conflicts = 0;
  uint64_t unknown = 0;
};

// Makes one commit of the lines that pass, and returns the acknowledgements of all, whose ordinals
// go on from counts.lines. On failure nothing was written or counted.
Result<std::string> commit_stream_chunks(Graph& graph, const WriteOptions& options,
                                         std::span<StreamChunk> chunks, StreamCounts& counts);

}  // namespace omnigraph
