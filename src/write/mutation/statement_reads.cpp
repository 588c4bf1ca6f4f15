#include "write/mutation/statement_reads.h"

#include <algorithm>
#include <ranges>
#include <variant>

#include "query/plan/analysis.h"
#include "write/write_marks.h"

namespace omnigraph {
namespace {

// A key only names its row, so reading it says nothing of the row's state.
bool is_key_member(const EntityType& type, const Property& property) {
  return std::ranges::count(type.key, property.column) > 0;
}

bool sets_property(const ir::Statement& statement, std::string_view name) {
  using Kind = ir::Statement::Kind;
  if (statement.kind == Kind::kInsert || statement.kind == Kind::kReplace) return true;
  return std::ranges::count(statement.assignments, name, &ir::Assignment::property) > 0;
}

bool unnests_list(const ir::Pattern& pattern);

bool unnests_list(const ir::Relation& relation) {
  if (const auto* unnest = std::get_if<ir::Unnest>(&relation.body)) {
    // `let` binds a node by unnesting a list of one.
    return unnest->list.op != ir::Op::kList || unnest->list.arguments.size() > 1;
  }
  if (const auto* read = std::get_if<ir::Read>(&relation.body)) {
    return !read->distinct && unnests_list(read->pattern);
  }
  const auto* joined = std::get_if<ir::Union>(&relation.body);
  return joined != nullptr && std::ranges::any_of(joined->arms, [](const ir::RelationPtr& arm) {
           return unnests_list(*arm);
         });
}

bool unnests_list(const ir::Pattern& pattern) {
  return std::ranges::any_of(pattern.clauses, [](const ir::Clause& clause) {
    if (const auto* from = std::get_if<ir::From>(&clause)) return unnests_list(*from->relation);
    const auto* optional = std::get_if<ir::Optional>(&clause);
    return optional != nullptr && unnests_list(*optional->pattern);
  });
}

}  // namespace

bool StatementReads::accumulates_over_list(const ir::Query& query, const ir::Pattern& match,
                                           const ir::Statement& update, const EntityType& type) {
  if (!unnests_list(match)) return false;
  StatementReads reads(query);
  Mentions used;
  for (const ir::Assignment& assignment : update.assignments) {
    reads.visit(assignment.value, {});
    used.add(assignment.value);
  }
  reads.visit_sources(match, used);
  return std::ranges::any_of(reads.properties_, [&](const PropertyRead& read) {
    if (std::ranges::count(query.variables[read.variable].types, type.id, &EntityType::id) == 0) {
      return false;
    }
    // Another variable of the type may hold the same row.
    if (read.variable != update.target) return sets_property(update, read.name);
    return !is_key_member(type, type.properties[*type.index_of(read.name)]);
  });
}

void StatementReads::visit_sources(const ir::Pattern& pattern, Mentions& used) {
  for (const ir::Clause& clause : std::views::reverse(pattern.clauses)) {
    if (common_variables(variables_bound_by(clause), used.variables()).empty()) continue;
    if (const auto* let = std::get_if<ir::Let>(&clause)) {
      visit(let->value, {});
      used.add(let->value);
    } else if (const auto* from = std::get_if<ir::From>(&clause)) {
      visit(*from->relation);
      used.add(*from->relation);
    } else if (const auto* optional = std::get_if<ir::Optional>(&clause)) {
      visit_sources(*optional->pattern, used);
    }
  }
}

void StatementReads::add(const ir::Statement& statement) {
  for (const ir::Let& read : statement.row_reads) visit(read.value, {.gives_value = true});
  for (const ir::Assignment& assignment : statement.assignments) {
    visit(assignment.value, {.gives_value = true});
  }
  for (const auto* expr : {&statement.source_id, &statement.target_id, &statement.guard}) {
    if (*expr) visit(**expr, {});
  }
  for (const ir::OrderKey& key : statement.order) visit(key.value, {});
  // These read what the statement leaves, so nothing that it writes depends on them.
  StatementReads returned(*query_);
  for (const ir::Output& output : statement.returning) returned.visit(output.value, {});
  for (const Range& range : returned.ranges_) ranges_.push_back({range.type});
}

void StatementReads::visit(const ir::Expr& expr, Use use) {
  if (expr.op == ir::Op::kProperty) {
    properties_.push_back({expr.index, expr.property, use.gives_value});
  }
  if (expr.op == ir::Op::kMember) note_member(expr, use);
  if ((expr.op == ir::Op::kEqual || expr.op == ir::Op::kIn) && !use.is_negated &&
      !use.gives_value) {
    for (const ir::Expr& side : expr.arguments) note_compared(side);
  }
  use.is_negated |= expr.op == ir::Op::kNot;
  if (expr.block) {
    counts_matches_ |= !use.gives_value && (use.is_negated || ir::is_aggregate(expr.op));
    visit(*expr.block, {use.gives_value, true, use.is_negated});
  }
  for (const ir::Expr& argument : expr.arguments) visit(argument, use);
}

// A node or an edge in a list may be the row of any variable of its type.
void StatementReads::note_member(const ir::Expr& member, Use use) {
  const std::vector<std::string>& tables = member.arguments[0].type.tables;
  const auto has_it = [&](const EntityType* type) {
    return type->index_of(member.property).has_value();
  };
  const auto is_listed = [&](const EntityType* type) {
    return std::ranges::count(tables, type->table_key()) > 0;
  };
  for (ir::VariableId id = 0; id < query_->variables.size() && !tables.empty(); ++id) {
    const std::vector<const EntityType*>& types = query_->variables[id].types;
    if (std::ranges::any_of(types, is_listed) && std::ranges::all_of(types, has_it)) {
      properties_.push_back({id, member.property, use.gives_value});
    }
  }
}

void StatementReads::visit(const ir::Pattern& pattern, Use use) {
  for (const ir::Clause& clause : pattern.clauses) {
    if (const auto* bind = std::get_if<ir::Bind>(&clause)) {
      for (const EntityType* type : query_->variables[bind->variable].types) {
        ranges_.push_back({type->id, use.is_nested});
      }
    } else if (const auto* traverse = std::get_if<ir::Traverse>(&clause)) {
      for (const ir::Hop& hop : traverse->hops) note_followed(*hop.edge, use);
    } else if (const auto* path = std::get_if<ir::Path>(&clause)) {
      for (const ir::Hop& hop : path->traverse.hops) note_followed(*hop.edge, use);
      if (path->edge_condition) visit(*path->edge_condition, use);
      if (path->node_condition) visit(*path->node_condition, use);
      if (path->weight) visit(*path->weight, {.gives_value = true, .is_nested = use.is_nested});
    } else if (const auto* filter = std::get_if<ir::Filter>(&clause)) {
      visit(filter->condition, use);
    } else if (const auto* let = std::get_if<ir::Let>(&clause)) {
      visit(let->value, {.gives_value = true, .is_nested = use.is_nested});
    } else if (const auto* optional = std::get_if<ir::Optional>(&clause)) {
      visit(*optional->pattern, {use.gives_value, true, use.is_negated});
    } else {
      visit(*std::get<ir::From>(clause).relation);
    }
  }
}

void StatementReads::visit(const ir::Relation& relation) {
  // Relations may be shared, so following every use of them could take exponential time.
  if (!relations_.insert(&relation).second) return;
  if (const auto* unnest = std::get_if<ir::Unnest>(&relation.body)) {
    return visit(unnest->list, {.gives_value = true});
  }
  if (const auto* algorithm = std::get_if<ir::Algorithm>(&relation.body)) {
    for (const ir::From* input : algorithm->inputs()) visit(*input->relation);
    for (const EntityType* edge : algorithm->edges) note_followed(*edge, {.is_nested = true});
    return;
  }
  const auto* read = std::get_if<ir::Read>(&relation.body);
  if (read == nullptr) {
    const auto* joined = std::get_if<ir::Union>(&relation.body);
    const auto& arms = joined != nullptr ? joined->arms : std::get<ir::Fusion>(relation.body).arms;
    for (const ir::RelationPtr& arm : arms) visit(*arm);
    return;
  }
  has_limited_relation_ |= read->limit || read->offset;
  visit(read->pattern, {.is_nested = true});
  for (const ir::Output& output : read->outputs) visit(output.value, {.gives_value = true});
  for (const ir::OrderKey& key : read->order) visit(key.value, {});
}

void StatementReads::note_followed(const EntityType& edge, Use use) {
  ranges_.push_back({edge.id, use.is_nested});
  ranges_.push_back({edge.source});
  ranges_.push_back({edge.target});
}

void StatementReads::note_compared(const ir::Expr& expr) {
  using enum ir::Op;
  if (expr.op == kProperty || expr.op == kId || expr.op == kSourceId || expr.op == kTargetId) {
    compared_[expr.index].push_back(&expr);
  }
}

std::optional<Members> StatementReads::naming_columns(ir::VariableId variable,
                                                      const EntityType& type) const {
  const auto entry = compared_.find(variable);
  if (entry == compared_.end()) return std::nullopt;
  std::set<ColumnId> columns;
  for (const ir::Expr* expr : entry->second) {
    if (expr->op == ir::Op::kId) return Members();
    columns.insert(expr->op == ir::Op::kSourceId ? kSourceColumn
                   : expr->op == ir::Op::kTargetId
                       ? kTargetColumn
                       : type.properties[*type.index_of(expr->property)].column);
  }
  const auto are_compared = [&](const Members& members) {
    return !members.empty() &&
           std::ranges::all_of(members, [&](ColumnId column) { return columns.contains(column); });
  };
  // Its ends are the only name that users have for an edge without a key.
  Members key = type.key.empty() ? Members{kSourceColumn, kTargetColumn} : type.key;
  if (are_compared(key)) return key;
  const auto unique = std::ranges::find_if(type.uniques, are_compared);
  return unique != type.uniques.end() ? std::optional(*unique) : std::nullopt;
}

bool StatementReads::names_any_row() const {
  return std::ranges::any_of(compared_, [&](const auto& entry) {
    return std::ranges::any_of(query_->variables[entry.first].types, [&](const EntityType* type) {
      return naming_columns(entry.first, *type).has_value();
    });
  });
}

// Whether it names its target, and reads more of it than that name.
bool StatementReads::tests_named_target(const ir::Statement& statement,
                                        const EntityType& type) const {
  const std::optional<Members> name = naming_columns(statement.target, type);
  return name && std::ranges::any_of(properties_, [&](const PropertyRead& read) {
           if (read.variable != statement.target) return false;
           const Property& property = type.properties[*type.index_of(read.name)];
           return !is_key_member(type, property) && std::ranges::count(*name, property.column) == 0;
         });
}

bool StatementReads::ranges_over(TypeId type) const {
  return std::ranges::find(ranges_, type, &Range::type) != ranges_.end();
}

bool StatementReads::tests_absence(TypeId type) const {
  return std::ranges::any_of(
      ranges_, [&](const Range& range) { return range.type == type && range.is_nested; });
}

std::vector<PropertyId> StatementReads::dependence(const ir::Statement& statement,
                                                   const EntityType& type,
                                                   bool replaces_row) const {
  bool is_dependent = statement.states_a_condition();
  if (statement.is_insert() && !replaces_row) {
    if (is_dependent || !statement.row_reads.empty() || tests_absence(type.id)) return {kWholeRow};
    return {};
  }
  is_dependent |=
      has_limited_relation_ || (counts_matches_ && naming_columns(statement.target, type));
  // With `returning` it hands its rows to its caller, who takes it to be the only one.
  const bool hands_over = !statement.returning.empty();
  if (statement.kind == ir::Statement::Kind::kDelete) {
    if (is_dependent || hands_over || tests_named_target(statement, type)) return {kWholeRow};
    return {};
  }

  const bool singles_out_rows = !is_dependent && (hands_over || names_any_row());
  std::vector<PropertyId> involved;
  for (const Property& property : type.properties) {
    if (is_key_member(type, property)) continue;
    const bool is_set = sets_property(statement, property.name);
    bool is_read = false;
    for (const PropertyRead& read : properties_) {
      if (read.name != property.name) continue;
      const bool is_of_target = read.variable == statement.target;
      // Another variable of the type may hold the same row.
      const bool may_be_of_target =
          std::ranges::count(query_->variables[read.variable].types, type.id, &EntityType::id) > 0;
      const bool reads_what_it_sets = is_set && may_be_of_target;
      // Testing what it sets is a compare-and-set on a row that it names or hands over. Over
      // whichever rows match it is a backfill, which leaves the same rows however often it runs.
      is_dependent |= read.gives_value ? reads_what_it_sets || is_of_target
                                       : reads_what_it_sets && singles_out_rows;
      is_read |= is_of_target;
    }
    if (is_set || is_read) involved.push_back(property.id);
  }
  if (!is_dependent) involved.clear();
  return involved;
}

}  // namespace omnigraph
