#pragma once

#include <set>
#include <vector>

#include "admin/reachable.h"

namespace omnigraph {

// Erases the marks of deleted rows (write/write_marks.h) whose commits lie behind every state that
// `retention` or an anchor keeps. Both sides of any later merge have those commits, so the marks
// can decide nothing, and without this a queue would keep a record of each row that it ever handed
// out.
Status erase_settled_marks(Graph& graph, const RetentionRecord& retention,
                           const std::vector<KeptLog>& logs,
                           const std::set<CommitPosition>& anchors, const Interrupt& interrupt);

}  // namespace omnigraph
