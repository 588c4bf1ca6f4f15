#include "branch/write_rights.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "blob/blob_value.h"
#include "lang/migration/migration.h"
#include "table/table_diff.h"

namespace omnigraph {
namespace {

// What a write does to one table. Rows are paired by id, with kNoOrdinal where there is none.
struct RowsWritten {
  const Table& old_table;
  const Table& new_table;
  // Merges and bulk loads may give a row another ordinal without deleting it.
  bool keeps_ordinals = true;
  std::vector<Ordinal> before;
  std::vector<Ordinal> after;

  Status pair_rows(const ChangeSummary::TableChanges& changes) {
    if (!changes.in_bulk) {
      before = OG_TRY(old_table.find_many(changes.ids));
      after = OG_TRY(new_table.find_many(changes.ids));
      return {};
    }
    for (const DiffCandidate& candidate : OG_TRY(diff_candidates(old_table, new_table))) {
      before.push_back(candidate.left);
      after.push_back(candidate.right);
    }
    return {};
  }
};

// `follows_text`: it is an @embed vector, which goes when its text does, and that text is writable.
Result<bool> leaves_alone(const RowsWritten& rows, const Property& property, bool follows_text) {
  const Table& before = rows.old_table;
  const Table& after = rows.new_table;
  // A fast-forward takes over its source's columns, which may be numbered otherwise.
  const std::optional<size_t> place_after = after.type().index_of(property.id);
  if (!place_after) return false;
  const ColumnId column_after = after.type().properties[*place_after].column;

  for (size_t first = 0; first < rows.before.size(); first += kRowsPerGroup) {
    const size_t count = std::min<size_t>(kRowsPerGroup, rows.before.size() - first);
    const auto were = std::span(rows.before).subspan(first, count);
    const auto are = std::span(rows.after).subspan(first, count);
    const Column old_cells = OG_TRY(before.gather(property.column, were));
    const Column new_cells = OG_TRY(after.gather(column_after, are));
    for (size_t row = 0; row < count; ++row) {
      if (follows_text && new_cells.is_null(row)) continue;
      const bool existed = were[row] != kNoOrdinal;
      // A row that is deleted and inserted again has another ordinal. Comparing its values would
      // tell the caller whether they were the defaults.
      const bool was_deleted =
          are[row] == kNoOrdinal || (are[row] != were[row] && rows.keeps_ordinals);
      if (existed && was_deleted) return false;
      if (are[row] == kNoOrdinal) continue;
      const Value expected = existed ? old_cells.value(row, property.type) : property.default_value;
      if (!has_same_content(new_cells.value(row, property.type), expected)) return false;
    }
  }
  return true;
}

Status check_table(const WriteOptions& options, const Snapshot& before, const Snapshot& after,
                   const ChangeSummary::TableChanges& changes, bool keeps_ordinals) {
  const SchemaPtr& schema = before.shared_schema();
  const EntityType& type = *schema->find(changes.type);
  const VisibleSchema writable = options.rights.writable.of(schema);
  if (writable.shows_all_of(type)) return {};
  RowsWritten rows{before.table(type.id), after.table(type.id), keeps_ordinals};
  if (rows.new_table.version() == rows.old_table.version()) return {};
  if (!writable.shows(type)) return unwritable(options, schema, type);
  if (!changes.in_bulk && changes.ids.empty()) return {};
  OG_TRY(rows.pair_rows(changes));
  for (size_t place = 0; place < type.properties.size(); ++place) {
    const Property& property = type.properties[place];
    if (writable.shows(type, property)) continue;
    const std::optional<size_t> text = type.embedded_text_of(place);
    const bool follows_text = text && writable.shows(type, type.properties[*text]);
    if (!OG_TRY(leaves_alone(rows, property, follows_text))) {
      return unwritable(options, schema, type);
    }
  }
  return {};
}

}  // namespace

Status check_write_rights(const Draft& draft) {
  const WriteOptions& options = draft.options;
  if (options.rights.writable.is_everything()) return {};
  ChangeSummary summary = OG_TRY(summarize_changes(draft.editor.changes(), "a new commit"));
  const SchemaPtr& schema = draft.base.snapshot.shared_schema();
  const Schema& schema_after = draft.editor.snapshot().schema();
  if (summary.sets_schema && schemas_differ(*schema, schema_after)) {
    return denied_write(options, nullptr, "it would change the schema");
  }
  for (ChangeSummary::TableChanges& changes : summary.tables) {
    if (changes.type < kFirstDeclaredType) continue;
    if (schema->find(changes.type) == nullptr || schema_after.find(changes.type) == nullptr) {
      return denied_write(options, nullptr, "it would change the schema");
    }
    const bool keeps_ordinals = !changes.in_bulk && !draft.merged_source;
    if (draft.has_judged_segments) changes.in_bulk = false;
    OG_TRY(check_table(options, draft.base.snapshot, draft.editor.snapshot(), changes,
                       keeps_ordinals));
  }
  return {};
}

Status check_segment_rights(const WriteOptions& options, const Snapshot& before,
                            const Snapshot& after, TypeId type) {
  if (options.rights.writable.is_everything()) return {};
  return check_table(options, before, after, {.type = type, .in_bulk = true}, false);
}

Failure unwritable(const WriteOptions& options, const SchemaPtr& schema, const EntityType& type) {
  std::string what = "rows that are hidden from the actor";
  if (options.rights.writable.of(schema).shows(type)) {
    what = fmt::format("properties of {} that the actor may not write", type.name);
  } else if (options.rights.visible.of(schema).shows(type)) {
    what = fmt::format("rows of {}, which the actor may not write", type.name);
  }
  return denied_write(options, &type, "it would change " + what);
}

Failure denied_write(const WriteOptions& options, const EntityType* type, std::string_view cause) {
  Json asked = Json::object({{"action", options.rights.action}, {"branch", options.branch}});
  if (type != nullptr) asked.set("type", type->name);
  return Failure(
      make_error(Reason::kForbidden, "policy denied action '{}' on branch {} for actor {}: {}",
                 options.rights.action, in_quotes(options.branch),
                 in_quotes(options.rights.actor.value_or(options.actor.value_or(""))), cause)
          .with(kDeniedDetail, std::move(asked)));
}

Snapshot as_seen_by_caller(const Snapshot& snapshot, const WriteOptions& options) {
  SchemaPtr seen = options.rights.visible.narrow(snapshot.shared_schema());
  if (seen == snapshot.shared_schema()) return snapshot;
  SnapshotEditor editor(snapshot, {});
  editor.set_schema(std::move(seen));
  return editor.snapshot();
}

}  // namespace omnigraph
