#include "query/plan/explain.h"

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "query/expr/cells.h"
#include "query/plan/ir_text.h"

namespace omnigraph {
namespace {

constexpr std::array<std::string_view, 5> kStatementNames{"Insert", "Upsert", "Replace", "Update",
                                                          "Delete"};
constexpr std::array<std::string_view, 6> kLookupNames{"id",     "key",    "index",
                                                       "source", "target", "text"};
constexpr std::array<std::string_view, 3> kAlgorithmNames{"PageRank", "Components",
                                                          "StrongComponents"};
constexpr std::array<std::string_view, 3> kRankerNames{"nearest", "distance", "bm25"};

template <typename Items, typename Spell>
std::string listed(const Items& items, Spell spell) {
  std::vector<std::string> parts;
  for (const auto& item : items) parts.push_back(spell(item));
  return fmt::to_string(fmt::join(parts, ", "));
}

class Explainer {
 public:
  Explainer(const ir::Query& query, const QueryPlan& plan) : query_(query), plan_(plan) {}

  QueryResult run() {
    tree_ = "logical";
    if (query_.read) logical_read(*query_.read, 0);
    for (const ir::Write& write : query_.writes) logical_pattern(write.match, statements(write));
    tree_ = "physical";
    shown_.clear();
    if (plan_.read) physical_read(*plan_.read, 0);
    for (size_t i = 0; i < plan_.writes.size(); ++i) {
      const WritePlan& write = plan_.writes[i];
      pipeline(write.pipeline, ordered_scans(write.ordered_scans, statements(query_.writes[i])));
    }
    tree_ = "plan";
    if (plan_.read) summary(plan_.read->pipeline);
    for (const WritePlan& write : plan_.writes) summary(write.pipeline);

    QueryResult result{.row_count = depths_.size()};
    result.columns = {{"tree", {}, share(std::move(trees_))},
                      {"depth", {.scalar = Scalar::kI64}, share(std::move(depths_))},
                      {"node", {}, share(std::move(nodes_))},
                      {"detail", {}, share(std::move(details_))}};
    return result;
  }

 private:
  void row(int depth, std::string_view node, std::string_view detail) {
    trees_.append_view(tree_);
    depths_.append_word(depth);
    nodes_.append_copy(node);
    details_.append_copy(detail);
  }

  std::string text(const ir::Expr& expr) const { return expression_text(query_, expr); }
  std::string texts(const std::vector<const ir::Expr*>& exprs) const {
    return listed(exprs, [&](const ir::Expr* expr) { return text(*expr); });
  }
  std::string typed(ir::VariableId variable) const {
    return fmt::format("{}: {}", variable_text(query_, variable),
                       listed(query_.variables[variable].types,
                              [](const EntityType* type) { return type->name; }));
  }
  std::string outputs(const ir::Read& read) const {
    return listed(read.outputs, [&](const ir::Output& output) { return text(output.value); });
  }
  std::string rankers(const ir::Ranking& ranking) const {
    return listed(ranking.rankers, [&](const ir::Ranker& ranker) {
      return fmt::format("{}({}.{}, {})", kRankerNames[static_cast<size_t>(ranker.kind)],
                         variable_text(query_, ranker.node), ranker.property, text(ranker.query));
    });
  }

  // Returns the depth of what feeds them.
  int statements(const ir::Write& write) {
    row(0, "Write", "");
    for (const ir::Statement& statement : write.statements) {
      row(1, kStatementNames[static_cast<size_t>(statement.kind)], typed(statement.target));
    }
    return 1;
  }

  void logical_read(const ir::Read& read, int depth) {
    row(depth, read.distinct ? "ReturnDistinct" : "Return", outputs(read));
    if (read.limit) row(++depth, "Limit", text(*read.limit));
    if (read.offset) row(++depth, "Offset", text(*read.offset));
    if (!read.order.empty()) {
      row(++depth, "Order", listed(read.order, [&](const ir::OrderKey& key) {
        return text(key.value) + (key.descending ? " desc" : "");
      }));
    }
    if (read.ranking) row(++depth, "Rank", rankers(*read.ranking));
    logical_pattern(read.pattern, depth + 1);
  }

