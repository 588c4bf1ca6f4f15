#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/ids.h"
#include "lang/schema/check_pattern.h"
#include "value/type.h"
#include "value/value.h"

namespace omnigraph {

enum class EntityKind : uint8_t { kNode = 0, kEdge = 1 };

// Every table has these columns. Those up to the first property's are the table module's own.
inline constexpr ColumnId kIdColumn{0};
inline constexpr ColumnId kSourceColumn{1};
inline constexpr ColumnId kTargetColumn{2};
inline constexpr ColumnId kFirstPropertyColumn{8};

// The ids of declared types are at least this; smaller ones name internal tables.
inline constexpr TypeId kFirstDeclaredType{uint64_t{1} << 32};

struct Annotation {
  std::string name;  // without the '@'
  Value argument;    // null if there is none
  std::vector<std::pair<std::string, Value>> options;
  bool operator==(const Annotation&) const = default;
};

// A change of a property's type that computed new values from the old ones.
struct Conversion {
  Type from;
  Type to;
  std::string expression;  // GQ, of `$old`; empty if a replica was given only the new values
  bool operator==(const Conversion&) const = default;
};

struct Property {
  PropertyId id{};
  ColumnId column{};
  std::string name;
  Type type;
  std::vector<Annotation> annotations;
  Value default_value;  // null without @default
  // What a merge needs to bring rows from an earlier state of the property up to date: the default
  // when it was added, which the rows that were there got, and its conversions, oldest first.
  Value first_default;
  std::vector<Conversion> conversions;

  const Annotation* annotation(std::string_view annotation_name) const;
  // Whether a row must have a value: not nullable, and not an @embed vector yet to be filled.
  bool is_required() const;
  // Whether a write of a new row must give it.
  bool must_be_given() const { return is_required() && default_value.is_null(); }
  // The name of the analyzer that makes search terms of a String.
  std::string_view analyzer() const;
  bool operator==(const Property&) const = default;
};

// The members of a @key, @unique or @index: properties' columns, kSourceColumn or kTargetColumn.
using Members = std::vector<ColumnId>;

struct RangeConstraint {
  ColumnId column{};
  Value minimum;  // inclusive; null for no bound
  Value maximum;
  bool operator==(const RangeConstraint&) const = default;
};

struct CheckConstraint {
  ColumnId column{};
  std::string pattern;
  LazyCheckPattern lazy;

  const CheckPattern& compiled() const { return lazy.of(pattern); }
  bool operator==(const CheckConstraint&) const = default;
};

struct Cardinality {
  uint64_t minimum = 0;
  std::optional<uint64_t> maximum;
  bool operator==(const Cardinality&) const = default;
};

// A node type or an edge type, with what it takes from interfaces copied in.
struct EntityType {
  TypeId id{};
  EntityKind kind = EntityKind::kNode;
  std::string name;
  std::vector<Property> properties;
  ColumnId next_column = kFirstPropertyColumn;

  Members key;  // in the order in which they make the id; empty without a key
  std::vector<Members> uniques;
  std::vector<Members> indexes;
  std::vector<RangeConstraint> ranges;
  std::vector<CheckConstraint> checks;
  std::vector<std::string> interfaces;
  std::vector<Annotation> annotations;

  // Of an edge type.
  TypeId source{};
  TypeId target{};
  Cardinality cardinality;

  bool is_edge() const { return kind == EntityKind::kEdge; }
  // "node:Task" or "edge:Blocks".
  std::string table_key() const;
  // Places in `properties`.
  std::optional<size_t> index_of(std::string_view property_name) const;
  std::optional<size_t> index_of(ColumnId column) const;
  std::optional<size_t> index_of(PropertyId property) const;
  // The place of the String that the property at `place` embeds, if that is an @embed vector.
  std::optional<size_t> embedded_text_of(size_t place) const;

  bool operator==(const EntityType&) const = default;
};
using EntityTypePtr = std::shared_ptr<const EntityType>;

struct Interface {
  std::string name;
  std::vector<Property> properties;
  bool operator==(const Interface&) const = default;
};

// A checked schema with its ids. Immutable once shared.
struct Schema {
  std::vector<EntityTypePtr> types;  // as declared
  std::vector<Interface> interfaces;
  std::string source;  // text from which `init` makes an equivalent schema
  // The ids of dropped types and properties, sorted, so that a migration never reuses one.
  std::vector<uint64_t> retired_ids;
  // The oldest stored format whose programs can work with this schema and the changes behind it.
  uint64_t format = 1;

  const EntityType* find(TypeId id) const;
  const EntityType* find_node(std::string_view name) const;
  // Ignores case.
  const EntityType* find_edge(std::string_view name) const;
  // "node:Task", "edge:Blocks", or a bare name, which means the node type if there are both.
  const EntityType* find_table(std::string_view key) const;
};
using SchemaPtr = std::shared_ptr<const Schema>;

// Parses and checks a schema and gives everything in it a new id. `file` names it in diagnostics.
Result<SchemaPtr> parse_schema(std::string_view source, std::string_view file,
                               Environment& environment);

// The stored form, ids included. Every process decodes it at start, so that is quick.
std::string encode_schema(const Schema& schema);
Result<SchemaPtr> decode_schema(std::string_view bytes);

// The least Schema::format for what the schema declares.
uint64_t format_of_declarations(const Schema& schema);

// Puts each property's @default into the values of a new row, where `is_given` says it has none.
void fill_defaults(const EntityType& type, std::span<Value> values, const auto& is_given) {
  for (size_t place = 0; place < values.size(); ++place) {
    const Value& fallback = type.properties[place].default_value;
    if (!fallback.is_null() && !is_given(place)) values[place] = fallback;
  }
}

// The id of a row of a keyed type. `values` follow type.properties; the endpoints are an edge's.
std::string derive_id(const EntityType& type, std::span<const Value> values,
                      std::string_view source_id = {}, std::string_view target_id = {});
// Whether any row of the type can have this id.
bool is_possible_id(const EntityType& type, std::string_view id);

}  // namespace omnigraph
