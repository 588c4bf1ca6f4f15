#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include "mcp/example_parts.h"
#include "mcp/guide_examples.h"

namespace omnigraph {
namespace {

// A model may run an example as it stands, and a queue's pop would take a real row.
constexpr std::string_view kScratchBranch = "gq-examples";

bool has_pattern(const EntityType& type, const Property& property) {
  return std::ranges::count(type.checks, property.column, &CheckConstraint::column) > 0;
}

// Whether each of its samples is another value, and one that no stored row is likely to have.
bool has_distinct_samples(const EntityType& type, const Property& property) {
  return property.type.is_plain() && !property.type.is_enum() && !property.type.is(Scalar::kBool) &&
         range_of(type, property) == nullptr;
}

bool is_like_a_status(const Property& property) {
  return property.type.enum_values.size() > 1 || property.type.is(Scalar::kBool) ||
         (property.type.is(Scalar::kString) && property.name == "status");
}

// The property that the examples update: at best one like a status. Null if there is none.
const Property* state_of(const EntityType& type) {
  const auto rank = [&](const Property& property) {
    if (is_identifying(type, property) || has_pattern(type, property)) return 0;
    if (is_like_a_status(property)) return property.type.is(Scalar::kBool) ? 3 : 4;
    return property.type.is_plain() ? 2 : 1;
  };
  const auto best = std::ranges::max_element(type.properties, {}, rank);
  return best == type.properties.end() || rank(*best) == 0 ? nullptr : &*best;
}

// What a new row is given. None if samples might break a constraint.
std::optional<std::vector<const Property*>> properties_to_give(const EntityType& type) {
  const Property* state = type.is_edge() ? nullptr : state_of(type);
  std::vector<const Property*> given;
  for (const Property& property : type.properties) {
    const bool has_value = property.is_required() || !property.default_value.is_null();
    if (property.must_be_given() || &property == state ||
        (has_value && is_identifying(type, property))) {
      if (has_pattern(type, property)) return std::nullopt;
      given.push_back(&property);
    }
  }
  const auto keeps_rows_apart = [&](ColumnId column) {
    const std::optional<size_t> place = type.index_of(column);
    // An edge's end is a new node, and a member that is not given is null.
    if (!place || std::ranges::count(given, &type.properties[*place]) == 0) return true;
    return has_distinct_samples(type, type.properties[*place]);
  };
  const auto holds = [&](const Members& members) {
    return members.empty() || std::ranges::any_of(members, keeps_rows_apart);
  };
  if (!holds(type.key) || !std::ranges::all_of(type.uniques, holds)) return std::nullopt;
  if (given.empty() && !type.is_edge()) return std::nullopt;
  return given;
}

// A keyed insert, copied for a row that exists, would lose its other properties.
std::string_view adding_verb(const EntityType& type) {
  return type.key.empty() ? "insert" : "upsert";
}

// Every new row starts in state 0.
size_t variant_in_row(const EntityType& type, const Property* property, size_t row) {
  return property == state_of(type) ? 0 : row;
}

// "a: $a, b: $b" for the new row of this number.
std::vector<std::string> assignments(ExampleQuery& query, const EntityType& type, size_t row,
                                     std::string_view prefix = "") {
  std::vector<std::string> parts;
  for (const Property* property :
       properties_to_give(type).value_or(std::vector<const Property*>())) {
    const size_t variant = variant_in_row(type, property, row);
    parts.push_back(
        fmt::format("{}: {}", property->name, query.sample(type, *property, variant, prefix)));
  }
  return parts;
}

class WriteExamples {
 public:
  explicit WriteExamples(const ExampleSubject& subject) : subject_(subject) {
    for (const EntityTypePtr& type : subject.schema->types) {
      if (type->is_edge() && type->cardinality.minimum > 0) needing_edges_.insert(type->source);
    }
  }

