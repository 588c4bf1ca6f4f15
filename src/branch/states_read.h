#pragma once

#include <utility>
#include <vector>

#include "base/error.h"
#include "branch/graph.h"

namespace omnigraph {

// Whether `error` reports damage to a segment, an index or a Blob that is not stored at all.
bool is_about_a_missing_object(GraphContext& context, const Error& error);

// As Graph::was_dropped_under.
bool was_dropped_under(GraphContext& context, const BranchState& state, const Error& error);

// The states that one job reads. Nothing pins them, so a job that outlasts a cleanup can find their
// objects gone, which must not be taken for damage. For one thread at a time.
class StatesRead {
 public:
  explicit StatesRead(Graph& graph) : graph_(&graph) {}

  void add(BranchStatePtr state) { states_.push_back(std::move(state)); }

  // `result`, but kHistoryDropped if it failed because cleanup has dropped one of the states.
  template <typename T>
  Result<T> explain(Result<T> result) const {
    if (!result) return Failure(as_history_dropped(result.error()));
    return result;
  }

  // For a write that copies from these states: they may hold what has been purged since.
  Status check_not_rewritten() const;
  // Whether such a write has failed for that reason, and should read its states afresh.
  bool should_start_again(const Result<WriteOutcome>& outcome, int tries) const;

 private:
  Error as_history_dropped(const Error& error) const;

  Graph* graph_;
  std::vector<BranchStatePtr> states_;
};

}  // namespace omnigraph
