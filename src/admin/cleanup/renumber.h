#pragma once

#include <vector>

#include "admin/reachable.h"

namespace omnigraph {

// What deleted rows leave behind lies in internal tables, where each record uses up an ordinal for
// good. This numbers such a table afresh once few of its ordinals are live, so a queue never runs
// out of them.
Status renumber_records_of_deleted_rows(Graph& graph, const std::vector<KeptLog>& logs,
                                        const Interrupt& interrupt);

}  // namespace omnigraph
