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

// The ordinals of rows before and after a write; kNoOrdinal where there is no row.
struct RowsWritten {
  std::vector<Ordinal> before;
  std::vector<Ordinal> after;
};

Result<RowsWritten> rows_written(const Table& before, const Table& after,
                                 const ChangeSummary::TableChanges& changes) {
  RowsWritten rows;
  if (!changes.in_bulk) {
    rows.before = OG_TRY(before.find_many(changes.ids));
    rows.after = OG_TRY(after.find_many(changes.ids));
    return rows;
  }
  for (const DiffCandidate& candidate : OG_TRY(diff_candidates(before, after))) {
    rows.before.push_back(candidate.left);
    rows.after.push_back(candidate.right);
  }
  return rows;
}

// `follows_text`: it is an @embed vector, which goes when its text does, and that text is writable.
Result<bool> leaves_alone(const Draft& draft, const EntityType& type, const Property& property,
                          const RowsWritten& rows, bool follows_text) {
  const Table& before = draft.base.snapshot.table(type.id);
  const Table& after = draft.editor.snapshot().table(type.id);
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
          are[row] == kNoOrdinal || (are[row] != were[row] && !draft.merged_source);
      if (existed && was_deleted) return false;
      if (are[row] == kNoOrdinal) continue;
      const Value expected = existed ? old_cells.value(row, property.type) : property.default_value;
      if (!has_same_content(new_cells.value(row, property.type), expected)) return false;
    }
  }
  return true;
}

Result<bool> is_writable_change(const Draft& draft, const VisibleSchema& writable,
                                const EntityType& type,
                                const ChangeSummary::TableChanges& changes) {
  const Table& before = draft.base.snapshot.table(type.id);
  const Table& after = draft.editor.snapshot().table(type.id);
  if (after.version() == before.version() || writable.shows_all_of(type)) return true;
  if (!writable.shows(type)) return false;
  const RowsWritten rows = OG_TRY(rows_written(before, after, changes));
  for (size_t place = 0; place < type.properties.size(); ++place) {
    const Property& property = type.properties[place];
    if (writable.shows(type, property)) continue;
    const std::optional<size_t> text = type.embedded_text_of(place);
    const bool follows_text = text && writable.shows(type, type.properties[*text]);
    if (!OG_TRY(leaves_alone(draft, type, property, rows, follows_text))) return false;
  }
  return true;
}

}  // namespace

Status check_write_rights(const Draft& draft) {
  const WriteOptions& options = draft.options;
  if (options.rights.writable.is_everything()) return {};
  const ChangeSummary summary = OG_TRY(summarize_changes(draft.editor.changes(), "a new commit"));
  const SchemaPtr& schema = draft.base.snapshot.shared_schema();
  const Schema& schema_after = draft.editor.snapshot().schema();
  if (summary.sets_schema && schemas_differ(*schema, schema_after)) {
    return denied_write(options, nullptr, "it would change the schema");
  }
  const VisibleSchema writable = options.rights.writable.of(schema);
  for (const ChangeSummary::TableChanges& changes : summary.tables) {
    if (changes.type < kFirstDeclaredType) continue;
    const EntityType* type = schema->find(changes.type);
    if (type == nullptr || schema_after.find(changes.type) == nullptr) {
      return denied_write(options, nullptr, "it would change the schema");
    }
    if (!OG_TRY(is_writable_change(draft, writable, *type, changes))) {
      return unwritable(options, schema, *type);
    }
  }
  return {};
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
