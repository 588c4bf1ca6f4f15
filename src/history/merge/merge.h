#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/interrupt.h"
#include "branch/graph.h"
#include "history/merge/conflicts.h"
#include "history/merge/merge_outcome.h"
#include "history/merge/row_merge.h"

namespace omnigraph {

struct MergeOptions {
  MergeRules rules;
  bool dry_run = false;          // answers as the real thing would, and commits nothing
  bool allow_data_loss = false;  // needed to drop a type or a property
  // Asked before a change to the schema. Empty allows it.
  std::function<Status()> allow_schema_change;
  // Asked before conflicts show rows of a merge base. If it refuses, they have no `base`. Empty
  // allows it.
  std::function<Status(const BranchState& source, const BranchState& target, Ulid base)> allow_base;
  Interrupt interrupt;
  ConflictReview review;
  // May be empty. Gets the kMergeConflict that open conflicts end in, and returns the one to fail
  // with.
  std::function<Error(const Error&, const ConflictReport&)> report_conflicts;
};

// Merges the head of `source`, as it is now, into write.branch. Unless that already holds it, this
// is one commit with two parents.
Result<MergeOutcome> merge_branch(Graph& graph, std::string_view source,
                                  const std::optional<std::string>& if_source_commit,
                                  const MergeOptions& options, const WriteOptions& write);

// Undoes, in a new commit, what a commit in the branch's history changed against its first parent.
// Later changes to the same rows conflict as in a merge whose source is the undoing.
Result<MergeOutcome> revert_commit(Graph& graph, Ulid commit, const MergeOptions& options,
                                   const WriteOptions& write);

}  // namespace omnigraph
