#include <algorithm>
#include <memory>
#include <utility>

#include "base/bytes.h"
#include "base/hash_map.h"
#include "base/limits.h"
#include "lang/schema/annotations.h"
#include "lang/schema/schema.h"

// docs/formats/schema.md describes these bytes.
namespace omnigraph {
namespace {

constexpr uint64_t kNewestSchemaFormat = 2;

// The one list of fields, walked by both the encoder and the decoder.
void walk_schema(auto& coder, auto& item) {
  using Item = std::remove_cvref_t<decltype(item)>;
  if constexpr (std::same_as<Item, Annotation>) {
    coder(item.name, item.argument, item.options);
  } else if constexpr (std::same_as<Item, Type>) {
    coder(item.scalar, item.shape, item.nullable, item.dimensions, item.enum_values);
  } else if constexpr (std::same_as<Item, Property>) {
    coder(item.id, item.column, item.name, item.type, item.annotations);
    if (coder.format >= 2) coder(item.default_value, item.first_default, item.conversions);
  } else if constexpr (std::same_as<Item, Conversion>) {
    coder(item.from, item.to, item.expression);
  } else if constexpr (std::same_as<Item, RangeConstraint>) {
    coder(item.column, item.minimum, item.maximum);
  } else if constexpr (std::same_as<Item, CheckConstraint>) {
    coder(item.column, item.pattern);
  } else if constexpr (std::same_as<Item, Interface>) {
    coder(item.name, item.properties);
  } else if constexpr (std::same_as<Item, EntityType>) {
    coder(item.id, item.kind, item.name, item.properties, item.next_column, item.key, item.uniques,
          item.indexes, item.ranges, item.checks, item.interfaces, item.annotations, item.source,
          item.target, item.cardinality.minimum, item.cardinality.maximum);
  } else if constexpr (std::same_as<Item, Schema>) {
    coder(item.types, item.interfaces, item.source, item.retired_ids);
  } else {
    coder(item.first, item.second);
  }
}

template <typename T>
concept SchemaNumber = std::integral<T> || std::is_enum_v<T>;

struct SchemaEncoder {
  ByteWriter out;
  uint64_t format = 1;

  void operator()(const auto&... fields) { (put(fields), ...); }
  void put(const std::string& text) { out.sized(text); }
  void put(const Value& value) { value.encode(out); }
  void put(const EntityTypePtr& type) { put(*type); }
  void put(const std::optional<uint64_t>& number) {
    put(number.has_value());
    if (number) put(*number);
  }
  template <typename T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }
  template <typename T>
  void put(const T& item) {
    if constexpr (SchemaNumber<T>) {
      out.varint(static_cast<uint64_t>(item));
    } else {
      walk_schema(*this, item);
    }
  }
};

struct SchemaDecoder {
  ByteReader in;
  uint64_t format = 1;

