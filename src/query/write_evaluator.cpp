#include "query/write_evaluator.h"

#include <optional>
#include <utility>

#include "base/hash_map.h"
#include "query/exec/collect.h"
#include "query/exec/evaluate.h"
#include "query/exec/execution.h"
#include "query/exec/operators.h"
#include "query/exec/ordered_scan.h"
#include "query/exec/project.h"
#include "query/exec/sort.h"
#include "query/expr/cells.h"
#include "query/expr/convert.h"

namespace omnigraph {
namespace {

Result<Batch> matched_rows(Execution& execution, const WritePlan& plan, const ir::Write& write,
                           const Batch& outer) {
  RowChoice first{plan.orders[0]};
  if (const std::optional<ir::Expr>& limit = write.statements[0].limit) {
    first.limit = OG_TRY(evaluate_count(execution, *limit, "limit"));
  } else if (first.order.empty() && plan.ordered_scans.empty()) {
    std::optional<Batch> row = OG_TRY(look_up_alone(execution, plan.pipeline));
    if (row) return *std::move(row);
  }
  CollectSink sink(execution, plan.cuts_early ? first : RowChoice{});
  OG_TRY(run_match(execution, plan.pipeline, plan.ordered_scans,
                   outer.select(row_range(0, 1), plan.pipeline.inputs), first.limit, sink));
  return OG_TRY(sink.finish()).take_all();
}

// The sorted rows up to those of the first `limit` targets.
Selection rows_of_first_targets(const Selection& sorted, const Binding& targets, uint64_t limit) {
  HashSet<uint64_t> chosen;
  Selection rows;
  for (const uint32_t row : sorted) {
    const uint64_t target = uint64_t{targets.type_at(row)} << 32 | targets.ordinals[row];
    if (chosen.size() < limit) chosen.insert(target);
    if (chosen.contains(target)) rows.push_back(row);
  }
  return rows;
}

}  // namespace

WriteEvaluator::WriteEvaluator(const PreparedQuery& query, const Invocation& invocation)
    : query_(query), invocation_(invocation) {}

WriteEvaluator::~WriteEvaluator() = default;

Execution WriteEvaluator::execution_on(const Snapshot& snapshot) const {
  return {query_.query(), *plan_, snapshot, invocation_, matched_ ? &*matched_ : whole_};
}

const WritePlan& WriteEvaluator::write_plan() const {
  return plan_->writes[static_cast<size_t>(write_ - query_.query().writes.data())];
}

Result<Batch> WriteEvaluator::match(const Snapshot& snapshot, const ir::Write& write,
                                    const Batch& outer) {
  if (!plan_) plan_ = OG_TRY(query_.plan(snapshot, invocation_));
  write_ = &write;
  matched_.reset();
  const WritePlan& plan = write_plan();
  if (plan.may_read_deleted) matched_ = whole_ != nullptr ? *whole_ : snapshot;
  if (write.match.clauses.empty()) return outer.select(row_range(0, 1), plan.pipeline.inputs);

  Execution execution = execution_on(snapshot);
  Batch rows = OG_TRY(matched_rows(execution, plan, write, outer));
  if (rows.size == 0) {
    for (const ir::Statement& statement : write.statements) rows.bind({statement.target});
  }
  return rows;
}

Result<Batch> WriteEvaluator::pick(const Snapshot& snapshot, const ir::Statement& statement,
                                   const Batch& rows) {
  const WritePlan& plan = write_plan();
  if (rows.size == 0 || plan.cuts_early) return rows;
  const Binding& targets = rows.at(statement.target);
  const std::vector<const EntityType*>& types = query_.query().variables[statement.target].types;
  Selection live;
  for (uint32_t row = 0; row < rows.size; ++row) {
    const Ordinal ordinal = targets.ordinals[row];
    if (ordinal == kNoOrdinal) continue;
    if (!matched_ || OG_TRY(snapshot.table(types[targets.type_at(row)]->id).contains(ordinal))) {
      live.push_back(row);
    }
  }
  Batch picked = rows.select(live);
  if (statement.order.empty() && !statement.limit) return picked;

  Execution execution = execution_on(snapshot);
  const auto& order = plan.orders[static_cast<size_t>(&statement - write_->statements.data())];
  const uint64_t limit =
      statement.limit ? OG_TRY(evaluate_count(execution, *statement.limit, "limit")) : kNoLimit;
  const Selection sorted = OG_TRY(sort_rows(execution, picked, order, kNoLimit));
  return picked.select(rows_of_first_targets(sorted, picked.at(statement.target), limit));
}

Result<std::vector<Value>> WriteEvaluator::evaluate(const Snapshot& snapshot, const ir::Expr& expr,
                                                    const Batch& rows) {
  Execution execution = execution_on(snapshot);
  std::vector<Value> values;
  values.reserve(rows.size);
  if (rows.size == 1) {
    values.push_back(OG_TRY(evaluate_one(execution, expr, rows)));
    return values;
  }
  const ColumnPtr cells = OG_TRY(evaluate_each(execution, expr, rows));
  OG_TRY(execution.check_room(cell_bytes(*cells) + rows.size * sizeof(Value)));
  for (size_t row = 0; row < rows.size; ++row) values.push_back(cells->value(row, expr.type));
  return values;
}

Result<std::vector<Value>> WriteEvaluator::evaluate_for(const Snapshot& snapshot,
                                                        const Property& property,
                                                        const ir::Expr& expr, const Batch& rows) {
  std::vector<Value> values = OG_TRY(evaluate(snapshot, expr, rows));
  if (!property.type.is_vector() && expr.type.scalar == property.type.scalar) return values;
  for (Value& value : values) {
    Result<Value> fitted = fit_value(value, property.type);
    if (!fitted) {
      return evaluation_error(
          "E1", fmt::format("property '{}': {}", property.name, fitted.error().message()));
    }
    value = *std::move(fitted);
  }
  return values;
}

Result<QueryResult> WriteEvaluator::project(const Snapshot& snapshot,
                                            std::span<const ir::Output> outputs,
                                            const Batch& rows) {
  Execution execution = execution_on(snapshot);
  return project_rows(execution, outputs, rows);
}

}  // namespace omnigraph
