#include "lang/lint.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "lang/gq.h"
#include "lang/schema/annotations.h"

namespace omnigraph {
namespace {

// The types that a query may read and write.
class AccessSet {
 public:
  explicit AccessSet(const ir::Query& query) : query_(query) {
    for (const ir::Variable& variable : query.variables) {
      for (const EntityType* type : variable.types) read(*type);
    }
    if (query.read) visit(*query.read);
    for (const ir::Write& write : query.writes) {
      visit(write.match);
      for (const ir::Statement& statement : write.statements) visit(statement);
    }
  }

  TypeNames reads;
  TypeNames writes;

 private:
  void read(const EntityType& type) { reads.emplace(type.kind, type.name); }
  void write(const EntityType& type) {
    read(type);
    writes.emplace(type.kind, type.name);
  }

  void visit(const ir::Statement& statement) {
    const Schema& schema = *query_.schema;
    for (const EntityType* type : query_.variables[statement.target].types) {
      write(*type);
      if (statement.source_id) {
        read(*schema.find(type->source));
        read(*schema.find(type->target));
      }
      if (statement.kind != ir::Statement::Kind::kDelete) continue;
      for (const EntityTypePtr& edge : schema.types) {
        if (edge->source == type->id || edge->target == type->id) write(*edge);
      }
    }
    for (const ir::Assignment& assignment : statement.assignments) visit(assignment.value);
    if (statement.guard) visit(*statement.guard);
    for (const ir::OrderKey& key : statement.order) visit(key.value);
    for (const ir::Output& output : statement.returning) visit(output.value);
  }
  void visit(const ir::Expr& expr) {
    if (expr.block) visit(*expr.block);
    for (const ir::Expr& argument : expr.arguments) visit(argument);
  }
  void visit(const ir::Pattern& pattern) {
    for (const ir::Clause& clause : pattern.clauses) {
      std::visit([this](const auto& alternative) { visit(alternative); }, clause);
    }
  }
  void visit(const ir::Bind& /*bind*/) {}
  void visit(const ir::Traverse& traverse) {
    for (const ir::Hop& hop : traverse.hops) read(*hop.edge);
  }
  void visit(const ir::Path& path) {
    visit(path.traverse);
    for (const ir::Expr* expr : path.expressions()) visit(*expr);
  }
  void visit(const ir::Filter& filter) { visit(filter.condition); }
  void visit(const ir::Let& let) { visit(let.value); }
  void visit(const ir::Optional& optional) { visit(*optional.pattern); }
  void visit(const ir::From& from) { visit(from.relation); }
  void visit(const ir::RelationPtr& relation) {
    std::visit([this](const auto& body) { visit(body); }, relation->body);
  }
  void visit(const ir::Read& body) {
    visit(body.pattern);
    for (const ir::Output& output : body.outputs) visit(output.value);
    for (const ir::OrderKey& key : body.order) visit(key.value);
  }
  void visit(const ir::Unnest& body) { visit(body.list); }
  void visit(const ir::Union& body) {
    for (const ir::RelationPtr& arm : body.arms) visit(arm);
  }
  void visit(const ir::Algorithm& body) {
    for (const ir::From* input : body.inputs()) visit(*input);
    for (const EntityType* edge : body.edges) read(*edge);
  }
  void visit(const ir::Fusion& body) {
    for (const ir::RelationPtr& arm : body.arms) visit(arm);
  }

  const ir::Query& query_;
};

// Which queries update a node type, and which of its properties they set.
struct UpdateCoverage {
  std::set<std::string> queries;
  std::set<std::string> properties;
};
using Coverage = std::map<std::string, UpdateCoverage>;

void note_updates(const ir::Query& query, Coverage& coverage) {
  for (const ir::Write& write : query.writes) {
    for (const ir::Statement& statement : write.statements) {
      const ir::Variable& target = query.variables[statement.target];
      if (statement.kind != ir::Statement::Kind::kUpdate) continue;
      if (target.kind != ir::Variable::Kind::kNode) continue;
      UpdateCoverage& covered = coverage[target.types.front()->name];
      covered.queries.insert(query.name);
      for (const ir::Assignment& assignment : statement.assignments) {
        covered.properties.insert(assignment.property);
      }
    }
  }
}

std::vector<LintFinding> unset_property_findings(const Schema& schema, const Coverage& coverage) {
  std::vector<LintFinding> findings;
  for (const auto& [type, covered] : coverage) {
    std::set<std::string> unset;
    for (const Property& property : schema.find_node(type)->properties) {
      if (property.type.nullable && property.annotation("embed") == nullptr &&
          !covered.properties.contains(property.name)) {
        unset.insert(property.name);
      }
    }
    for (const std::string& name : unset) {
      findings.push_back({"L201",
                          fmt::format("{}.{} is nullable, but no update query sets it", type, name),
                          type,
                          name,
                          {covered.queries.begin(), covered.queries.end()}});
    }
  }
  return findings;
}

void add_annotation_findings(const Schema& schema, std::vector<LintFinding>& findings) {
  const auto add = [&](const std::vector<Annotation>& annotations, const std::string& type,
                       const Property* property) {
    for (const Annotation& annotation : annotations) {
      if (is_known_annotation(annotation.name)) continue;
      const std::string owner = property != nullptr ? type + '.' + property->name : type;
      const std::optional<std::string> fix = annotation_fix(annotation.name);
      findings.push_back({"L202",
                          fmt::format("unknown annotation @{} on {} has no effect{}",
                                      annotation.name, owner, fix ? "; " + *fix : ""),
                          type, property != nullptr ? property->name : ""});
    }
  };
  for (const EntityTypePtr& type : schema.types) {
    add(type->annotations, type->name, nullptr);
    for (const Property& property : type->properties)
      add(property.annotations, type->name, &property);
  }
}

LintedQuery lint_query(const QueryDeclaration& declared, Result<ir::QueryPtr> compiled) {
  LintedQuery linted{declared.name, declared.is_mutation, std::move(compiled)};
  if (declared.is_mutation && declared.parameters.empty()) {
    linted.warnings.emplace_back(
        "mutation declares no params, so it always writes the same values");
  }
  if (!linted.compiled) return linted;
  const ir::Query& query = **linted.compiled;
  for (const ir::Parameter& parameter : query.parameters) {
    if (parameter.is_declared) continue;
    linted.warnings.push_back(
        fmt::format("`${}` is used as a parameter but not declared", parameter.name));
  }
  AccessSet access(query);
  linted.reads = std::move(access.reads);
  linted.writes = std::move(access.writes);
  return linted;
}

}  // namespace

size_t LintReport::error_count() const {
  if (syntax_error) return 1;
  return std::ranges::count_if(queries, [](const LintedQuery& query) { return !query.compiled; });
}

size_t LintReport::warning_count() const {
  size_t count = findings.size();
  for (const LintedQuery& query : queries) count += query.warnings.size();
  return count;
}

LintReport lint_queries(std::string_view source, std::string_view file, const SchemaPtr& schema) {
  const Result<QueryFile> parsed = QueryFile::parse(source, file);
  if (!parsed) return {.syntax_error = parsed.error()};
  LintReport report;
  Coverage coverage;
  for (size_t place = 0; place < parsed->queries().size(); ++place) {
    Result<ir::QueryPtr> compiled = parsed->compile(place, schema);
    if (compiled) note_updates(**compiled, coverage);
    report.queries.push_back(lint_query(parsed->queries()[place], std::move(compiled)));
  }
  report.findings = unset_property_findings(*schema, coverage);
  add_annotation_findings(*schema, report.findings);
  return report;
}

}  // namespace omnigraph
