#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "mcp/example_parts.h"
#include "mcp/guide_examples.h"

namespace omnigraph {
namespace {

// A longer vector is not worth spelling out for an example.
constexpr size_t kLongestSampleVector = 128;

class ReadExamples {
 public:
  using OfType = std::function<std::string(ExampleQuery&, const EntityType&)>;
  using OfProperty = std::function<std::string(ExampleQuery&, const EntityType&, const Property&)>;
  // `name` is the edge type as a pattern spells it.
  using OfEdge = std::function<std::string(ExampleQuery&, const std::string& name,
                                           const EntityType& source, const EntityType& target)>;

  explicit ReadExamples(const ExampleSubject& subject) : subject_(subject) {}

  // Each adds the example for the first type that suits it. The body is empty for one that does
  // not.
  void of_node(std::string_view about, const OfType& body) { add(about, EntityKind::kNode, body); }
  void of_property(std::string_view about, bool (*suits)(const EntityType&, const Property&),
                   const OfProperty& body) {
    of_node(about, [&](ExampleQuery& query, const EntityType& type) {
      const Property* property =
          find_property(type, [&](const Property& each) { return suits(type, each); });
      return property != nullptr ? body(query, type, *property) : "";
    });
  }
  void of_edge(std::string_view about, const OfEdge& body) {
    add(about, EntityKind::kEdge, [&](ExampleQuery& query, const EntityType& edge) {
      const Schema& schema = *subject_.schema;
      return body(query, traversal_name(edge), *schema.find(edge.source),
                  *schema.find(edge.target));
    });
  }
  // Of an edge type that joins a node type to itself.
  void of_loop(std::string_view about,
               const std::function<std::string(ExampleQuery&, const std::string& name,
                                               const EntityType& node)>& body) {
    of_edge(about, [&](ExampleQuery& query, const std::string& name, const EntityType& source,
                       const EntityType& target) {
      return source.id == target.id ? body(query, name, source) : "";
    });
  }

  Json::Array take() { return std::move(examples_); }

 private:
  void add(std::string_view about, EntityKind kind, const OfType& body) {
    for (const EntityType* type : types_in_order(subject_, kind)) {
      ExampleQuery query;
      const std::string text = body(query, *type);
      auto arguments = text.empty() ? std::nullopt : query.arguments(subject_.schema, text);
      if (!arguments) continue;
      if (subject_.branch != "main") arguments->set("branch", subject_.branch);
      examples_.push_back(example_call(about, "query", *std::move(arguments)));
      return;
    }
  }