  Json::Array all() && {
    const std::vector<const EntityType*> nodes = types_in_order(subject_, EntityKind::kNode);
    if (nodes.empty()) return {};
    const EntityType& type =
        **std::ranges::max_element(nodes, {}, [&](const auto* each) { return aptness(*each); });
    Json branch = Json::object({{"name", kScratchBranch}});
    examples_.push_back(example_call("Make a branch to try things on", "branch_create",
                                     Json(branch).set("from", subject_.branch)));
    const bool has_rows = can_insert(type) && add_insert(type);
    if (has_rows) add_many_rows(type);
    if (const Property* state = state_of(type)) {
      if (has_rows && state->type.is_plain()) add_claims(type, *state);
      add_update(type, *state);
    }
    add_counter(type);
    for (const EntityType* edge : types_in_order(subject_, EntityKind::kEdge)) {
      if (add_edge(*edge)) break;
    }
    ExampleQuery query;
    add("Delete a node and its edges", query,
        fmt::format("match {{ {} }} delete $x returning {{ $x }}", query.one_row("$x", type)));
    examples_.push_back(example_call("Review the branch", "branch_diff",
                                     Json::object({{"source", kScratchBranch}, {"stat", true}})));
    examples_.push_back(example_call("Throw it away", "branch_delete", std::move(branch)));
    return std::move(examples_);
  }

 private:
  bool can_insert(const EntityType& type) const {
    return !needing_edges_.contains(type.id) && properties_to_give(type).has_value();
  }

  // How many of the examples a type can show, and how briefly.
  int aptness(const EntityType& type) const {
    const Property* state = state_of(type);
    const bool needs_vector = find_property(type, [](const Property& each) {
                                return each.must_be_given() && each.type.is_vector();
                              }) != nullptr;
    return (&type == subject_.preferred ? 32 : 0) + (can_insert(type) ? 16 : 0) +
           (state != nullptr && state->type.is_plain() ? 8 : 0) + (type.key.empty() ? 0 : 4) +
           (needs_vector ? 0 : 2) + (state != nullptr && is_like_a_status(*state) ? 1 : 0);
  }

  bool add(std::string_view about, const ExampleQuery& query, std::string_view body,
           const Json::Object& more_arguments = {}) {
    std::optional<Json> arguments = query.arguments(subject_.schema, body);
    if (!arguments) return false;
    for (const auto& [name, value] : more_arguments) arguments->set(name, value);
    examples_.push_back(example_call(about, "mutate", arguments->set("branch", kScratchBranch)));
    return true;
  }

  bool add_insert(const EntityType& type) {
    ExampleQuery query;
    const bool is_keyed = !type.key.empty();
    return add(
        is_keyed ? "Add a row, and never replace one" : "Add a row, and learn its id", query,
        fmt::format("insert {} {{ {} }}{} returning {{ @id }}", type.name,
                    fmt::join(assignments(query, type, 1), ", "), is_keyed ? " if absent" : ""));
  }

  void add_many_rows(const EntityType& type) {
    std::vector<std::string> fields;
    std::vector<std::string> values;
    Json::Array rows(2);
    for (const Property* property :
         properties_to_give(type).value_or(std::vector<const Property*>())) {
      fields.push_back(fmt::format("{}: {}", property->name, parameter_type(*property)));
      values.push_back(fmt::format("{0}: $r.{0}", property->name));
      for (size_t row = 0; row < rows.size(); ++row) {
        rows[row].set(property->name,
                      sample_value(type, *property, variant_in_row(type, property, row + 2)));
      }
    }
    ExampleQuery query;
    query.parameter("rows", fmt::format("[{{ {} }}]", fmt::join(fields, ", ")), std::move(rows));
    add("Write many rows in one commit", query,
        fmt::format("match {{ from unnest($rows) as $r }} {} {} {{ {} }}", adding_verb(type),
                    type.name, fmt::join(values, ", ")));
  }

