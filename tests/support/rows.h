#pragma once

#include <cstddef>

#include "query/call/result.h"
#include "segment/segment_writer.h"
#include "table/row.h"

// Rows one at a time, where the product works by column.
namespace omnigraph::testing {

inline void append_row(RowBatch& batch, Ordinal ordinal, RowState state, const Row& row) {
  const bool is_live = state != RowState::kDeleted;
  batch.states.resize(batch.ordinals.size(), RowState::kAdded);
  batch.states.push_back(state);
  batch.ordinals.push_back(ordinal);
  if (row.source != kNoOrdinal) {
    batch.sources.push_back(row.source);
    batch.targets.push_back(row.target);
  }
  is_live ? batch.ids.append_copy(row.id) : batch.ids.append_null();
  is_live && !row.stream.empty() ? batch.notes(kStreamColumn).append_copy(row.stream)
                                 : batch.notes(kStreamColumn).append_null();
  is_live && !row.marks.empty() ? batch.notes(kMarksColumn).append_copy(row.marks)
                                : batch.notes(kMarksColumn).append_null();
  for (size_t i = 0; i < batch.properties.size(); ++i) {
    is_live ? batch.properties[i].append(row.values[i]) : batch.properties[i].append_null();
  }
}

inline Value cell_of(const QueryResult& rows, size_t row, size_t column) {
  return rows.columns[column].cells->value(row, rows.columns[column].type);
}

}  // namespace omnigraph::testing
