#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "lang/ir/ir.h"
#include "query/call/invocation.h"
#include "query/call/result.h"
#include "query/row_stream.h"
#include "table/snapshot.h"

namespace omnigraph {

struct QueryPlan;

// A checked query with its plan, which is made at the first run and again only when a table has
// changed much in size. Keep one per source text and schema. Safe to share between threads.
// Snapshots must have a schema equal to the query's.
//
// A run fails with kInvalidInput for a value that cannot be computed (its `diagnostic` has the
// code, E1 to E6), with kResourceLimit or kCancelled, or as reading a table does.
class PreparedQuery {
 public:
  // `on_growth` is told of each plan that is larger than all before it, and by how many bytes.
  explicit PreparedQuery(ir::QueryPtr query, std::function<void(uint64_t)> on_growth = {});

  const ir::Query& query() const { return *query_; }
  // Every table that the answer can depend on, in the schema's order.
  const std::vector<const EntityType*>& tables() const { return tables_; }
  bool reads_clock() const { return reads_clock_; }

  // The query must be a read. Mutations run through WriteEvaluator.
  Result<RowStream> stream(Snapshot snapshot, Invocation invocation) const;
  // The same as a single batch, all of which counts against the limit on memory.
  Result<QueryResult> read(const Snapshot& snapshot, const Invocation& invocation) const;
  // Rows of `tree`, `depth`, `node` and `detail`, for a read or a mutation. Runs nothing, and
  // `invocation.parameters` may be empty.
  Result<QueryResult> explain(const Snapshot& snapshot, const Invocation& invocation) const;

 private:
  friend class WriteEvaluator;

  Result<std::shared_ptr<const QueryPlan>> plan(const Snapshot& snapshot,
                                                const Invocation& invocation) const;

  Result<std::shared_ptr<const QueryPlan>> plan_read(const Snapshot& snapshot,
                                                     const Invocation& invocation) const;

  ir::QueryPtr query_;
  std::vector<const EntityType*> tables_;
  bool reads_clock_ = false;
  std::function<void(uint64_t)> on_growth_;
  mutable std::mutex mutex_;
  mutable uint64_t largest_plan_bytes_ = 0;
  mutable std::shared_ptr<const QueryPlan> plan_;
};

}  // namespace omnigraph
