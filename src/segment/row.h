#pragma once

#include <cstdint>
#include <limits>

#include "base/ids.h"

namespace omnigraph {

// A row's number in its table. It stays through updates and folds, and is not given out again after
// a deletion. It means nothing on another branch: compare rows by id.
using Ordinal = uint32_t;
inline constexpr Ordinal kNoOrdinal = std::numeric_limits<Ordinal>::max();

// Hidden columns, beside those in lang/schema/schema.h.
inline constexpr ColumnId kStateColumn{4};   // a RowState, in segments
inline constexpr ColumnId kOriginColumn{5};  // names the segment that first held this version

// Two more hidden columns hold *notes*: bytes that the modules above keep with a row, and that a
// segment only stores. They differ in how they are expected to be read (page_layout.h).
inline constexpr ColumnId kProbedNotesColumn{3};
inline constexpr ColumnId kScannedNotesColumn{6};

constexpr bool holds_notes(ColumnId column) {
  return column == kProbedNotesColumn || column == kScannedNotesColumn;
}

// What a layer of a table (a segment or the tail) says about an ordinal. Stored.
enum class RowState : uint8_t {
  kAdded = 0,     // no older layer has it
  kReplaced = 1,  // an older layer has an earlier version
  kDeleted = 2,   // an older layer has it, and it is gone; an edge keeps its endpoints here
};

// Whether the pages that a read needs are likely to be wanted again.
enum class Reuse : uint8_t { kLikely, kUnlikely };

}  // namespace omnigraph
