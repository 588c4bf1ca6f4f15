#include "query/plan/planner.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>

#include "lang/ir/entity_values.h"
#include "query/plan/analysis.h"
#include "query/plan/ordered_access.h"

namespace omnigraph {
namespace {

void add_sort_key(PatternPlanner& planner, SortKey key, std::vector<SortKey>& order) {
  const ir::Expr& value = *key.value;
  if (is_constant(value)) return;
  const ir::Query& query = planner.query();
  if (is_entity(query, value) && query.variables[value.index].types.size() > 1) {
    order.push_back(
        {&planner.make(ir::Op::kTypeName, value.index), key.descending, key.nulls_first});
  }
  if (value.type.holds_entities()) {
    key.value = &planner.plan().expressions.emplace_back(ir::ids_of(value));
  }
  order.push_back(key);
}

std::vector<SortKey> written_order(PatternPlanner& planner, const std::vector<ir::OrderKey>& keys) {
  std::vector<SortKey> order;
  for (const ir::OrderKey& key : keys) {
    add_sort_key(planner, {&key.value, key.descending, key.nulls_first}, order);
  }
  return order;
}

// Breaks ties by the pattern's variables. Those after the last one that is `shown` are left out, as
// they would only order rows that look the same.
void break_ties(PatternPlanner& planner, Variables variables, const Variables& shown,
                std::vector<SortKey>& order) {
  std::ranges::sort(variables, {}, [&](ir::VariableId id) {
    const ir::Variable& variable = planner.query().variables[id];
    return std::tuple(!variable.is_entity(), variable.name.empty(), std::string_view(variable.name),
                      id);
  });
  while (!variables.empty() && !has_variable(shown, variables.back())) variables.pop_back();
  for (const ir::VariableId variable : variables) {
    add_sort_key(planner, {&planner.make(ir::Op::kVariable, variable)}, order);
  }
}

Variables prepare_order(PatternPlanner& planner, const std::vector<SortKey>& order,
                        const Variables& scope) {
  Variables used;
  for (const SortKey& key : order) add_all(used, planner.prepare(*key.value, scope));
  return used;
}

class ReadPlanner {
 public:
  ReadPlanner(PatternPlanner& planner, const ir::Read& read, const Variables& inputs)
      : planner_(planner),
        read_(read),
        inputs_(inputs),
        own_(variables_except(variables_bound_by(read.pattern), inputs)),
        scope_(own_) {
    add_all(scope_, inputs);
    if (read.ranking) add_variable(scope_, read.ranking->score);
  }

  ReadPlan run() {
    ReadPlan plan{.read = &read_};
    std::vector<const ir::Expr*> keys;
    Variables shown;
    for (const ir::Output& output : read_.outputs) {
      const size_t before = calls_.size();
      find_group_aggregates(output.value, calls_);
      if (calls_.size() == before) keys.push_back(&output.value);
      add_all(shown, planner_.prepare(output.value, scope_));
    }
    const bool is_grouped = read_.distinct || !calls_.empty();
    // Pages must neither overlap nor leave gaps, so an offset orders rows even if no key does.
    const bool is_ordered = read_.ranking || !read_.order.empty() || read_.offset;

    if (read_.ranking) plan.ranking = plan_ranking(is_grouped);
    if (read_.ranking && !is_grouped) plan.order = {score_key()};
    for (const SortKey& key : written_order(planner_, read_.order)) plan.order.push_back(key);
    if (is_grouped && is_ordered) {
      for (const ir::Expr* key : keys) add_sort_key(planner_, {key}, plan.order);
    } else if (is_ordered) {
      break_ties(planner_, own_, shown, plan.order);
    }

    Demand demand{.needed = shown};
    add_all(demand.needed, prepare_order(planner_, plan.order, scope_));
    if (is_grouped) plan.grouping = plan_grouping(keys, demand);
    if (plan.ranking) add_ranking_demand(*plan.ranking, demand);
    plan.pipeline = planner_.plan_pattern(read_.pattern, inputs_, demand, !inputs_.empty());
    if (plan.grouping && !plan.ranking) plan.grouping->one_row_each = has_distinct_rows(plan);
    plan.ordered_scans = plan_ordered_scans(planner_, plan, demand);
    return plan;
  }

 private:
  SortKey score_key() {
    const ir::Ranking& ranking = *read_.ranking;
    const bool is_distance =
        ranking.rankers.size() == 1 && ranking.rankers[0].kind != ir::Ranker::Kind::kBm25;
    return {&planner_.make(ir::Op::kVariable, ranking.score), !is_distance};
  }