  // Both need the rows that were added, which are in state 0.
  void add_claims(const EntityType& type, const Property& state) {
    if (!type.key.empty()) {
      ExampleQuery query;
      const std::string row = query.one_row("$x", type);
      const std::string was = query.sample(type, state, 0, "old_");
      add("Change a row only if it still has a value, as a claim does", query,
          fmt::format("match {{ {0} }} update $x set {{ {1}: {2} }} if $x.{1} = {3} "
                      "returning {{ $x }}",
                      row, state.name, query.sample(type, state, 1, "new_"), was));
    }
    if (!is_like_a_status(state)) return;
    ExampleQuery query;
    const std::string was = query.sample(type, state, 0, "old_");
    add("Take the next row of a queue, or wait for one", query,
        fmt::format("match {{ $x: {0} {{ {1}: {2} }} }} update $x set {{ {1}: {3} }} "
                    "order {{ $x.{4} }} limit 1 returning {{ $x }}",
                    type.name, state.name, was, query.sample(type, state, 1, "new_"),
                    label_of(type)),
        {{"wait", 5}});
  }

  void add_update(const EntityType& type, const Property& state) {
    ExampleQuery read;
    const auto read_step = read.arguments(
        subject_.schema, fmt::format("match {{ {} }} return {{ $x }}", read.one_row("$x", type)));
    ExampleQuery write;
    const std::string row = write.one_row("$x", type);
    const auto write_step = write.arguments(
        subject_.schema, fmt::format("match {{ {} }} update $x set {{ {}: {} }}", row, state.name,
                                     write.sample(type, state, 0, "new_")));
    if (!read_step || !write_step) return;
    examples_.push_back(example_call(
        "Read and update in one commit. Give the read an `if_digest` to require an earlier answer",
        "transaction",
        Json::object(
            {{"steps", Json::array({*read_step, *write_step})}, {"branch", kScratchBranch}})));
  }

  void add_counter(const EntityType& type) {
    const Property* counter = find_property(type, [&](const Property& each) {
      return each.type.is_integer() && !is_identifying(type, each) &&
             range_of(type, each) == nullptr;
    });
    if (counter == nullptr) return;
    ExampleQuery query;
    add("Count up", query,
        fmt::format("match {{ {0} }} update $x set {{ {1}: coalesce($x.{1}, 0) + 1 }} "
                    "returning {{ $x.{1} }}",
                    query.one_row("$x", type), counter->name),
        {{"on_conflict", "retry"}});
  }

  bool add_edge(const EntityType& edge) {
    const EntityType& source = *subject_.schema->find(edge.source);
    const EntityType& target = *subject_.schema->find(edge.target);
    if (!can_insert(source) || !can_insert(target) || !properties_to_give(edge) ||
        edge.cardinality.maximum == 0U) {
      return false;
    }
    ExampleQuery query;
    const std::vector<std::string> of_source = assignments(query, source, 4, "a_");
    const std::vector<std::string> of_target = assignments(query, target, 5, "b_");
    std::vector<std::string> of_edge = assignments(query, edge, 6, "e_");
    of_edge.insert(of_edge.begin(), "from: $a.@id, to: $b.@id");
    return add("Add two nodes and an edge. For stored nodes, pass their ids as Strings", query,
               fmt::format("{} {} {{ {} }} as $a {} {} {{ {} }} as $b insert {} {{ {} }}",
                           adding_verb(source), source.name, fmt::join(of_source, ", "),
                           adding_verb(target), target.name, fmt::join(of_target, ", "), edge.name,
                           fmt::join(of_edge, ", ")));
  }

  const ExampleSubject& subject_;
  std::set<TypeId> needing_edges_;  // node types whose rows cannot be added alone
  Json::Array examples_;
};

}  // namespace

Json::Array write_examples(const ExampleSubject& subject) { return WriteExamples(subject).all(); }

}  // namespace omnigraph