  void operator()(auto&... fields) { (get(fields), ...); }
  void get(std::string& text) { text = in.sized(); }
  void get(Value& value) { value = Value::decode(in); }
  void get(EntityTypePtr& type) {
    auto decoded = std::make_shared<EntityType>();
    get(*decoded);
    type = std::move(decoded);
  }
  void get(std::optional<uint64_t>& number) {
    if (in.varint() != 0) number = in.varint();
  }
  template <typename T>
  void get(std::vector<T>& items) {
    for (size_t left = in.count(); left > 0 && in.ok(); --left) get(items.emplace_back());
  }
  template <typename T>
  void get(T& item) {
    if constexpr (SchemaNumber<T>) {
      item = static_cast<T>(in.varint());
    } else {
      walk_schema(*this, item);
    }
  }
};

bool is_sound_default(const Value& value, const Type& type) {
  using enum Value::Kind;
  const auto suits_element = [&](const Value& item) {
    return is_sound_default(item, type.element());
  };
  if (value.is_null()) return true;
  if (type.is_vector())
    return value.kind() == kVector && value.as_vector().size() == type.dimensions;
  if (type.is_list()) {
    return value.kind() == kList && std::ranges::all_of(value.as_list(), suits_element);
  }
  if (type.is(Scalar::kBool)) return value.kind() == kBool;
  if (type.is(Scalar::kU64)) return value.kind() == kUInt;
  if (type.is_float()) return value.kind() == kFloat;
  const bool is_count = type.is_integer() || type.is(Scalar::kDate) || type.is(Scalar::kDateTime);
  return value.kind() == (is_count ? kInt : kString);
}

bool is_sound_property(const Property& property) {
  if (!is_sound_default(property.default_value, property.type)) return false;
  const Type& type = property.type;
  return property.column >= kFirstPropertyColumn &&
         (type.scalar <= Scalar::kBlob || type.is(Scalar::kJson)) && type.shape <= Shape::kVector &&
         type.dimensions <= kMaxVectorDimensions;
}

bool is_sound_type(const EntityType& type, const HashSet<TypeId>& nodes) {
  const auto is_property = [&](ColumnId column) { return type.index_of(column).has_value(); };
  const auto are_members = [&](const Members& members) {
    return std::ranges::all_of(members, [&](ColumnId column) {
      return is_property(column) ||
             (type.is_edge() && (column == kSourceColumn || column == kTargetColumn));
    });
  };
  return type.kind <= EntityKind::kEdge &&
         std::ranges::all_of(type.properties, is_sound_property) &&
         (!type.is_edge() || (nodes.contains(type.source) && nodes.contains(type.target))) &&
         are_members(type.key) && std::ranges::all_of(type.uniques, are_members) &&
         std::ranges::all_of(type.indexes, are_members) &&
         std::ranges::all_of(type.ranges, is_property, &RangeConstraint::column) &&
         std::ranges::all_of(type.checks, is_property, &CheckConstraint::column);
}

}  // namespace

uint64_t format_of_declarations(const Schema& schema) {
  const auto is_newer_property = [](const Property& property) {
    return property.type.is(Scalar::kJson) || !property.default_value.is_null() ||
           !property.first_default.is_null() || !property.conversions.empty() ||
           property.annotation(kFormerText) != nullptr;
  };
  const auto embeds = [](const Property& property) {
    return property.annotation("embed") != nullptr;
  };
  for (const Interface& interface : schema.interfaces) {
    if (std::ranges::any_of(interface.properties, is_newer_property)) return 2;
  }
  for (const EntityTypePtr& type : schema.types) {
    if (std::ranges::any_of(type->properties, is_newer_property)) return 2;
    if (type->is_edge() &&
        (!type->ranges.empty() || !type->checks.empty() || !type->interfaces.empty() ||
         std::ranges::any_of(type->properties, embeds))) {
      return 2;
    }
  }
  return 1;
}

std::string encode_schema(const Schema& schema) {
  OG_ASSERT(schema.format >= format_of_declarations(schema));
  std::string bytes;
  SchemaEncoder encoder{ByteWriter(bytes), schema.format};
  encoder(schema.format, schema);
  return bytes;
}

Result<SchemaPtr> decode_schema(std::string_view bytes) {
  SchemaDecoder decoder{ByteReader(bytes)};
  decoder.format = decoder.in.byte();
  if (decoder.format == 0 || decoder.format > kNewestSchemaFormat) {
    return corrupt("schema", "unknown encoding");
  }
  auto schema = std::make_shared<Schema>();
  schema->format = decoder.format;
  decoder(*schema);
  if (!decoder.in.ok() || !decoder.in.at_end()) return corrupt("schema", "malformed encoding");

  HashSet<TypeId> nodes;
  for (const EntityTypePtr& type : schema->types) {
    if (!type->is_edge()) nodes.insert(type->id);
  }
  for (const EntityTypePtr& type : schema->types) {
    if (!is_sound_type(*type, nodes)) return corrupt("schema", "a type contradicts itself");
  }
  if (schema->format < format_of_declarations(*schema)) {
    return corrupt("schema", "it declares what its format lacks");
  }
  return schema;
}

}  // namespace omnigraph