  RankingPlan plan_ranking(bool is_grouped) {
    const ir::Ranking& ranking = *read_.ranking;
    const std::vector<ir::Clause>& clauses = read_.pattern.clauses;
    const bool is_bm25 =
        ranking.rankers.size() == 1 && ranking.rankers[0].kind == ir::Ranker::Kind::kBm25;
    const auto ranks_own = [&](const ir::Ranker& one) { return own_ == Variables{one.node}; };
    RankingPlan plan{.ranking = &ranking};
    plan.whole_table = clauses.size() == 1 && std::holds_alternative<ir::Bind>(clauses[0]) &&
                       std::ranges::all_of(ranking.rankers, ranks_own);
    plan.cuts = read_.limit && !(is_grouped && is_bm25);
    plan.is_paged = read_.offset.has_value();
    if (is_grouped && plan.cuts) {
      plan.order = {score_key()};
      break_ties(planner_, own_, own_, plan.order);
    }
    return plan;
  }

  void add_ranking_demand(const RankingPlan& plan, Demand& demand) {
    demand.ignores_repeats = demand.is_aggregated = false;
    add_all(demand.needed, prepare_order(planner_, plan.order, scope_));
    for (const ir::Ranker& ranker : plan.ranking->rankers) {
      add_variable(demand.needed, ranker.node);
      planner_.prepare(ranker.query, inputs_);
    }
  }

  Grouping plan_grouping(const std::vector<const ir::Expr*>& keys, Demand& demand) {
    const ir::Query& query = planner_.query();
    Grouping grouping{.has_keys = !keys.empty(), .keep = variables_except(demand.needed, inputs_)};
    for (const ir::Expr* key : keys) {
      if (identifies_entity(query, *key)) add_variable(identified_, key->index);
    }
    for (const ir::VariableId variable : variables_except(identified_, inputs_)) {
      grouping.keys.push_back(&planner_.make(ir::Op::kVariable, variable));
    }
    add_all(identified_, inputs_);
    for (const ir::Expr* key : keys) {
      if (!has_all(identified_, planner_.prepare(*key, scope_))) grouping.keys.push_back(key);
    }

    for (const ir::OrderKey& key : read_.order) find_group_aggregates(key.value, calls_);
    for (const ir::Expr* call : calls_) add_aggregate(*call, grouping);
    for (const AggregatePlan& aggregate : grouping.aggregates) {
      if (aggregate.argument) add_all(demand.needed, planner_.prepare(*aggregate.argument, scope_));
    }
    demand.ignores_repeats = std::ranges::all_of(grouping.aggregates, ignores_repeats);
    demand.is_aggregated = true;
    return grouping;
  }

  void add_aggregate(const ir::Expr& call, Grouping& grouping) {
    constexpr size_t kMostCompared = 64;
    auto& results = planner_.plan().aggregate_results;
    for (size_t i = 0; i < std::min(grouping.aggregates.size(), kMostCompared); ++i) {
      if (*grouping.aggregates[i].call != call) continue;
      results[&call] = grouping.aggregates[i].result;
      return;
    }
    AggregatePlan aggregate = planner_.plan_aggregate(call, read_.pattern);
    aggregate.result =
        static_cast<ir::VariableId>(planner_.query().variables.size() + grouping.aggregates.size());
    results[&call] = aggregate.result;
    grouping.aggregates.push_back(aggregate);
  }

  // Whether every step that makes several rows of one binds a variable that identifies the group.
  bool has_distinct_rows(const ReadPlan& plan) const {
    if (!plan.grouping->has_keys || !inputs_.empty()) return false;
    return std::ranges::all_of(plan.pipeline.steps, [&](const Step& step) {
      if (std::holds_alternative<LetStep>(step.action)) return true;
      const auto* join = std::get_if<JoinStep>(&step.action);
      if (join != nullptr && join->relation != nullptr) return false;
      if (std::holds_alternative<OptionalStep>(step.action)) return false;
      const auto* expand = std::get_if<ExpandStep>(&step.action);
      if (expand != nullptr && common_variables(step.binds, step.keep).empty()) return true;
      return (expand == nullptr || !expand->as_frontier) && has_all(identified_, step.binds);
    });
  }

