#include "lang/syntax/bound_names.h"

#include <utility>
#include <variant>

#include "lang/syntax/parser.h"

namespace omnigraph::syntax {
namespace {

struct BoundNameFinder {
  void operator()(const Name& bound) { names.insert(bound.text); }
  void operator()(const Expression& expression) {
    visit(expression.arguments, expression.block, expression.read);
    // The columns of a relation become variables.
    if (!expression.read) return;
    for (const Item& item : expression.read->items) visit(item.alias);
  }
  void operator()(const Entry& entry) { visit(entry.value); }
  void operator()(const Item& item) { visit(item.value); }
  void operator()(const OrderKey& key) { visit(key.value); }
  void operator()(const WayExpression& way) { visit(way.variable, way.value); }
  void operator()(const Binding& binding) { visit(binding.variable, binding.entries); }
  void operator()(const Traversal& hop) {
    visit(hop.left, hop.right, hop.edge_variable, hop.every_edge, hop.every_node, hop.weight);
  }
  void operator()(const Filter& filter) { visit(filter.condition); }
  void operator()(const Optional& optional) { visit(optional.pattern); }
  void operator()(const Let& let) { visit(let.variable, let.value); }
  void operator()(const From& from) { visit(from.relation, from.alias); }
  void operator()(const Pattern& pattern) {
    for (const Clause& clause : pattern.clauses) std::visit(*this, clause);
  }
  void operator()(const Read& read) { visit(read.match, read.items, read.order); }
  void operator()(const Statement& write) {
    visit(write.values, write.where, write.alias, write.guard, write.order, write.returning);
  }
  void operator()(const Write& write) { visit(write.match, write.statements); }
  void operator()(const QueryBody& body) { visit(body.read, body.writes); }

  template <typename Part>
  void operator()(const std::vector<Part>& parts) {
    for (const Part& part : parts) visit(part);
  }
  template <typename Part>
  void operator()(const std::unique_ptr<Part>& part) {
    if (part) visit(*part);
  }
  template <typename Part>
  void operator()(const std::optional<Part>& part) {
    if (part) visit(*part);
  }
  template <typename... Parts>
  void visit(const Parts&... parts) {
    ((*this)(parts), ...);
  }

  std::set<std::string> names;
};

}  // namespace

std::set<std::string> bound_names(std::string_view source) {
  Result<Source> opened = Source::open(source, {}, Language::kQuery);
  if (!opened) return {};
  ParsedFile file{*std::move(opened)};
  BoundNameFinder finder;
  if (parse_file(file)) finder.visit(file.bodies);
  return std::move(finder.names);
}

}  // namespace omnigraph::syntax
