#include "transfer/load/restricted_staging.h"

#include <algorithm>

#include "branch/write_rights.h"

namespace omnigraph {
namespace {

// These depend on no stored row, so a denial tells nothing about one.
Status check_loadable(const Snapshot& snapshot, const EntityType& type, LoadMode mode,
                      const WriteOptions& write) {
  const SchemaPtr& schema = snapshot.shared_schema();
  if (!write.rights.writable.of(schema).shows(type)) return unwritable(write, schema, type);
  const VisibleSchema seen = write.rights.visible.of(schema);
  const bool replaces_rows = mode == LoadMode::kMerge || mode == LoadMode::kOverwrite;
  if (replaces_rows && !seen.shows_all_of(type)) {
    return denied_write(write, &type,
                        fmt::format("it would replace hidden properties of {}; load with the mode "
                                    "upsert or append",
                                    type.name));
  }
  const auto is_needed_and_hidden = [&](const Property& property) {
    return property.must_be_given() && !seen.shows(type, property);
  };
  const auto is_hidden_and_affected = [&](const EntityTypePtr& edge) {
    if (seen.shows(*edge)) return false;
    return mode == LoadMode::kOverwrite ? edge->source == type.id || edge->target == type.id
                                        : edge->source == type.id && edge->cardinality.minimum > 0;
  };
  if (std::ranges::any_of(type.properties, is_needed_and_hidden) ||
      !seen.shows_every_unique_of(type) ||
      std::ranges::any_of(schema->types, is_hidden_and_affected)) {
    return denied_write(
        write, &type,
        fmt::format("loading {} depends on hidden data; write it with a mutation", type.name));
  }
  return {};
}

}  // namespace

Result<StagedInput> stage_within_rights(ChunkReader& reader, const Snapshot& snapshot,
                                        const LoadOptions& options, const WriteOptions& write,
                                        const std::function<void()>& on_chunk) {
  const Snapshot seen = as_seen_by_caller(snapshot, write);
  StagedInput input = OG_TRY(stage_input(reader, seen, options, on_chunk));
  if (write.rights.writable.is_everything()) return input;
  for (const StagedTable& table : input.tables) {
    OG_TRY(check_loadable(snapshot, *snapshot.schema().find(table.type->id), options.mode, write));
  }
  if (seen.shared_schema() == snapshot.shared_schema()) return input;
  return restage_input(input, snapshot, options);
}

}  // namespace omnigraph
