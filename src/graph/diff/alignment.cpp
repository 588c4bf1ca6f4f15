#include "graph/diff/alignment.h"

#include <algorithm>
#include <memory>

namespace omnigraph {
namespace {

bool hold_same_values(const Type& left, const Type& right) {
  return left.scalar == right.scalar && left.shape == right.shape &&
         left.dimensions == right.dimensions;
}

bool make_same_ids(const EntityType& left, const EntityType& right) {
  return std::ranges::equal(left.key, right.key, [&](ColumnId in_left, ColumnId in_right) {
    const auto left_place = left.index_of(in_left);
    const auto right_place = right.index_of(in_right);
    if (!left_place || !right_place) return in_left == in_right;
    const Property& one = left.properties[*left_place];
    const Property& other = right.properties[*right_place];
    return one.name == other.name && hold_same_values(one.type, other.type);
  });
}

}  // namespace

std::optional<size_t> place_of(const EntityType& type, const Property& property) {
  const auto place = type.index_of(property.id);
  return place && hold_same_values(type.properties[*place].type, property.type) ? place
                                                                                : std::nullopt;
}

const Table* AlignedSnapshot::table(TypeId type) const {
  for (size_t index = 0; index < schema->types.size(); ++index) {
    if (schema->types[index]->id == type)
      return &snapshot.table(snapshot.schema().types[index]->id);
  }
  return nullptr;
}

AlignedSnapshot SchemaAligner::align(const Snapshot& snapshot) {
  const Schema& own = snapshot.schema();
  if (&own == reference_.get()) return AlignedSnapshot::as_is(snapshot);

  auto aligned = std::make_shared<Schema>(own);
  for (EntityTypePtr& shared : aligned->types) {
    auto type = std::make_shared<EntityType>(*shared);
    if (type->is_edge()) {
      type->source = align_type(own, *own.find(type->source));
      type->target = align_type(own, *own.find(type->target));
    }
    type->id = align_type(own, *type);
    align_properties(*type);
    shared = std::move(type);
  }
  return {snapshot, std::move(aligned)};
}

// An edge type's endpoints are aligned already.
TypeId SchemaAligner::align_type(const Schema& schema, const EntityType& type) {
  if (reference_->find(type.id) != nullptr) return type.id;
  const EntityType* namesake = reference_->find_table(type.table_key());
  if (namesake != nullptr && schema.find(namesake->id) == nullptr &&
      make_same_ids(type, *namesake) && type.source == namesake->source &&
      type.target == namesake->target && type.cardinality == namesake->cardinality) {
    types_.try_emplace(type.id, namesake->id);
  }
  const auto match = types_.find(type.id);
  return match != types_.end() && schema.find(match->second) == nullptr ? match->second : type.id;
}

void SchemaAligner::align_properties(EntityType& type) {
  const EntityType* reference = reference_->find(type.id);
  if (reference == nullptr) return;
  for (Property& property : type.properties) {
    if (reference->index_of(property.id)) continue;
    if (const auto place = reference->index_of(property.name)) {
      const Property& namesake = reference->properties[*place];
      if (!type.index_of(namesake.id) && hold_same_values(property.type, namesake.type)) {
        properties_.try_emplace({type.id, property.id}, namesake.id);
      }
    }
    const auto match = properties_.find({type.id, property.id});
    if (match != properties_.end() && !type.index_of(match->second)) property.id = match->second;
  }
}

}  // namespace omnigraph