  PatternPlanner& planner_;
  const ir::Read& read_;
  const Variables& inputs_;
  Variables own_;  // what the pattern binds
  Variables scope_;
  Variables identified_;  // variables that have one value in each group
  std::vector<const ir::Expr*> calls_;
};

Variables prepare_statement(PatternPlanner& planner, const ir::Statement& statement,
                            const Variables& scope) {
  Variables used{statement.target};
  Variables with_row = scope;
  for (const ir::Let& read : statement.row_reads) add_variable(with_row, read.variable);
  const auto prepare = [&](const ir::Expr& expr) {
    add_all(used, common_variables(planner.prepare(expr, with_row), scope));
  };
  for (const ir::Assignment& assignment : statement.assignments) prepare(assignment.value);
  for (const ir::Output& output : statement.returning) prepare(output.value);
  if (statement.source_id) prepare(*statement.source_id);
  if (statement.target_id) prepare(*statement.target_id);
  if (statement.guard) prepare(*statement.guard);
  return used;
}

// `inserted` holds the targets of earlier inserts outside a match, and gains this write's.
WritePlan plan_write(PatternPlanner& planner, const ir::Write& write, Variables& inserted) {
  const Variables inputs = common_variables(mentions_of(write).variables(), inserted);
  const Variables own = variables_except(variables_bound_by(write.match), inputs);
  Variables scope = own;
  add_all(scope, inputs);

  WritePlan plan;
  Demand demand;
  for (const ir::Statement& statement : write.statements) {
    add_variable(scope, statement.target);
    add_all(demand.needed, prepare_statement(planner, statement, scope));
    std::vector<SortKey>& order = plan.orders.emplace_back(written_order(planner, statement.order));
    if (!statement.order.empty()) {
      add_sort_key(planner, {&planner.make(ir::Op::kVariable, statement.target)}, order);
    }
    add_all(demand.needed, prepare_order(planner, order, scope));
    if (statement.is_insert() && write.match.clauses.empty()) {
      add_variable(inserted, statement.target);
    }
  }
  plan.pipeline = planner.plan_pattern(write.match, inputs, demand, false);

  const auto is_plain = [](const ir::Clause& clause) {
    return std::holds_alternative<ir::Bind>(clause) || std::holds_alternative<ir::Filter>(clause);
  };
  plan.cuts_early = write.statements.size() == 1 && write.statements[0].limit &&
                    own == Variables{write.statements[0].target} &&
                    std::ranges::all_of(write.match.clauses, is_plain);
  plan.ordered_scans = plan_ordered_scans(planner, write, plan, demand);
  return plan;
}

uint64_t made_up_bytes(const ir::Expr& expr) {
  uint64_t bytes = sizeof(ir::Expr) + expr.type.enum_values.size() * sizeof(std::string);
  for (const ir::Expr& argument : expr.arguments) bytes += made_up_bytes(argument);
  return bytes;
}

}  // namespace

ReadPlan plan_read(PatternPlanner& planner, const ir::Read& read, const Variables& inputs) {
  return ReadPlanner(planner, read, inputs).run();
}

Result<std::shared_ptr<QueryPlan>> plan_query(const ir::Query& query, const Snapshot& snapshot,
                                              const Invocation& invocation,
                                              FilterTrial try_filter) {
  size_t clauses = query.read ? mentions_of(*query.read).binding_clauses() : 0;
  for (const ir::Write& write : query.writes) {
    clauses = std::max(clauses, mentions_of(write).binding_clauses());
  }
  if (clauses > kMaxBindingClauses) return over_limit("query_clauses", kMaxBindingClauses, clauses);

  auto plan = std::make_shared<QueryPlan>();
  PatternPlanner planner(query, *plan, snapshot, invocation, std::move(try_filter));
  if (query.read) plan->read = plan_read(planner, *query.read, {});
  Variables inserted;
  bool has_deleted = false;
  for (const ir::Write& write : query.writes) {
    WritePlan& planned = plan->writes.emplace_back(plan_write(planner, write, inserted));
    planned.may_read_deleted = has_deleted && !planned.pipeline.inputs.empty();
    for (const ir::Statement& statement : write.statements) {
      if (statement.kind != ir::Statement::Kind::kDelete) continue;
      has_deleted = true;
      planned.may_read_deleted |= &statement != &write.statements.back();
    }
  }
  OG_TRY(planner.limits().status());
  plan->size_bytes = sizeof(QueryPlan) + planner.limits().plan_bytes() +
                     plan->writes.capacity() * sizeof(WritePlan);
  for (const ir::Expr& made : plan->expressions) plan->size_bytes += made_up_bytes(made);
  return plan;
}

}  // namespace omnigraph
