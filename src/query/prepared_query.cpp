#include "query/prepared_query.h"

#include <algorithm>
#include <utility>

#include "query/exec/evaluate.h"
#include "query/exec/execution.h"
#include "query/exec/project.h"
#include "query/exec/relation.h"
#include "query/plan/analysis.h"
#include "query/plan/explain.h"
#include "query/plan/planner.h"

namespace omnigraph {
namespace {

bool is_similar_size(uint64_t planned, uint64_t now) {
  constexpr uint64_t kSlackRows = 16;
  return now <= 2 * planned + kSlackRows && planned <= 2 * now + kSlackRows;
}

}  // namespace

PreparedQuery::PreparedQuery(ir::QueryPtr query, std::function<void(uint64_t)> on_growth)
    : query_(std::move(query)), on_growth_(std::move(on_growth)) {
  const Mentions mentions = mentions_of_query(*query_);
  reads_clock_ = mentions.reads_clock();
  HashSet<const EntityType*> read = mentions.edges();
  for (const ir::VariableId variable : mentions.variables()) {
    for (const EntityType* type : query_->variables[variable].types) read.insert(type);
  }
  for (const EntityTypePtr& type : query_->schema->types) {
    if (read.contains(type.get())) tables_.push_back(type.get());
  }
}

Result<std::shared_ptr<const QueryPlan>> PreparedQuery::plan(const Snapshot& snapshot,
                                                             const Invocation& invocation) const {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const QueryPlan> known = plan_;
  lock.unlock();
  bool is_current = known != nullptr;
  for (size_t i = 0; i < tables_.size() && is_current; ++i) {
    is_current = is_similar_size(known->table_rows[i], snapshot.table(tables_[i]->id).row_count());
  }
  if (is_current) return known;

  const auto try_filter = [&](const QueryPlan& plan, const ir::Expr& condition,
                              ir::VariableId variable, RowGroup group) -> Result<size_t> {
    Execution execution(*query_, plan, snapshot, invocation);
    const auto rows = std::make_shared<const RowGroup>(std::move(group));
    Batch batch{.size = rows->ordinals.size()};
    batch.bind({.variable = variable, .ordinals = rows->ordinals, .row_group = rows});
    return OG_TRY(rows_where(execution, condition, batch)).size();
  };
  std::shared_ptr<QueryPlan> made = OG_TRY(plan_query(*query_, snapshot, invocation, try_filter));
  for (const EntityType* type : tables_) {
    made->table_rows.push_back(snapshot.table(type->id).row_count());
  }
  // A plan made without the parameters, to be explained, would be a poor one to keep.
  if (invocation.parameters.size() != query_->parameters.size()) return made;
  lock.lock();
  plan_ = made;
  const uint64_t growth = made->size_bytes - std::min(made->size_bytes, largest_plan_bytes_);
  largest_plan_bytes_ += growth;
  lock.unlock();
  if (growth > 0 && on_growth_) on_growth_(growth);
  return made;
}

Result<std::shared_ptr<const QueryPlan>> PreparedQuery::plan_read(
    const Snapshot& snapshot, const Invocation& invocation) const {
  OG_ASSERT(query_->read && invocation.parameters.size() == query_->parameters.size());
  if (query_->uses_wildcard && invocation.historical) {
    return fail(
        Reason::kInvalidQuery,
        "a wildcard traversal `*` is not supported on a historical snapshot; name the edge types");
  }
  return plan(snapshot, invocation);
}

Result<RowStream> PreparedQuery::stream(Snapshot snapshot, Invocation invocation) const {
  std::shared_ptr<const QueryPlan> planned = OG_TRY(plan_read(snapshot, invocation));
  return RowStream::open(query_, std::move(planned), std::move(snapshot), std::move(invocation));
}

Result<QueryResult> PreparedQuery::read(const Snapshot& snapshot,
                                        const Invocation& invocation) const {
  const std::shared_ptr<const QueryPlan> planned = OG_TRY(plan_read(snapshot, invocation));
  Execution execution(*query_, *planned, snapshot, invocation);
  const Batch rows = OG_TRY(read_rows(execution, *planned->read, Batch::unit()));
  return project_rows(execution, query_->read->outputs, rows);
}

Result<QueryResult> PreparedQuery::explain(const Snapshot& snapshot,
                                           const Invocation& invocation) const {
  return explain_plan(*query_, *OG_TRY(plan(snapshot, invocation)));
}

}  // namespace omnigraph
