#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "branch/graph.h"
#include "history/feed/changes.h"

namespace omnigraph {

struct RowHistoryOptions {
  uint64_t limit = std::numeric_limits<uint64_t>::max();
  // How many commits that did not change the row may be read one by one.
  uint64_t most_other_commits = std::numeric_limits<uint64_t>::max();
  std::optional<std::string> page_token;  // goes on from there, whatever the state
  // Asked about the branch of each commit. The history is truncated where it is forbidden.
  VisibilityOn visibility_on;
  Interrupt interrupt;
};

struct RowHistory {
  struct Entry {
    Commit commit;
    // A streamed write that changed no value has equal images, or is a deletion without any.
    RowChange change;
    std::optional<std::string> contributor;  // if the commit streamed the row
  };

  std::vector<Entry> entries;
  bool truncated = false;  // by a limit, or because cleanup has dropped older commits
  std::optional<std::string> next_page_token;  // if by a limit
};

// The commits behind `state` that changed a row, newest first, through renames. A merge that
// brought a change in is followed by the commits that made it.
Result<RowHistory> row_history(Graph& graph, const BranchState& state, TypeId type,
                               const std::string& id, const RowHistoryOptions& options);

}  // namespace omnigraph
