#include <algorithm>

#include "lang/check/checker.h"
#include "lang/check/constant_uses.h"

namespace omnigraph::syntax {
namespace {

using WriteKind = ir::Statement::Kind;

ir::Variable row_of(const EntityType& type) {
  using Kind = ir::Variable::Kind;
  return {.kind = type.is_edge() ? Kind::kEdge : Kind::kNode, .types = {&type}};
}

bool is_key_member(const EntityType& type, const Property& property) {
  return std::ranges::find(type.key, property.column) != type.key.end();
}

void collect_properties(const ir::Expr& expr, ir::VariableId owner,
                        std::vector<std::string>& names) {
  if (expr.op == ir::Op::kProperty && expr.index == owner &&
      std::ranges::find(names, expr.property) == names.end()) {
    names.push_back(expr.property);
  }
  for (const ir::Expr& argument : expr.arguments) collect_properties(argument, owner, names);
}

}  // namespace

Result<ir::Write> Checker::write(const Write& written) {
  ir::Write checked;
  write_has_match_ = written.match.has_value();
  if (written.match) {
    scope_.open();
    OG_TRY(pattern(*written.match, checked.match));
  }
  for (const Statement& statement : written.statements) {
    ir::Statement out{.kind = statement.kind};
    OG_TRY(out.is_insert() ? insertion(statement, out) : change(statement, checked.match, out));
    OG_TRY(closing_clauses(statement, out));
    checked.statements.push_back(std::move(out));
  }
  if (written.match) scope_.close();
  return checked;
}

Result<const EntityType*> Checker::written_type(const Name& name) const {
  if (const EntityType* type = schema_.find_table(name.text)) return type;
  return unknown_type("T10", name, "node or edge type", std::nullopt);
}

Status Checker::insertion(const Statement& written, ir::Statement& out) {
  const EntityType& type = *OG_TRY(written_type(written.target));
  if (type.key.empty() && (written.kind != WriteKind::kInsert || written.if_absent)) {
    return refuse("T92", written.span, "`{}` finds its row by key, and `{}` has none",
                  written.if_absent ? "if absent" : source_.text(written.span), type.name);
  }
  out.if_absent = written.if_absent;
  out.target = add_variable(row_of(type));
  if (written.kind == WriteKind::kUpsert) upsert_ = &out;
  OG_TRY(assignments(written, {.place = Context::Place::kValue}, out));
  upsert_ = nullptr;
  OG_TRY(check_complete(written, out));
  if (!written.alias) return {};

  const auto& [name, span] = *written.alias;
  if (scope_.find(name) != nullptr || parameters_.contains(name)) {
    return refuse("T50", span, "`${}` is taken; `as` needs a fresh name", name);
  }
  query_.variables[out.target].name = name;
  scope_.declare(name, {.variable = out.target, .has_binding = true});
  return {};
}

Status Checker::change(const Statement& written, ir::Pattern& match, ir::Statement& out) {
  const Name& target = written.target;
  if (written.targets_variable) {
    const std::optional<VariableId> bound = find_variable(target.text);
    if (!bound && !parameters_.contains(target.text)) return unbound("T6", target);
    if (!bound || !variable(*bound).is_entity()) {
      return refuse("T10", target.span, "`${}` is not a node or an edge", target.text);
    }
    out.target = *bound;
  } else {
    out.target = add_variable(row_of(*OG_TRY(written_type(target))));
  }
  OG_TRY(assignments(written, {.place = Context::Place::kValue, .row = out.target}, out));
  if (!written.where) return {};

  Expr filter =
      OG_TRY(condition(*written.where, {.place = Context::Place::kCondition, .row = out.target}));
  match.clauses.emplace_back(ir::Bind{out.target});
  match.clauses.emplace_back(ir::Filter{std::move(filter)});
  return {};
}

Status Checker::closing_clauses(const Statement& written, ir::Statement& out) {
  const Context values{.place = Context::Place::kValue, .row = out.target};
  if (written.guard) {
    out.guard =
        OG_TRY(condition(*written.guard, {.place = Context::Place::kCondition, .row = out.target}));
    collect_properties(*out.guard, out.target, out.guard_properties);
  }
  OG_TRY(count_columns(written.order.size()));
  for (const OrderKey& key : written.order) {
    Expr value = OG_TRY(expression(*key.value, values));
    OG_TRY(refuse_blob(value, key.value->span));
    value = OG_TRY(order_key(std::move(value), key.value->span));
    out.order.push_back(
        {std::move(value), key.descending, key.nulls_first.value_or(!key.descending)});
  }
  if (written.limit) {
    out.limit = OG_TRY(limit(*written.limit));
  }
  if (written.returning.empty()) return {};
  if (std::exchange(has_returning_, true)) {
    return refuse("Q005", written.span, "only one statement of a mutation may have `returning`");
  }
  return outputs(written.returning, values, out.returning);
}

Status Checker::assignments(const Statement& written, const Context& context, ir::Statement& out) {
  const std::vector<const EntityType*> types = variable(out.target).types;
  const bool is_edge = variable(out.target).kind == ir::Variable::Kind::kEdge;
  const bool is_update = written.kind == WriteKind::kUpdate;
  StringSet assigned;
  for (const Entry& entry : written.values) {
    const auto& [name, span] = entry.field;
    const bool is_source = is_edge && (name == "from" || name == "@src");
    const bool is_target = is_edge && (name == "to" || name == "@dst");
    if (!assigned.insert(is_source ? "@src" : is_target ? "@dst" : name).second) {
      return refuse("T13", span, "`{}` is assigned twice", name);
    }
    if (is_source || is_target) {
      if (is_update) return refuse("T93", span, "cannot update an edge's endpoint");
      (is_source ? out.source_id : out.target_id) =
          OG_TRY(endpoint(entry, is_source ? types[0]->source : types[0]->target, context));
      continue;
    }
    if (name == "@id") return refuse("T11", span, "the engine assigns `@id`; a write cannot");
    if (types.empty())
      return refuse("T11", span, "no edge type joins these ends, so none has that");

    Expr value;
    for (const EntityType* type : types) {
      const std::optional<size_t> place = type->index_of(name);
      if (!place) return unknown_field("T11", entry.field, *type);
      const Property& property = type->properties[*place];
      if (is_update && is_key_member(*type, property)) {
        return refuse("T93", span, "cannot update @key property '{}'", name);
      }
      Context own = context;
      if (written.kind == WriteKind::kUpsert && !is_key_member(*type, property))
        own.row = out.target;
      value = OG_TRY(assigned_value(*entry.value, *type, property, own));
    }
    if (types.size() > 1) OG_TRY(field(out.target, entry.field, "T6"));
    out.assignments.push_back({name, std::move(value)});
  }
  return {};
}

Result<ir::Expr> Checker::row_field(VariableId row, const Name& name) {
  const bool is_edge = variable(row).kind == ir::Variable::Kind::kEdge;
  Name meant = name;
  if (is_edge && name.text == "from") meant.text = "@src";
  if (is_edge && name.text == "to") meant.text = "@dst";
  Expr read = OG_TRY(field(row, meant, "T11"));
  ++row_fields_read_;
  if (upsert_ == nullptr) return read;

  read.type.nullable = true;  // the row may be new
  std::vector<ir::Let>& reads = upsert_->row_reads;
  const auto earlier = std::ranges::find(reads, read, &ir::Let::value);
  if (earlier != reads.end()) return use_variable(earlier->variable);
  const VariableId id =
      add_variable({.kind = ir::Variable::Kind::kValue, .name = name.text, .type = read.type});
  reads.push_back({id, std::move(read)});
  return use_variable(id);
}

Result<ir::Expr> Checker::assigned_value(const Expression& written, const EntityType& type,
                                         const Property& property, const Context& context) {
  const std::string owner = fmt::format("{}.{}", type.name, property.name);
  if (written.kind == Expression::Kind::kLiteral && written.value.is_null()) {
    if (property.is_required()) return refuse("T3", written.span, "{} cannot be null", owner);
    return make_literal(Value(), property.type);
  }
  if (written.kind == Expression::Kind::kList && !property.type.is_vector()) {
    OG_TRY(list(written, context));
  }
  if (is_literal(written)) {
    return make_literal(OG_TRY(fit_literal(source_, written, property.type, owner)), property.type);
  }
  Expr value = OG_TRY(expression(written, context));
  if (value.op != Op::kParameter) OG_TRY(refuse_blob(value, written.span));
  const bool spells_vector = value.op == Op::kList && value.type.element().is_numeric() &&
                             value.arguments.size() == property.type.dimensions;
  if (entity_of(value) == nullptr && (spells_vector || is_assignable(value.type, property.type))) {
    note_assigned_parameters(query_, value, property, owner);
    return value;
  }
  return source_.refuse(
      {"T7", written.span,
       fmt::format("cannot assign {} to {}, which is {}", type_text(value), owner,
                   property.type.text()),
       property.type.is(Scalar::kJson) || value.type.is(Scalar::kJson)
           ? fmt::format("write `cast(x, {})`", Type{.scalar = property.type.scalar,
                                                     .shape = property.type.shape,
                                                     .dimensions = property.type.dimensions}
                                                    .text())
           : ""});
}

Result<ir::Expr> Checker::endpoint(const Entry& entry, TypeId node_type, const Context& context) {
  const Expression& written = *entry.value;
  Expr id = OG_TRY(expression(written, context));
  if (entity_of(id) != nullptr || id.type.is(Scalar::kNode)) {
    const EntityType* wanted = schema_.find(node_type);
    if (column_of({"", id}).types != std::vector{wanted}) {
      return refuse("T5", written.span, "`{}` needs a node of the type `{}`", entry.field.text,
                    wanted->name);
    }
    id = OG_TRY(member(std::move(id), {"@id", written.span}));
  }
  const bool is_null = id.op == Op::kLiteral && id.value.is_null();
  if (id.type.is(Scalar::kString) && !is_null) {
    note_needed_parameters(query_, id, fmt::format("the endpoint '{}'", entry.field.text));
    return id;
  }
  return refuse(is_literal(written) ? "T3" : "T7", written.span,
                "`{}` needs a node or its id, a String, but this is {}", entry.field.text,
                is_null ? "null" : id.type.text());
}

// An upsert may find its row, so only its key is certain to be needed.
Status Checker::check_complete(const Statement& written, const ir::Statement& statement) const {
  const EntityType& type = *variable(statement.target).types.front();
  const auto missing = [&](std::string_view what, std::string_view name) {
    return refuse("T12", written.target.span, "`{}` must provide the {} `{}` of `{}`",
                  source_.text(written.span), what, name, type.name);
  };
  if (type.is_edge() && !statement.source_id) return missing("endpoint", "from");
  if (type.is_edge() && !statement.target_id) return missing("endpoint", "to");
  StringSet assigned;
  for (const ir::Assignment& assignment : statement.assignments)
    assigned.insert(assignment.property);
  for (const Property& property : type.properties) {
    const bool is_needed = statement.kind == WriteKind::kUpsert ? is_key_member(type, property)
                                                                : property.must_be_given();
    if (is_needed && !assigned.contains(property.name)) {
      return missing("required property", property.name);
    }
  }
  return {};
}

}  // namespace omnigraph::syntax
