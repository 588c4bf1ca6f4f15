#include <algorithm>
#include <utility>

#include "base/hash_map.h"
#include "base/strings.h"
#include "lang/syntax/parser.h"
#include "lang/syntax/types.h"

namespace omnigraph::syntax {
namespace {

using StatementKind = ir::Statement::Kind;

constexpr size_t kMaxObjectFields = 4096;

std::optional<StatementKind> statement_at(const Cursor& in) {
  if (in.at("insert")) return StatementKind::kInsert;
  if (in.at("update")) return StatementKind::kUpdate;
  if (in.at("delete")) return StatementKind::kDelete;
  if (in.at("upsert")) return StatementKind::kUpsert;
  if (in.at("replace")) return StatementKind::kReplace;
  return std::nullopt;
}

}  // namespace

Status QueryParser::query(QueryDeclaration& declaration, QueryBody& body) {
  const Span first = in_.advance();
  body.name = OG_TRY(in_.expect_name(TokenKind::kName, "the query's name"));
  declaration.name = body.name.text;
  if (in_.at("{")) {
    return in_.source().refuse({"Q002", in_.peek().span,
                                "expected `(`: a query declares its parameters even if it has none",
                                fmt::format("write `query {}()`", declaration.name)});
  }
  OG_TRY(parameters(declaration));
  OG_TRY(notes(declaration));
  const Span clause = in_.peek().span;
  if (in_.accept("as")) declaration.proposal = OG_TRY(proposal(declaration.parameters));
  OG_TRY(in_.expect("{"));

  std::optional<Pattern> pattern;
  if (in_.at("match")) pattern = OG_TRY(match());
  declaration.is_mutation = !pattern || statement_at(in_);
  if (declaration.proposal && !declaration.is_mutation) {
    return in_.refuse(clause, "a read makes no commit, so it takes no `as`");
  }
  if (declaration.is_mutation) {
    OG_TRY(writes(std::move(pattern), body.writes));
  } else {
    body.read = OG_TRY(read(std::move(*pattern)));
  }
  if (!in_.accept("}")) return in_.unexpected("`}`", {"order", "limit", "offset"});
  declaration.text = in_.source().text(in_.since(first));
  return {};
}

Result<ProposalClause> QueryParser::proposal(const std::vector<ir::Parameter>& parameters) {
  if (in_.accept("commit")) return ProposalClause();
  if (!in_.accept("unattached")) {
    return in_.unexpected("`commit` or `unattached branch`", {"commit", "unattached"});
  }
  OG_TRY(in_.expect("branch"));
  ProposalClause clause{.is_unattached = true};
  if (!in_.accept("on")) return clause;
  if (in_.at(TokenKind::kString)) {
    clause.base = OG_TRY(in_.expect_string());
    return clause;
  }
  const Name name =
      OG_TRY(in_.expect_name(TokenKind::kVariable, "a commit's id in quotes, or a parameter"));
  const auto found = std::ranges::find(parameters, name.text, &ir::Parameter::name);
  if (found == parameters.end() || !found->type.is(Scalar::kString) || found->type.nullable) {
    return in_.refuse(name.span, "the commit after `on` must be a parameter of type String",
                      fmt::format("declare `${}: String`", name.text));
  }
  clause.base_parameter = static_cast<size_t>(found - parameters.begin());
  return clause;
}

Status QueryParser::parameters(QueryDeclaration& declaration) {
  OG_TRY(in_.expect("("));
  StringSet names;
  while (!in_.accept(")")) {
    if (!names.empty() && !in_.accept(",")) return in_.unexpected("`,` or `)`");
    const Name name = OG_TRY(in_.expect_name(TokenKind::kVariable, "a parameter such as $name"));
    if (name.text == "__nanograph_now") {
      return in_.source().refuse({"T47", name.span, "this parameter name is reserved", {}});
    }
    if (!names.insert(name.text).second) {
      return in_.refuse(name.span, fmt::format("parameter ${} is declared twice", name.text));
    }
    OG_TRY(in_.expect(":"));
    ir::Parameter& parameter = declaration.parameters.emplace_back();
    parameter.name = name.text;
    parameter.type = OG_TRY(parameter_type());
    if (!in_.accept("=")) continue;
    if (parameter.type.nullable && in_.accept("null")) continue;
    const ExpressionPtr constant = OG_TRY(signed_operand());
    if (!is_literal(*constant)) return in_.refuse(constant->span, "a default must be a literal");
    parameter.default_value =
        OG_TRY(fit_literal(in_.source(), *constant, parameter.type, '$' + name.text));
  }
  return {};
}

Result<Type> QueryParser::parameter_type() {
  const size_t name_at = in_.at("[") ? 1 : 0;
  if (in_.at("{", name_at)) return object_type();
  const std::string_view name = in_.text(name_at);
  if (!in_.at(TokenKind::kTypeName, name_at) || in_.at("Vector", name_at) || scalar_named(name)) {
    return in_.expect_type();
  }
  std::vector<std::string> known = {"Vector"};
  for (uint8_t scalar = 0; scalar <= std::to_underlying(Scalar::kJson); ++scalar) {
    known.emplace_back(scalar_name(Scalar{scalar}));
  }
  std::string fix = suggestion(name, known);
  if (fix.empty()) fix = "an object declares its fields, as in `[{ name: String, year: I32? }]`";
  return in_.source().refuse({"T48", in_.peek(name_at).span,
                              fmt::format("unknown parameter type {}", in_quotes(name)),
                              std::move(fix)});
}

// `{ name: Type, … }`, or a list of those.
Result<Type> QueryParser::object_type() {
  // A list and an object are each a level of the value.
  OG_TRY(enter());
  OG_TRY(enter());
  Type type{.scalar = Scalar::kObject, .shape = in_.accept("[") ? Shape::kList : Shape::kScalar};
  in_.advance();
  StringSet names;
  do {
    const Name name = OG_TRY(in_.expect_name(TokenKind::kName, "a field's name"));
    if (!names.insert(name.text).second) {
      return in_.refuse(name.span, fmt::format("the field `{}` is declared twice", name.text));
    }
    if (names.size() > kMaxObjectFields) {
      return over_limit("fields of an object", kMaxObjectFields, names.size());
    }
    OG_TRY(in_.expect(":"));
    if (in_.at("Blob")) return in_.unexpected("String, which can be assigned to a Blob");
    Type declared = OG_TRY(parameter_type());
    type.fields.push_back({name.text, std::move(declared)});
    in_.accept(",");
  } while (!in_.accept("}"));
  if (type.is_list()) OG_TRY(in_.expect("]"));
  type.nullable = in_.accept("?");
  leave();
  leave();
  return type;
}

Status QueryParser::notes(QueryDeclaration& declaration) {
  while (in_.at("@description") || in_.at("@instruction")) {
    auto& note = in_.at("@description") ? declaration.description : declaration.instruction;
    const Name name = in_.take_name();
    if (note) return in_.refuse(name.span, fmt::format("@{} is written twice", name.text));
    OG_TRY(in_.expect("("));
    note = OG_TRY(in_.expect_string());
    OG_TRY(in_.expect(")"));
  }
  return {};
}

Result<Pattern> QueryParser::match() {
  in_.advance();
  std::unique_ptr<Pattern> pattern = OG_TRY(block());
  if (in_.accept("where")) pattern->clauses.emplace_back(Filter{OG_TRY(expression())});
  return std::move(*pattern);
}

Result<std::unique_ptr<Read>> QueryParser::read(Pattern match) {
  auto parsed = std::make_unique<Read>();
  parsed->match = std::move(match);
  if (!in_.accept("return")) return in_.unexpected("`return`", {"return", "where"});
  parsed->distinct = in_.accept("distinct");
  parsed->items = OG_TRY(items());
  if (in_.accept("order")) parsed->order = OG_TRY(order());
  if (in_.accept("offset")) parsed->offset = OG_TRY(limit());
  if (in_.accept("limit")) parsed->limit = OG_TRY(limit());
  if (!parsed->offset && in_.accept("offset")) parsed->offset = OG_TRY(limit());
  return parsed;
}

Result<std::vector<Item>> QueryParser::items() {
  std::vector<Item> parsed;
  if (!in_.accept("{")) return in_.unexpected_with_fix("`{`", "write `return { $x.name }`");
  do {
    Item& item = parsed.emplace_back();
    item.value = OG_TRY(expression());
    if (in_.accept("as")) {
      if (at_reserved_word()) {
        return in_.refuse(
            in_.peek().span,
            fmt::format("`{}` is a reserved word and cannot be an alias", in_.text()));
      }
      item.alias = OG_TRY(in_.expect_name(TokenKind::kName, "an alias"));
    }
    // Without a comma, these read as a title for the column, a sign, a call or a product.
    const bool may_continue =
        in_.at("-") ||
        (!item.alias && (in_.at("(") || in_.at(TokenKind::kString) || in_.at(TokenKind::kInteger) ||
                         in_.at(TokenKind::kFloat) || in_.at("true") || in_.at("false")));
    if (may_continue && is_on_same_line()) return in_.unexpected("an operator, `as`, `,` or `}`");
    OG_TRY(separator());
  } while (!in_.accept("}"));
  return parsed;
}

Result<std::vector<OrderKey>> QueryParser::order() {
  std::vector<OrderKey> keys;
  OG_TRY(in_.expect("{"));
  do {
    OrderKey& key = keys.emplace_back();
    key.value = OG_TRY(expression());
    if (key.value->is_call("nearest") && (in_.at("asc") || in_.at("desc"))) {
      return in_.unexpected("`,` or `}`: `nearest` takes no direction");
    }
    key.descending = !in_.accept("asc") && in_.accept("desc");
    if (in_.accept("nulls")) {
      key.nulls_first = in_.accept("first");
      if (!*key.nulls_first && !in_.accept("last")) return in_.unexpected("`first` or `last`");
    }
  } while (in_.accept(",") && !in_.at("}"));
  if (!in_.accept("}")) return in_.unexpected("`,` or `}`", {"asc", "desc"});
  return keys;
}

Result<ExpressionPtr> QueryParser::limit() {
  if (in_.at(TokenKind::kInteger)) return literal();
  if (in_.at(TokenKind::kVariable) && !in_.at(".", 1)) return variable_or_field();
  return in_.unexpected("a number of rows, or a parameter");
}

Status QueryParser::writes(std::optional<Pattern> first_match, std::vector<Write>& parsed) {
  if (first_match) parsed.push_back({std::move(first_match), {}});
  do {
    if (in_.at("match")) parsed.push_back({OG_TRY(match()), {}});
    Statement next;
    OG_TRY(statement(next));
    const bool follows_match = !parsed.empty() && parsed.back().match;
    if (follows_match && next.where && parsed.back().statements.empty()) {
      return in_.refuse(next.target.span, "after `match`, an update or a delete names a variable");
    }
    // A statement with its own `where` ends the reach of the `match` above it.
    if (!follows_match || next.where) parsed.emplace_back();
    parsed.back().statements.push_back(std::move(next));
  } while (!in_.at("}"));
  return {};
}

Status QueryParser::statement(Statement& parsed) {
  const std::optional<StatementKind> kind = statement_at(in_);
  if (!kind) {
    return in_.unexpected(
        "`match`, `insert`, `upsert`, `replace`, `update` or `delete`",
        {"match", "insert", "upsert", "replace", "update", "delete", "returning"});
  }
  parsed.kind = *kind;
  parsed.span = in_.advance();
  const bool finds_rows = kind == StatementKind::kUpdate || kind == StatementKind::kDelete;
  parsed.targets_variable = finds_rows && in_.at(TokenKind::kVariable);
  parsed.target = parsed.targets_variable
                      ? in_.take_name()
                      : OG_TRY(in_.expect_name(TokenKind::kTypeName, "a type name"));
  if (kind == StatementKind::kUpdate) OG_TRY(in_.expect("set"));
  if (kind != StatementKind::kDelete) parsed.values = OG_TRY(values());

  if (finds_rows) {
    OG_TRY(statement_ending(parsed));
  } else {
    parsed.if_absent = kind == StatementKind::kInsert && in_.accept("if");
    if (parsed.if_absent) OG_TRY(in_.expect("absent"));
    if (in_.accept("as")) {
      parsed.alias = OG_TRY(in_.expect_name(TokenKind::kVariable, "a variable for the new row"));
    }
  }
  if (in_.accept("returning")) parsed.returning = OG_TRY(items());
  return {};
}

Status QueryParser::statement_ending(Statement& parsed) {
  if (!parsed.targets_variable) {
    OG_TRY(in_.expect("where"));
    parsed.where = OG_TRY(expression());
  }
  if (in_.accept("if")) parsed.guard = OG_TRY(expression());
  if (in_.accept("order")) parsed.order = OG_TRY(order());
  if (in_.accept("limit")) parsed.limit = OG_TRY(limit());
  return {};
}

Result<std::vector<Entry>> QueryParser::values() {
  std::vector<Entry> entries;
  if (!in_.accept("{")) {
    return in_.unexpected_with_fix("`{`",
                                   R"(values go in braces: `update Type set { name: "a" }`)");
  }
  do {
    Entry& entry = entries.emplace_back();
    entry.field = OG_TRY(in_.expect_field());
    OG_TRY(in_.expect(":"));
    if (in_.at("null")) {
      entry.value = start(Expression::Kind::kLiteral);
      entry.value->type.nullable = true;
      in_.advance();
    } else {
      entry.value = OG_TRY(expression());
    }
    OG_TRY(separator());
  } while (!in_.accept("}"));
  return entries;
}

// Commas are optional between the items of a return, a pattern or a write. So text that we do not
// read as one item, such as `'it''s'`, could pass for two, and is refused here.
Status QueryParser::separator() {
  if (in_.accept(",") || in_.at("}") || in_.at(TokenKind::kEnd)) return {};
  const uint32_t end = in_.since({}).end;
  const bool touches = in_.peek().span.begin == end && in_.source().text()[end - 1] != '}';
  return touches ? Status(in_.unexpected("`,` or `}`")) : Status();
}

// Whether the next token is on the line where the last one ended.
bool QueryParser::is_on_same_line() const {
  const std::string_view gap = in_.source().text({in_.since({}).end, in_.peek().span.begin});
  return gap.find_first_of("\r\n") == std::string_view::npos;
}

}  // namespace omnigraph::syntax