  const ExampleSubject& subject_;
  Json::Array examples_;
};

bool is_category(const EntityType& /*type*/, const Property& property) {
  return property.type.is_enum() || property.type.is(Scalar::kBool);
}

bool is_moment(const EntityType& /*type*/, const Property& property) {
  return property.type.is(Scalar::kDate) || property.type.is(Scalar::kDateTime);
}

bool is_quantity(const EntityType& type, const Property& property) {
  return property.type.is_numeric() || is_moment(type, property);
}

bool is_vector_property(const EntityType& /*type*/, const Property& property) {
  return property.type.is_vector();
}

// The String most likely to hold prose; null if there is none.
const Property* prose_of(const EntityType& type) {
  const Property* best = nullptr;
  int best_score = -1;
  for (size_t place = 0; place < type.properties.size(); ++place) {
    if (const auto text = type.embedded_text_of(place)) return &type.properties[*text];
    const Property& property = type.properties[place];
    if (!property.type.is(Scalar::kString) || property.type.is_enum()) continue;
    const bool is_indexed = std::ranges::count(type.indexes, Members{property.column}) > 0;
    const int score = is_identifying(type, property) ? 0 : is_indexed ? 2 : 1;
    if (score <= best_score) continue;
    best = &property;
    best_score = score;
  }
  return best;
}

bool is_prose(const EntityType& type, const Property& property) {
  return &property == prose_of(type);
}

std::string words_parameter(ExampleQuery& query) {
  return query.parameter("words", "String", "example words");
}

// Binds $s to a row that has a vector, and $n to the population of its type.
std::string seed_and_population(ExampleQuery& query, const EntityType& type,
                                const Property& vector) {
  return fmt::format("{0}, $s.{1} is not null, let $n = {{ match {{ $x: {2} }} return {{ $x }} }}",
                     query.one_row("$s", type), vector.name, type.name);
}

}  // namespace

Json::Array read_examples(const ExampleSubject& subject) {
  ReadExamples examples(subject);
  examples.of_node("Look at some rows", [](auto&, const EntityType& type) {
    return fmt::format("match {{ $x: {} }} return {{ $x }} limit 5", type.name);
  });
  examples.of_node("Look one up", [](ExampleQuery& query, const EntityType& type) {
    return fmt::format("match {{ {} }} return {{ $x }}", query.one_row("$x", type));
  });
  examples.of_property(
      "Filter and order", is_quantity,
      [](ExampleQuery& query, const EntityType& type, const Property& property) {
        return fmt::format(
            "match {{ $x: {0} }} where $x.{1} >= {2} return {{ $x }} order {{ $x.{1} desc }} "
            "limit 10",
            type.name, property.name, query.sample(type, property, 1, "least_"));
      });
  examples.of_property(
      "Count by group", is_category, [](auto&, const EntityType& type, const Property& property) {
        return fmt::format(
            "match {{ $x: {} }} return {{ $x.{}, count($x) as total }} order {{ total desc }}",
            type.name, property.name);
      });
  examples.of_edge("Follow an edge", [](ExampleQuery& query, const std::string& name,
                                        const EntityType& source, const EntityType&) {
    return fmt::format("match {{ {}, $a {} $b }} return {{ $b }}", query.one_row("$a", source),
                       name);
  });
  examples.of_edge("Follow it backwards, with the edge's own properties",
                   [](ExampleQuery& query, const std::string& name, const EntityType& source,
                      const EntityType& target) {
                     return fmt::format("match {{ {}, $a $e:{} $b }} return {{ $a.{}, $e }}",
                                        query.one_row("$b", target), name, label_of(source));
                   });
  examples.of_edge("Count each node's edges, also where it has none",
                   [](auto&, const std::string& name, const EntityType& source, const auto&) {
                     return fmt::format(
                         "match {{ $a: {} }} return {{ $a.{}, count {{ $a {} $b }} as total }} "
                         "order {{ total desc }} limit 10",
                         source.name, label_of(source), name);
                   });
  examples.of_edge("Nodes that no such edge leads to", [](auto&, const std::string& name,
                                                          const auto&, const EntityType& target) {
    return fmt::format("match {{ $b: {}, not {{ $a {} $b }} }} return {{ $b.{} }} limit 10",
                       target.name, name, label_of(target));
  });
  return examples.take();
}

Json::Array search_examples(const ExampleSubject& subject) {
  ReadExamples examples(subject);
  examples.of_property("Rank by words", is_prose,
                       [](ExampleQuery& query, const EntityType& type, const Property& text) {
                         return fmt::format(
                             "match {{ $x: {0} }} return {{ $x, bm25($x.{1}, {2}) as score }} "
                             "order {{ bm25($x.{1}, {2}) }} limit 10",
                             type.name, text.name, words_parameter(query));
                       });
  examples.of_property("Find a phrase", is_prose,
                       [](ExampleQuery& query, const EntityType& type, const Property& text) {
                         return fmt::format(
                             "match {{ $x: {} }} where phrase($x.{}, {}) return {{ $x }} limit 10",
                             type.name, text.name, words_parameter(query));
                       });
  examples.of_property(
      "The nearest to a vector", is_vector_property,
      [](ExampleQuery& query, const EntityType& type, const Property& vector) {
        if (vector.type.dimensions > kLongestSampleVector) return std::string();
        return fmt::format(
            "match {{ $x: {} }} return {{ $x }} order {{ nearest($x.{}, {}) }} limit 10", type.name,
            vector.name, query.sample(type, vector, 0));
      });
  examples.of_property("Rows like a stored one", is_vector_property,
                       [](ExampleQuery& query, const EntityType& type, const Property& vector) {
                         return fmt::format(
                             "match {{ {0}, from nearest($n, $x.{1}, $s.{1}, k: 10) as $d }} "
                             "return {{ $x, $d as distance }} order {{ distance }}",
                             seed_and_population(query, type, vector), vector.name);
                       });
  examples.of_property(
      "Fuse likeness to a stored row with words", is_vector_property,
      [](ExampleQuery& query, const EntityType& type, const Property& vector) {
        const Property* text = prose_of(type);
        if (text == nullptr) return std::string();
        const std::string seed = seed_and_population(query, type, vector);
        return fmt::format(
            "match {{ {0}, from rrf(nearest($n, $x.{1}, $s.{1}, k: 50), bm25($n, $x.{2}, {3})) "
            "as $r }} return {{ $x, $r as score }} order {{ score desc }} limit 10",
            seed, vector.name, text->name, words_parameter(query));
      });
  return examples.take();
}

Json::Array path_examples(const ExampleSubject& subject) {
  ReadExamples examples(subject);
  examples.of_edge(
      "Two hops: nodes that share a neighbour", [](ExampleQuery& query, const std::string& name,
                                                   const EntityType& source, const EntityType&) {
        return fmt::format(
            "match {{ {0}, $a {1} $m, $b {1} $m, $b != $a }} "
            "return {{ $b.{2}, count($m) as shared }} order {{ shared desc }} limit 10",
            query.one_row("$a", source), name, label_of(source));
      });
  examples.of_loop("Everything within three hops",
                   [](ExampleQuery& query, const std::string& name, const EntityType& node) {
                     return fmt::format("match {{ {}, $a {}{{1,3}} $b }} return {{ $b.{} }}",
                                        query.one_row("$a", node), name, label_of(node));
                   });
  examples.of_loop("A shortest path",
                   [](ExampleQuery& query, const std::string& name, const EntityType& node) {
                     const std::string start = query.one_row("$a", node);
                     return fmt::format(
                         "match {{ {}, {}, $a $p:{}{{1,}} $b }} "
                         "return {{ length($p) as hops, nodes($p).{} as way }}",
                         start, query.one_row("$b", node, 2), name, label_of(node));
                   });
  examples.of_loop("The most central nodes",
                   [](auto&, const std::string& name, const EntityType& node) {
                     return fmt::format(
                         "match {{ from pagerank($x, {}) as $r }} return {{ $x.{}, $r as rank }} "
                         "order {{ rank desc }} limit 10",
                         name, label_of(node));
                   });
  examples.of_loop(
      "The largest connected groups", [](auto&, const std::string& name, const EntityType& node) {
        return fmt::format(
            "match {{ from components($x, {}) as $c }} return {{ $c.{}, count($x) as members }} "
            "order {{ members desc }} limit 10",
            name, label_of(node));
      });
  return examples.take();
}

Json::Array value_examples(const ExampleSubject& subject) {
  ReadExamples examples(subject);
  examples.of_node("Several rows by their ids", [](ExampleQuery& query, const EntityType& type) {
    return fmt::format("match {{ $x: {} }} where $x.@id in {} return {{ $x }}", type.name,
                       query.parameter("ids", "[String]", Json::array({"example-1", "example-2"})));
  });
  examples.of_property(
      "Count by month", is_moment, [](auto&, const EntityType& type, const Property& moment) {
        return fmt::format(
            "match {{ $x: {} }} return {{ date_trunc(\"month\", $x.{}) as month, count(*) }} "
            "order {{ month }}",
            type.name, moment.name);
      });
  examples.of_property(
      "Count a list's elements",
      [](const EntityType&, const Property& each) { return each.type.is_list(); },
      [](auto&, const EntityType& type, const Property& list) {
        return fmt::format(
            "match {{ $x: {}, from unnest($x.{}) as $e }} "
            "return {{ $e as element, count(*) as total }} order {{ total desc }} limit 10",
            type.name, list.name);
      });
  examples.of_property(
      "Filter by a member of Json",
      [](const EntityType&, const Property& each) { return each.type.is(Scalar::kJson); },
      [](ExampleQuery& query, const EntityType& type, const Property& json) {
        return fmt::format("match {{ $x: {} }} where $x.{}[\"kind\"] = {} return {{ $x }} limit 10",
                           type.name, json.name, query.parameter("kind", "String", "example"));
      });
  return examples.take();
}

}  // namespace omnigraph
