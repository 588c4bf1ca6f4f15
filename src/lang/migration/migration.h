#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "lang/migration/migration_step.h"
#include "lang/schema/schema.h"

namespace omnigraph {

struct MigrationPlan {
  std::vector<MigrationStep> steps;
  // The desired schema, in which whatever survives keeps its id and its column, and each key its
  // order. What is new, or is now stored in another way, has a column that the type has never used.
  // A new id is made from its name, so two branches that add the same thing agree on it. Null
  // unless supported.
  SchemaPtr result;

  bool is_supported() const { return result != nullptr; }
  // kInvalidSchema, with each unsupported step's code and reason.
  Status require_supported() const;
};

// Plans the way from the accepted schema to a freshly parsed one, matching types and properties by
// name or by @rename_from. Whether the stored rows allow it is for write/migrate to say.
MigrationPlan plan_migration(const Schema& accepted, const Schema& desired);

// The schema after another graph's commit, from the `steps` and the freshly parsed schema that its
// change feed gives. Unlike a migration it takes any rule, so the rows must be checked against it.
// kInvalidSchema if `accepted` is not what that commit followed.
Result<SchemaPtr> replay_migration(const Schema& accepted, const Schema& desired,
                                   std::span<const MigrationStep> steps);

// An id is made from a name, so branches can give one id to a type with another key or other
// endpoints, or to a property with another kind of value. Returns `before` with other ids for
// those, so that they compare as dropped and added; itself if there are none.
SchemaPtr without_namesakes(const SchemaPtr& before, const Schema& after);

// What changed between two schemas of one graph, matching by id; in either direction, so a step may
// be one that plan_migration would refuse. No step is kUnsupported.
std::vector<MigrationStep> compare_schemas(const Schema& before, const Schema& after);

// Whether the two differ in more than the spelling of their sources.
bool schemas_differ(const Schema& left, const Schema& right);

// The target's schema with the source's changes since the base; kMergeConflict if they clash.
// The target's properties keep their columns where keeps_cells() allows, and the others get fresh
// ones: match by PropertyId.
// Constraints that either side added are not checked against the other side's rows.
Result<SchemaPtr> merge_schemas(const SchemaPtr& base, const SchemaPtr& source,
                                const SchemaPtr& target);

// `schema`, which also never reuses the ids that `other` has retired. Itself if that is so already.
SchemaPtr with_retired_ids(const SchemaPtr& schema, const Schema& other);

// The schema as text, written afresh from its types, without @convert_from.
std::string print_schema(const Schema& schema);

}  // namespace omnigraph
