#pragma once

#include <span>

#include "base/error.h"
#include "branch/write.h"
#include "transfer/load/staged_input.h"
#include "write/draft_writer.h"

// What the inline and the bulk path decide alike.
namespace omnigraph {

// kConstraintViolation if an edge in `with_edges` touches one of `nodes`, which
// are ascending and live in `with_nodes`, and which an overwrite removes.
Status check_no_edge_needs(const Table& with_edges, const Table& with_nodes,
                           std::span<const Ordinal> nodes);

// After a lost race, an overwrite goes on only if the schema and its tables are as they were in
// `before`, or if the write asks to be evaluated again. Otherwise it is kReadSetConflict.
Status check_overwrite_may_go_on(const StagedInput& input, const BranchState& before,
                                 const Draft& draft);

// The table that has the violation's id: for @card, that of the edge's source.
TypeId type_of_violating_row(const Violation& violation, const Schema& schema);

}  // namespace omnigraph
