#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/interrupt.h"
#include "branch/graph.h"
#include "log/retention.h"

namespace omnigraph {

// A commit is dropped only if both rules that are given allow it. Each branch keeps its head.
struct CleanupPolicy {
  std::optional<uint64_t> keep;  // so many of each branch's own latest commits
  std::optional<Microseconds> older_than;
};

struct CleanupReport {
  uint64_t commits = 0;
  uint64_t branches = 0;  // deleted ones, of which nothing is left
  uint64_t objects = 0;
  uint64_t bytes = 0;
  // Why values that no kept commit can read may still be stored; empty if there is no such reason.
  std::string postponed_rewrite;
  // Of building again the search indexes of the segments that a rewrite replaced.
  std::optional<Error> index_failure;
};

// What clean_up() would remove now. Writes nothing.
Result<CleanupReport> preview_cleanup(Graph& graph, const CleanupPolicy& policy);

// Drops old history, deleted branches and what crashed writers left, and now or within a week the
// values that no kept commit can read. Safe beside any other work, other cleanups included, and if
// it is cut short the next one finishes. Takes at least one lease. See docs/cleanup.md.
Result<CleanupReport> clean_up(Graph& graph, const CleanupPolicy& policy,
                               const Interrupt& interrupt = {});

// A cleanup that drops no history. It finishes earlier cleanups and purges.
Status sweep(Graph& graph, const Interrupt& interrupt);
// Whether the record's cleanup or rewrite may still have objects to remove.
Result<bool> has_unfinished_cleanup(Graph& graph, const RetentionRecord& record);
// Refuses a place whose retention log must not be appended to.
Status check_can_clean(ObjectStore& store);

}  // namespace omnigraph
