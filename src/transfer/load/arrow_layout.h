#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "arrow/columns.h"
#include "arrow/ipc.h"
#include "base/error.h"
#include "text/chunk_reader.h"
#include "transfer/input/input_columns.h"
#include "transfer/load/load_options.h"

namespace omnigraph {

// How the batches of one Arrow stream or file are to be read.
struct ArrowLayout {
  const EntityType* type = nullptr;
  ArrowField schema;
  std::vector<InputColumn> columns;  // one for each of the schema's
  bool is_file = false;              // so an index follows the stream
};

bool starts_like_arrow(std::string_view start);

// Leaves `reader` at the first batch.
Result<ArrowLayout> read_arrow_layout(ChunkReader& reader, const ColumnNames& names,
                                      const LoadOptions& options);

// Gives each batch as a chunk, whose lines are its rows. The arguments must outlive it.
class ArrowChunks {
 public:
  ArrowChunks(ChunkReader& reader, const ArrowLayout& layout) : reader_(reader), layout_(layout) {}

  // Failures name only the cause.
  Result<TextChunk> next();

 private:
  Status read_to_end();

  ChunkReader& reader_;
  const ArrowLayout& layout_;
  ArrowExtent read_;
  bool has_ended_ = false;
};

}  // namespace omnigraph
