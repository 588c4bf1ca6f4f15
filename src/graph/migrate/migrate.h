#pragma once

#include "base/error.h"
#include "graph/graph.h"
#include "lang/migration.h"

namespace omnigraph {

// Makes `desired`, freshly parsed, the branch's schema, in one commit that rewrites no row. The
// plan is made, and the stored rows are checked, against the very state that the commit follows.
// With no steps there is no commit. The result is {steps, manifest_version}.
Result<WriteOutcome> apply_schema(Graph& graph, const Schema& desired, const WriteOptions& options);

// Whether the stored rows allow a supported plan: kConstraintViolation, naming one that does not.
Status check_rows_allow(const MigrationPlan& plan, const Snapshot& snapshot);

}  // namespace omnigraph