  void logical_pattern(const ir::Pattern& pattern, int depth) {
    row(depth++, "Match", "");
    for (const ir::Clause& clause : pattern.clauses) {
      if (const auto* bind = std::get_if<ir::Bind>(&clause)) {
        row(depth, "Bind", typed(bind->variable));
      } else if (const auto* path = std::get_if<ir::Traverse>(&clause)) {
        row(depth, "Traverse", traversal_text(query_, *path));
      } else if (const auto* search = std::get_if<ir::Path>(&clause)) {
        row(depth, "Traverse", path_text(query_, *search));
      } else if (const auto* filter = std::get_if<ir::Filter>(&clause)) {
        row(depth, "Filter", text(filter->condition));
      } else if (const auto* let = std::get_if<ir::Let>(&clause)) {
        row(depth, "Let", variable_text(query_, let->variable) + " = " + text(let->value));
      } else if (const auto* optional = std::get_if<ir::Optional>(&clause)) {
        row(depth, "Optional", "");
        logical_pattern(*optional->pattern, depth + 1);
      } else {
        row(depth, "From", listed(std::get<ir::From>(clause).columns, [&](ir::VariableId id) {
              return variable_text(query_, id);
            }));
      }
    }
  }

  void physical_read(const ReadPlan& plan, int depth) {
    const ir::Read& read = *plan.read;
    row(depth++, "Project", outputs(read));
    for (const ir::Output& output : read.outputs) blocks(output.value, depth);
    const std::string keys = listed(plan.order, [&](const SortKey& key) {
      return text(*key.value) + (key.descending ? " desc" : "");
    });
    std::string count = read.limit ? text(*read.limit) : "";
    if (read.offset) {
      row(depth++, "Offset", text(*read.offset));
      count += " + " + text(*read.offset);
    }
    if (read.limit && !keys.empty()) {
      row(depth++, "TopK", fmt::format("{} by {}", count, keys));
    } else if (read.limit) {
      row(depth++, "Limit", count);
    } else if (!keys.empty()) {
      row(depth++, "Sort", keys);
    }
    if (const std::optional<Grouping>& grouping = plan.grouping) {
      const std::string calls =
          listed(grouping->aggregates, [&](const AggregatePlan& one) { return text(*one.call); });
      row(depth++, grouping->one_row_each ? "StreamAggregate" : "HashAggregate",
          fmt::format("[{}] by [{}]", calls, texts(grouping->keys)));
    }
    if (plan.ranking) row(depth++, "Rank", rankers(*read.ranking));
    if (!plan.ranking || !plan.ranking->whole_table) {
      pipeline(plan.pipeline, ordered_scans(plan.ordered_scans, depth));
    }
  }

  // Returns the depth of the usual pipeline.
  int ordered_scans(const std::vector<OrderedScan>& scans, int depth) {
    for (const OrderedScan& scan : scans) {
      const EntityType& type = *query_.variables[scan.variable].types.front();
      const std::string members = listed(scan.members, [&](ColumnId column) {
        return type.properties[*type.index_of(column)].name;
      });
      pipeline(scan.rest, depth);
      row(depth + static_cast<int>(scan.rest.steps.size()), "OrderedScan",
          fmt::format("{} by {}{}", typed(scan.variable), members,
                      scan.stop == OrderedScan::Stop::kNever ? "" : ", stopping early"));
    }
    if (!scans.empty()) row(depth++, "Otherwise", "");
    return depth;
  }

  void relation(const RelationPlan& plan, int depth) {
    if (!shown_.insert(&plan).second) return row(depth, "Relation", "as shown above");
    if (plan.read) return physical_read(*plan.read, depth);
    if (const auto* unnest = std::get_if<ir::Unnest>(&plan.relation->body)) {
      row(depth, "Unnest", text(unnest->list));
      return blocks(unnest->list, depth + 1);
    }
    if (const auto* algorithm = std::get_if<ir::Algorithm>(&plan.relation->body)) {
      row(depth, kAlgorithmNames[static_cast<size_t>(algorithm->kind)],
          listed(algorithm->edges, [](const EntityType* edge) { return edge->name; }));
    } else {
      row(depth, std::holds_alternative<ir::Union>(plan.relation->body) ? "Union" : "Fuse", "");
    }
    for (const RelationPlan* arm : plan.arms) relation(*arm, depth + 1);
  }

  void blocks(const ir::Expr& expr, int depth) {
    if (expr.block) {
      row(depth, "Block", text(expr));
      return pipeline(plan_.blocks.at(expr.block.get())->pipeline, depth + 1);
    }
    for (const ir::Expr& argument : expr.arguments) blocks(argument, depth);
  }

  void pipeline(const Pipeline& steps, int depth) {
    for (size_t i = steps.steps.size(); i-- > 0; ++depth) step(steps.steps[i], depth);
  }

  static std::string_view expand_name(const Step& step, const ExpandStep& expand) {
    if (expand.to_is_bound) return expand.is_negated ? "TestNoEdge" : "TestEdge";
    if (expand.as_frontier) return "ExpandFrontier";
    if (!common_variables(step.binds, step.keep).empty()) return "Expand";
    return expand.any_way ? "HasEdge" : "CountEdges";
  }

