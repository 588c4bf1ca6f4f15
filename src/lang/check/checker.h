#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/hash_map.h"
#include "base/memory_budget.h"
#include "lang/check/scope.h"
#include "lang/ir/ir.h"
#include "lang/syntax/ast.h"
#include "lang/syntax/types.h"

namespace omnigraph::syntax {

// Where an expression stands, which decides what it may hold and the code of its refusal.
struct Context {
  enum class Place : uint8_t { kFilter, kBraces, kOutput, kOrder, kValue, kCondition };

  Place place = Place::kFilter;
  bool in_aggregate = false;
  std::optional<ir::VariableId> row;  // of a write or a path's step: its fields are bare names
  const ir::Read* read = nullptr;     // in `return` and `order`: the read as far as it is checked

  bool in_write() const { return place == Place::kValue || place == Place::kCondition; }
};

// Checks one query against a schema and lowers it to the IR. The first failure ends the check.
class Checker {
 public:
  Checker(const Source& source, ir::Query& query);

  Status check(const QueryBody& body);

 private:
  using Expr = ir::Expr;
  using Op = ir::Op;
  using VariableId = ir::VariableId;
  using CheckedRelationPtr = std::shared_ptr<const CheckedRelation>;

  // checker.cpp
  template <typename... Args>
  Failure refuse(std::string_view code, Span span, fmt::format_string<Args...> message,
                 Args&&... args) const {
    return source_.refuse({code, span, fmt::format(message, std::forward<Args>(args)...), {}});
  }
  Failure unknown(std::string_view code, const Name& name, std::string problem,
                  std::span<const std::string> known) const;
  Failure unknown_type(std::string_view code, const Name& name, std::string_view what,
                       std::optional<EntityKind> kind) const;
  Failure unknown_field(std::string_view code, const Name& field, const EntityType& type) const;
  Failure unbound(std::string_view code, const Name& variable) const;
  VariableId add_variable(ir::Variable variable);
  VariableId declare(const Name& name, ir::Variable variable);
  std::optional<VariableId> find_variable(std::string_view name);
  const ir::Variable& variable(VariableId id) const { return query_.variables[id]; }
  Expr use_variable(VariableId id) const;
  const ir::Variable* entity_of(const Expr& expr) const;
  std::string type_text(const Expr& expr) const;
  Status count_clauses(size_t more);
  static Status count_columns(size_t columns);

  // size.cpp
  Status count_bytes(uint64_t more);
  Status count_written(const Expression& written, const Expr& node);
  Status count_copies(size_t nodes, uint64_t bytes);
  Result<Expr> copy_of(const Expr& expr);
  Status count_use(const CheckedRelation& relation);

  // expression.cpp
  Result<Expr> checked_by_kind(const Expression& written, const Context& context);
  Result<Expr> expression(const Expression& written, const Context& context);
  Result<Expr> condition(const Expression& written, const Context& context);
  Result<std::vector<Expr>> arguments(const Expression& written, const Context& context);
  Result<Expr> list(const Expression& written, const Context& context);
  Result<Expr> bare_variable(const Name& name, const Context& context);
  Result<Expr> variable_field(const Expression& written, const Context& context);
  Result<Expr> bare_name(const Name& name, const Context& context);
  Result<Expr> field(VariableId owner, const Name& name, std::string_view code) const;
  Result<Expr> field_of(const ir::Variable& entity, const Name& name, std::string_view code) const;
  std::string_view unbound_code(const Context& context) const;

  // operators.cpp
  Result<Expr> operation(const Expression& written, const Context& context);
  Result<Expr> logic(const Expression& written, const Context& context);
  Result<Expr> comparison(const Expression& written, std::vector<Expr> sides,
                          const Context& context) const;
  Status check_compared_literal(const Expression& written, const Expr& other,
                                bool is_equality) const;
  Result<Expr> membership(const Expression& written, Expr element, Expr list) const;
  Result<Expr> arithmetic(const Expression& written, std::vector<Expr> operands) const;
  Result<Type> unify(const Expression& written, const std::vector<Expr*>& values) const;

