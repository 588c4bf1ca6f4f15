#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/io.h"
#include "base/limits.h"
#include "lang/schema/visibility.h"
#include "table/snapshot.h"
#include "value/value_json.h"

namespace omnigraph {

struct ExportOptions {
  // Table keys, or bare names, which select a node type and an edge type alike. Empty for all.
  std::vector<std::string> types;
  // kClassic writes dates as counts; kGq2 puts `id` beside `data` and leaves nulls out.
  Encoding encoding = Encoding::kDefault;
  Interrupt interrupt;
  size_t memory_bytes = 64 * kMiB;  // larger tables are sorted in a temporary file
  Visibility visibility;
};

// Writes rows as the JSONL that load() reads: nodes, then edges, by type name and then by id. An
// unknown type is refused before anything is written. Returns the number of rows.
Result<uint64_t> export_rows(const Snapshot& snapshot, const ExportOptions& options, ByteSink& out);

}  // namespace omnigraph