  std::string intersection_text(const IntersectStep& intersect) const {
    std::string detail = listed(
        intersect.required, [&](const ir::Traverse& path) { return traversal_text(query_, path); });
    for (const ir::Traverse& path : intersect.forbidden) {
      detail += ", not " + traversal_text(query_, path);
    }
    for (const ir::VariableId node : intersect.excluded) {
      detail += ", except " + variable_text(query_, node);
    }
    if (!intersect.tally) return detail;
    return detail + ", tallied for each " +
           variable_text(query_, intersect.required[intersect.tally->anchor].from);
  }

  static std::string_view search_name(const PathStep& search) {
    if (search.path->is_cycle()) return "Cycles";
    if (search.from_is_bound && search.to_is_bound) return "PathsBetween";
    return search.from_is_bound ? "PathsFrom" : "PathsTo";
  }

  void step(const Step& step, int depth) {
    const auto show = [&](std::string_view node, const std::string& detail) {
      row(depth, node,
          fmt::format("{}{}(about {:.3g} rows)", detail, detail.empty() ? "" : " ", step.rows));
    };
    if (const auto* scan = std::get_if<ScanStep>(&step.action)) {
      show("Scan", typed(scan->variable) + (scan->bounds.empty() ? "" : ", skipping row groups"));
    } else if (const auto* lookup = std::get_if<LookupStep>(&step.action)) {
      show("Lookup",
           fmt::format("{} by {} {}", typed(lookup->variable),
                       kLookupNames[static_cast<size_t>(lookup->by)], texts(lookup->keys)));
    } else if (const auto* expand = std::get_if<ExpandStep>(&step.action)) {
      show(expand_name(step, *expand), traversal_text(query_, expand->path));
    } else if (const auto* intersect = std::get_if<IntersectStep>(&step.action)) {
      show(intersect->only_counts ? "CountCommon" : "Intersect", intersection_text(*intersect));
    } else if (const auto* compared = std::get_if<CountComparedStep>(&step.action)) {
      show("CountCompared",
           traversal_text(query_, compared->path) + ", " + text(*compared->condition));
    } else if (const auto* count = std::get_if<CountStep>(&step.action)) {
      show(count->is_optional ? "CountOptional" : "CountMatches",
           count->is_kept_by_node
               ? "once for each " + variable_text(query_, count->inner->inputs.front())
               : "");
      pipeline(*count->inner, depth + 1);
    } else if (const auto* search = std::get_if<PathStep>(&step.action)) {
      show(search_name(*search), path_text(query_, *search->path));
      for (const ir::Expr* expr : search->path->expressions()) blocks(*expr, depth + 1);
    } else if (const auto* ends = std::get_if<EndsStep>(&step.action)) {
      show("EdgeEnds", variable_text(query_, ends->edge));
    } else if (const auto* filter = std::get_if<FilterStep>(&step.action)) {
      show("Filter", texts(filter->conditions));
      for (const ir::Expr* condition : filter->conditions) blocks(*condition, depth + 1);
    } else if (const auto* let = std::get_if<LetStep>(&step.action)) {
      show("Let", variable_text(query_, let->let->variable) + " = " + text(let->let->value));
      blocks(let->let->value, depth + 1);
    } else if (const auto* optional = std::get_if<OptionalStep>(&step.action)) {
      show("Optional", "");
      pipeline(*optional->inner, depth + 1);
    } else {
      const auto& join = std::get<JoinStep>(step.action);
      const bool per_row = join.relation != nullptr && !join.relation->inputs.empty();
      const std::string_view name = join.probe_keys.empty() ? "CrossJoin" : "HashJoin";
      show(per_row ? "Apply" : name, texts(join.probe_keys));
      if (join.build) pipeline(*join.build, depth + 1);
      if (join.relation != nullptr) relation(*join.relation, depth + 1);
    }
  }

  void summary(const Pipeline& steps) {
    row(0, "Estimate",
        fmt::format("about {:.3g} rows matched in {:.3f} ms", steps.rows, steps.work / 1e6));
  }

  const ir::Query& query_;
  const QueryPlan& plan_;
  std::string_view tree_;
  HashSet<const RelationPlan*> shown_;
  Column trees_{Layout::kBytes};
  Column depths_{Layout::kWords};
  Column nodes_{Layout::kBytes};
  Column details_{Layout::kBytes};
};

}  // namespace

QueryResult explain_plan(const ir::Query& query, const QueryPlan& plan) {
  return Explainer(query, plan).run();
}

}  // namespace omnigraph
