#pragma once

#include <string>
#include <vector>

#include "base/ids.h"
#include "segment/row.h"
#include "value/value.h"

namespace omnigraph {

inline constexpr ColumnId kStreamColumn = kProbedNotesColumn;  // Row::stream
inline constexpr ColumnId kMarksColumn = kScannedNotesColumn;  // Row::marks

struct Row {
  std::string id;
  // An edge's endpoints, in their node tables. They never change for one edge ordinal.
  Ordinal source = kNoOrdinal;
  Ordinal target = kNoOrdinal;
  std::vector<Value> values;  // in the order of the type's properties
  std::string stream;         // the streaming metadata, opaque here; empty if never streamed
  std::string marks;          // of the writes that depended on the row, opaque here; often empty

  bool operator==(const Row&) const = default;
};

}  // namespace omnigraph