  // functions.cpp
  Result<Expr> call(const Expression& written, const Context& context);
  Status check_arity(const Expression& written, size_t least, size_t most,
                     std::string_view code) const;
  Result<Expr> function(const Expression& written, std::string_view name,
                        std::vector<Expr> given) const;
  Status check_literal_pattern(const Expression& written, const std::string& text);
  Result<Expr> choice(const Expression& written, std::vector<Expr> branches) const;
  Result<Expr> conditional(const Expression& written, Op op, std::vector<Expr> parts) const;
  Result<Expr> coalesce(const Expression& written, std::vector<Expr> values) const;
  Result<Expr> case_with_subject(const Expression& written, const Context& context);
  Result<Expr> cast(const Expression& written, const Context& context);

  // lists.cpp
  Expr as_value(Expr expr) const;
  Result<Expr> subscript(const Expression& written, std::vector<Expr> operands) const;
  Result<Expr> member(Expr owner, const Name& name) const;
  Result<Expr> concatenation(const Expression& written, std::vector<Expr> lists) const;
  Result<Expr> list_function(const Expression& written, Op op, std::vector<Expr> given) const;
  Result<Expr> json_comparison(const Expression& written, std::vector<Expr> sides) const;
  Result<Expr> order_key(Expr value, Span span) const;
  Status unnest(const From& written, ir::Pattern& out);
  Status bind_elements(Expr list, const Name& name, ir::Pattern& out);

  // aggregates.cpp
  Result<Expr> aggregate(const Expression& written, Op op, const Context& context);
  Result<Expr> block(const Expression& written, Op op, const Context& context);
  Result<Expr> aggregate_over(const Expression& written, Op op, Context context);

  // search.cpp
  static bool is_search_filter(const Expression& written);
  static bool is_ranking(const Expression& written);
  Result<Expr> search_filter(const Expression& written, const Context& context);
  Status terms(const Expression& written, Expr& match, const Context& context);
  Result<Expr> searched_field(const Expression& call, const Expression& written);
  Result<Expr> ranker_query(const Expression& call, const Expression& written,
                            const Expr& searched);
  Result<ir::Ranker> ranker(const Expression& written);
  Result<Expr> count_argument(const Expression& written, std::string_view code, int least);
  Result<ir::Ranking> ranking(const Expression& written);
  Result<Expr> returned_score(const Expression& written, const Context& context);

  // pattern.cpp
  Status pattern(const Pattern& written, ir::Pattern& out);
  Status clause(const Binding& written, ir::Pattern& out);
  Status clause(const Traversal& written, ir::Pattern& out);
  Status clause(const Filter& written, ir::Pattern& out);
  Status clause(const Optional& written, ir::Pattern& out);
  Result<VariableId> bind(const Name& name, const EntityType& type);
  Result<Expr> brace_entry(VariableId owner, const Entry& entry);
  std::optional<Traversal> as_traversal(const Expression& written);

  // traversal.cpp
  Result<std::vector<const EntityType*>> named_edges(const Traversal& written) const;
  Status check_shape(const Traversal& written);
  Result<const EntityType*> end_type(const Name& end);
  Result<const EntityType*> bound_type(const Name& end);
  Result<VariableId> bind_end(const Name& end, const EntityType& type, const EntityType* edge);
  Status follow_named(const Traversal& written, const std::vector<const EntityType*>& edges,
                      ir::Traverse& out);
  Status follow_all(const Traversal& written, ir::Traverse& out);

  // path.cpp
  Result<ir::Path> path(const Traversal& written, ir::Traverse traverse, const ir::Variable& edge);
  Result<ir::Path::Choice> path_choice(const Traversal& written) const;
  Result<std::shared_ptr<const Expr>> hop_parameter(const ExpressionPtr& written);
  Result<std::shared_ptr<const Expr>> way_expression(const WayExpression& written, VariableId row,
                                                     bool is_weight);
  void declare_path(const Name& name, ir::Path& path);
  bool is_path_function(const Expression& written);
  Result<Expr> path_function(const Expression& written);

