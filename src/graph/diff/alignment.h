#pragma once

#include <map>
#include <optional>
#include <utility>

#include "lang/schema.h"
#include "table/snapshot.h"

namespace omnigraph {

// The place in `type` of a property of another state of that type.
std::optional<size_t> place_of(const EntityType& type, const Property& property);

// A snapshot whose types and properties go by the ids that another schema has for them.
struct AlignedSnapshot {
  Snapshot snapshot;
  SchemaPtr schema;  // the snapshot's own but for the ids, in the same order

  static AlignedSnapshot as_is(const Snapshot& snapshot) {
    return {snapshot, snapshot.shared_schema()};
  }
  // Null if there is no such type.
  const Table* table(TypeId type) const;
};

// Two branches that run the same migration may give different ids to what it adds. Matching by id
// alone would read that as a drop and an unrelated addition, and lose the rows' changes. So
// whatever has an id that the reference lacks, but the same name and form as something there, takes
// that id.
class SchemaAligner {
 public:
  explicit SchemaAligner(SchemaPtr reference) : reference_(std::move(reference)) {}

  // Remembers its matches, so a later snapshot in which one has been renamed still follows it.
  AlignedSnapshot align(const Snapshot& snapshot);

 private:
  TypeId align_type(const Schema& schema, const EntityType& type);
  void align_properties(EntityType& type);

  SchemaPtr reference_;
  std::map<TypeId, TypeId> types_;
  std::map<std::pair<TypeId, PropertyId>, PropertyId> properties_;
};

}  // namespace omnigraph
