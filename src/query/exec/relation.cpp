#include "query/exec/relation.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "query/exec/algorithm_rows.h"
#include "query/exec/collect.h"
#include "query/exec/entity_lists.h"
#include "query/exec/evaluate.h"
#include "query/exec/grouping.h"
#include "query/exec/operators.h"
#include "query/exec/ordered_scan.h"
#include "query/exec/ranking.h"
#include "query/exec/unnest.h"
#include "query/expr/cells.h"
#include "query/expr/convert.h"

namespace omnigraph {
namespace {

Status feed_read(Execution& execution, const ReadPlan& plan, const Batch& outer, uint64_t limit,
                 Sink& sink) {
  if (!plan.ranking) {
    return run_match(execution, plan.pipeline, plan.ordered_scans, outer, limit, sink);
  }
  Batch rows = OG_TRY(ranked_rows(execution, plan, outer, limit));
  if (!plan.ranking->order.empty()) {
    rows = rows.select(OG_TRY(sort_rows(execution, rows, plan.ranking->order, limit)));
  }
  return rows.size == 0 ? Status() : sink.consume(std::move(rows), {});
}

// An output's values as those of the variable that names its column.
Result<Binding> column_binding(Execution& execution, const ir::Expr& output, const Batch& rows,
                               ir::VariableId column) {
  const ir::Variable& variable = execution.query.variables[column];
  if (!variable.is_entity()) {
    const ColumnPtr cells = OG_TRY(evaluate_each(execution, output, rows));
    ColumnPtr values = OG_TRY(fit_cells(cells, output.type, variable.type));
    return Binding{.variable = column, .values = std::move(values)};
  }
  if (output.op != ir::Op::kVariable) {
    return bind_entities(execution, *OG_TRY(evaluate_each(execution, output, rows)), column);
  }
  const Binding& source = rows.at(output.index);
  const std::vector<const EntityType*>& source_types =
      execution.query.variables[output.index].types;
  Binding binding{column, source.ordinals};
  if (variable.types.size() > 1) binding.types.resize(rows.size);
  for (size_t row = 0; row < binding.types.size(); ++row) {
    if (source.ordinals[row] == kNoOrdinal) continue;
    const auto place = std::ranges::find(variable.types, source_types[source.type_at(row)]);
    binding.types[row] = static_cast<uint32_t>(place - variable.types.begin());
  }
  return binding;
}

Result<RowQueue> chosen_rows(Execution& execution, const ReadPlan& plan, const Batch& outer,
                             bool packs) {
  const ir::Read& read = *plan.read;
  const uint64_t wanted =
      read.limit ? OG_TRY(evaluate_count(execution, *read.limit, "limit")) : kNoLimit;
  uint64_t offset = read.offset ? OG_TRY(evaluate_count(execution, *read.offset, "offset")) : 0;
  if (wanted == 0) return RowQueue();
  const uint64_t limit = wanted + std::min(offset, kNoLimit - wanted);
  CollectSink collect(execution, {plan.order, limit, packs});
  if (plan.grouping) {
    GroupingSink grouping(execution, *plan.grouping, outer, collect);
    OG_TRY(feed_read(execution, plan, outer, limit, grouping));
    OG_TRY(grouping.finish());
  } else {
    OG_TRY(feed_read(execution, plan, outer, limit, collect));
  }
  RowQueue rows = OG_TRY(collect.finish());
  while (offset > 0 && rows.left() > 0) offset -= rows.take(std::min(offset, kBatchRows)).size;
  return rows;
}

}  // namespace

Result<Batch> read_rows(Execution& execution, const ReadPlan& plan, const Batch& outer) {
  return OG_TRY(chosen_rows(execution, plan, outer, false)).take_all();
}

Result<RowQueue> queue_read_rows(Execution& execution, const ReadPlan& plan) {
  const bool takes_all = !plan.read->limit && !plan.read->offset && plan.order.empty() &&
                         !plan.grouping && !plan.ranking && plan.ordered_scans.empty();
  if (takes_all) {
    if (std::optional<Batch> row = OG_TRY(look_up_alone(execution, plan.pipeline))) {
      const size_t count = row->size;
      std::vector<HeldBatch> parts(1);
      parts[0].rows = *std::move(row);
      return RowQueue(std::move(parts), count);
    }
  }
  return chosen_rows(execution, plan, Batch::unit(), true);
}

Result<Batch> relation_rows(Execution& execution, const RelationPlan& plan, const Batch& outer,
                            std::span<const ir::VariableId> columns) {
  OG_TRY(execution.check());
  if (plan.read) {
    const Batch rows = OG_TRY(read_rows(execution, *plan.read, outer));
    Batch relation{.size = rows.size};
    for (size_t i = 0; i < columns.size() && rows.size > 0; ++i) {
      const ir::Expr& output = plan.read->read->outputs[i].value;
      relation.bind(OG_TRY(column_binding(execution, output, rows, columns[i])));
    }
    return relation;
  }
  if (const auto* unnest = std::get_if<ir::Unnest>(&plan.relation->body)) {
    return unnest_rows(execution, *unnest, outer, columns);
  }
  if (std::holds_alternative<ir::Fusion>(plan.relation->body)) {
    return scored_rows(OG_TRY(fuse_relations(execution, plan, outer)), columns[0], columns[1]);
  }
  if (const auto* algorithm = std::get_if<ir::Algorithm>(&plan.relation->body)) {
    return algorithm_rows(execution, *algorithm, outer, columns);
  }
  std::vector<Batch> arms;
  MemoryCharge charge(execution);
  for (const RelationPlan* arm : plan.arms) {
    arms.push_back(OG_TRY(relation_rows(execution, *arm, outer, columns)));
    OG_TRY(charge.add(arms.back().size_bytes()));
  }
  return concatenate(std::move(arms));
}

}  // namespace omnigraph