  // algorithm.cpp
  static bool is_algorithm(const Expression& written);
  Result<CheckedRelation> algorithm_relation(const Expression& written);
  Result<std::vector<const EntityType*>> algorithm_edges(const Expression& written) const;
  Status algorithm_population(const Expression* written, const Expression& node,
                              ir::Algorithm& out);
  Result<ir::From> algorithm_input(const Expression& written, const EntityType& type, size_t nodes);
  Status algorithm_option(const Expression& written, ir::Algorithm& out);
  ir::From fresh_columns(const CheckedRelation& source);
  ir::RelationPtr highest_rank_first(const CheckedRelation& ranks);

  // relation.cpp
  Status clause(const Let& written, ir::Pattern& out);
  Status clause(const From& written, ir::Pattern& out);
  Result<VariableId> join_column(const ir::Variable& column, Span span, bool may_join);
  bool is_relation(const Expression& written);
  Result<CheckedRelationPtr> relation(const Expression& written);
  Result<CheckedRelation> inline_relation(const Read& written);
  Result<CheckedRelation> union_relation(const Expression& written);
  Result<CheckedRelation> ranked_relation(const Expression& written);
  Result<CheckedRelation> fused_relation(const Expression& written);
  ir::Read select_from(const CheckedRelation& source);
  ir::Variable column_of(const ir::Output& output) const;

  // read.cpp
  Result<ir::Read> read(const Read& written);
  Status leading_ranking(const Read& written, ir::Read& out);
  Status outputs(const std::vector<Item>& items, const Context& context,
                 std::vector<ir::Output>& out);
  Status check_grouping(const Read& written, const ir::Read& read) const;
  Status order(const Read& written, ir::Read& out);
  Result<Expr> order_value(const Expression& written, const ir::Read& read, bool is_grouped);
  Status refuse_blob(const Expr& value, Span span) const;
  Result<Expr> limit(const Expression& written);

  // write.cpp
  Result<ir::Write> write(const Write& written);
  Status insertion(const Statement& written, ir::Statement& out);
  Status change(const Statement& written, ir::Pattern& match, ir::Statement& out);
  Status closing_clauses(const Statement& written, ir::Statement& out);
  Result<const EntityType*> written_type(const Name& name) const;
  Status assignments(const Statement& written, const Context& context, ir::Statement& out);
  Result<Expr> row_field(VariableId row, const Name& name);
  Result<Expr> assigned_value(const Expression& written, const EntityType& type,
                              const Property& property, const Context& context);
  Result<Expr> endpoint(const Entry& entry, TypeId node_type, const Context& context);
  Status check_complete(const Statement& written, const ir::Statement& statement) const;

  const Source& source_;
  ir::Query& query_;
  const Schema& schema_;
  StringMap<uint32_t> parameters_;
  Scope scope_;
  const Pattern* pattern_ = nullptr;  // the innermost one being checked
  // Inside a block of a write statement: the row whose fields are bare names.
  struct OuterRow {
    VariableId row = 0;
    VariableId first_inner = 0;  // this variable and later ones are the block's own
  };
  std::optional<OuterRow> outer_row_;
  size_t row_fields_read_ = 0;
  ir::Statement* upsert_ = nullptr;  // while its assignments are checked
  bool write_has_match_ = false;
  bool has_returning_ = false;
  size_t clauses_ = 0;  // of the read, or of the write being checked
  size_t written_nodes_ = 0;
  size_t copied_nodes_ = 0;
  size_t pattern_instructions_ = 0;
  MemoryReservation memory_;
};

// An expression that is null when any of its arguments is.
ir::Expr make_expr(ir::Op op, Type type, std::vector<ir::Expr> arguments = {});
ir::Expr make_expr(ir::Op op, Type type, ir::Expr only);
ir::Expr make_expr(ir::Op op, Type type, ir::Expr left, ir::Expr right);
ir::Expr make_literal(Value value, Type type);

std::optional<ir::Op> aggregate_named(std::string_view name);
// Whether it reads a variable, or has a block, which always does.
bool uses_variables(const ir::Expr& expr);

}  // namespace omnigraph::syntax
