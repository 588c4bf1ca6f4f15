#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "lang/source/cursor.h"
#include "lang/syntax/ast.h"

namespace omnigraph::syntax {

// Fills in a file from its source.
Status parse_file(ParsedFile& file);

// The grammar of one query declaration.
class QueryParser {
 public:
  explicit QueryParser(Cursor& cursor) : in_(cursor) {}

  // The cursor must be at the word `query`.
  Status query(QueryDeclaration& declaration, QueryBody& body);

 private:
  using Parse = Result<ExpressionPtr> (QueryParser::*)();

  // parse_query.cpp
  Status parameters(QueryDeclaration& declaration);
  Result<Type> parameter_type();
  Result<Type> object_type();
  Status notes(QueryDeclaration& declaration);
  Result<ProposalClause> proposal(const std::vector<ir::Parameter>& parameters);
  Result<Pattern> match();
  Result<std::unique_ptr<Read>> read(Pattern match);
  Result<std::vector<Item>> items();
  Result<std::vector<OrderKey>> order();
  Result<ExpressionPtr> limit();
  Status writes(std::optional<Pattern> match, std::vector<Write>& writes);
  Status statement(Statement& statement);
  Status statement_ending(Statement& statement);
  Result<std::vector<Entry>> values();
  Status separator();
  bool is_on_same_line() const;

  // parse_pattern.cpp
  Result<std::unique_ptr<Pattern>> block();
  bool at_unknown_operator(const Clause& last) const;
  Result<Clause> clause();
  Result<Clause> binding();
  bool at_traversal() const;
  Result<Clause> traversal();
  Status edges(Traversal& traversal);
  Result<Clause> negated_block();

  // parse_path.cpp
  bool at_path_choice() const;
  ir::Path::Choice path_choice();
  Status hop_bounds(Traversal& traversal);
  Status way_expressions(Traversal& traversal);

  // parse_expression.cpp
  Result<ExpressionPtr> expression();
  Result<ExpressionPtr> junction(std::string_view word, ir::Op op, Parse operand);
  Result<ExpressionPtr> conjunction();
  Result<ExpressionPtr> negation();
  Result<ExpressionPtr> comparison();
  Result<ExpressionPtr> arithmetic(bool is_additive);
  Result<ExpressionPtr> signed_operand();
  Result<ExpressionPtr> subscripted();
  Result<ExpressionPtr> subscript(ExpressionPtr list);
  Result<ExpressionPtr> operand();
  Result<ExpressionPtr> literal();
  Result<ExpressionPtr> list();
  Result<ExpressionPtr> variable_or_field();
  Result<ExpressionPtr> word();
  Result<ExpressionPtr> call();
  Status call_arguments(Expression& call);
  Result<ExpressionPtr> cast();
  Result<ExpressionPtr> case_expression();
  Result<ExpressionPtr> inline_read();
  bool at_reserved_word(size_t ahead = 0) const;
  bool at_infix(std::string_view word) const;
  ExpressionPtr start(Expression::Kind kind) const;
  ExpressionPtr finish(ExpressionPtr expression) const;
  static ExpressionPtr apply(ir::Op op, Name spelling, ExpressionPtr first);

  // Counts a level of nesting until the matching leave(). A failure ends the parse.
  Status enter();
  void leave() { --depth_; }
  Result<ExpressionPtr> nested(Parse parse);

  Cursor& in_;
  size_t depth_ = 0;
  size_t deepest_ = 0;  // the depth of the lowest node of the operator chain being parsed
};

}  // namespace omnigraph::syntax
