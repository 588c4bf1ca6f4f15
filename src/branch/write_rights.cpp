#include "branch/write_rights.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "blob/blob_value.h"
#include "lang/migration/migration.h"
#include "table/adjacency.h"
#include "table/table_diff.h"

namespace omnigraph {
namespace {

// Whether it is an @embed vector, which goes when its text does, and that text is writable.
bool follows_writable_text(const VisibleSchema& writable, const EntityType& type, size_t place) {
  const std::optional<size_t> text = type.embedded_text_of(place);
  return text && writable.shows(type, type.properties[*text]);
}

bool may_delete_rows(const VisibleSchema& writable, const EntityType& type) {
  for (size_t place = 0; place < type.properties.size(); ++place) {
    if (!writable.shows(type, type.properties[place]) &&
        !follows_writable_text(writable, type, place)) {
      return false;
    }
  }
  return writable.shows(type);
}

// Which rows of one table a write is to be judged by.
struct RowsToJudge {
  TypeId type{};
  std::optional<std::span<const std::string_view>> ids;  // none for every row that differs
  // Merges and bulk loads may give a row another ordinal without deleting it.
  bool keeps_ordinals = false;
};

// What a write does to one table, whose rows are paired by id.
struct RowsWritten {
  const Snapshot& old_snapshot;
  const Snapshot& new_snapshot;
  const EntityType& type;
  // Of the rows that are there afterwards. A new one has kNoOrdinal in `before`.
  std::vector<Ordinal> before;
  std::vector<Ordinal> after;
  bool deletes_rows = false;

  Status pair_rows(const RowsToJudge& judged) {
    const Table& old_table = old_snapshot.table(type.id);
    const Table& new_table = new_snapshot.table(type.id);
    const auto add = [&](Ordinal was, Ordinal is) {
      // A row that is deleted and inserted again has another ordinal. Comparing its values would
      // tell the caller whether they were the defaults.
      deletes_rows |=
          was != kNoOrdinal && (is == kNoOrdinal || (is != was && judged.keeps_ordinals));
      if (is == kNoOrdinal) return;
      before.push_back(was);
      after.push_back(is);
    };
    if (judged.ids) {
      const std::vector<Ordinal> were = OG_TRY(old_table.find_many(*judged.ids));
      const std::vector<Ordinal> are = OG_TRY(new_table.find_many(*judged.ids));
      for (size_t row = 0; row < were.size(); ++row) add(were[row], are[row]);
    } else {
      for (const DiffCandidate& candidate : OG_TRY(diff_candidates(old_table, new_table))) {
        add(candidate.left, candidate.right);
      }
    }
    if (!judged.keeps_ordinals && !deletes_rows) deletes_rows = OG_TRY(moves_an_edge());
    return {};
  }

  // An edge without a key may keep its id and get other ends. That makes it another edge.
  Result<bool> moves_an_edge() const {
    if (!type.is_edge() || !type.key.empty()) return false;
    for (size_t first = 0; first < before.size(); first += kRowsPerGroup) {
      std::vector<Ordinal> were;
      std::vector<Ordinal> are;
      for (size_t row = first; row < std::min(before.size(), first + kRowsPerGroup); ++row) {
        if (before[row] == kNoOrdinal) continue;
        were.push_back(before[row]);
        are.push_back(after[row]);
      }
      for (const ColumnId end : {kSourceColumn, kTargetColumn}) {
        const Column old_ids = OG_TRY(ids_at_end(old_snapshot, end, were));
        const Column new_ids = OG_TRY(ids_at_end(new_snapshot, end, are));
        if (!std::ranges::equal(old_ids.bytes, new_ids.bytes)) return true;
      }
    }
    return false;
  }

  Result<Column> ids_at_end(const Snapshot& snapshot, ColumnId end,
                            std::span<const Ordinal> edges) const {
    const Column ends = OG_TRY(snapshot.table(type.id).gather(end, edges));
    const std::vector<Ordinal> nodes(ends.words.begin(), ends.words.end());
    return snapshot.table(end == kSourceColumn ? type.source : type.target)
        .gather(kIdColumn, nodes);
  }
};

// Whether old rows keep their values of the property, and new ones have its default.
Result<bool> leaves_alone(const RowsWritten& rows, const Property& property, bool may_be_cleared) {
  const Table& before = rows.old_snapshot.table(rows.type.id);
  const Table& after = rows.new_snapshot.table(rows.type.id);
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
      if (may_be_cleared && new_cells.is_null(row)) continue;
      const Value expected =
          were[row] != kNoOrdinal ? old_cells.value(row, property.type) : property.default_value;
      if (!has_same_content(new_cells.value(row, property.type), expected)) return false;
    }
  }
  return true;
}

Status check_table(const WriteOptions& options, const Snapshot& before, const Snapshot& after,
                   const RowsToJudge& judged) {
  const SchemaPtr& schema = before.shared_schema();
  const EntityType& type = *schema->find(judged.type);
  const VisibleSchema writable = options.rights.writable.of(schema);
  if (writable.shows_all_of(type)) return {};
  if (after.table(type.id).version() == before.table(type.id).version()) return {};
  if (!writable.shows(type)) return unwritable(options, schema, type);
  if (judged.ids && judged.ids->empty()) return {};
  RowsWritten rows{before, after, type};
  OG_TRY(rows.pair_rows(judged));
  if (rows.deletes_rows && !may_delete_rows(writable, type)) {
    return unwritable(options, schema, type);
  }
  for (size_t place = 0; place < type.properties.size(); ++place) {
    const Property& property = type.properties[place];
    if (writable.shows(type, property)) continue;
    if (!OG_TRY(leaves_alone(rows, property, follows_writable_text(writable, type, place)))) {
      return unwritable(options, schema, type);
    }
  }
  return {};
}

Result<bool> has_edges_of(const Snapshot& snapshot, const EntityType& edge, TypeId node_type,
                          std::span<const Ordinal> nodes) {
  for (const Direction direction : {Direction::kForward, Direction::kBackward}) {
    if ((direction == Direction::kForward ? edge.source : edge.target) != node_type) continue;
    AdjacencyReader reader(snapshot.table(edge.id), direction, false);
    OG_TRY(reader.prefetch(nodes));
    for (const Ordinal node : nodes) {
      if (!OG_TRY(reader.of(node)).nodes.empty()) return true;
    }
  }
  return false;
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
  for (const ChangeSummary::TableChanges& changes : summary.tables) {
    if (changes.type < kFirstDeclaredType) continue;
    if (schema->find(changes.type) == nullptr || schema_after.find(changes.type) == nullptr) {
      return denied_write(options, nullptr, "it would change the schema");
    }
    RowsToJudge judged{.type = changes.type,
                       .keeps_ordinals = !changes.in_bulk && !draft.merged_source};
    if (!changes.in_bulk || draft.has_checked_bulk_rights) judged.ids = changes.ids;
    OG_TRY(check_table(options, draft.base.snapshot, draft.editor.snapshot(), judged));
  }
  return {};
}

Status check_segment_rights(const WriteOptions& options, const Snapshot& before,
                            const Snapshot& after, TypeId type) {
  if (options.rights.writable.is_everything()) return {};
  return check_table(options, before, after, {.type = type});
}

Status check_deletion_rights(const Draft& draft, const EntityType& type,
                             std::span<const Ordinal> rows) {
  const WriteRights& rights = draft.options.rights;
  if (rights.writable.is_everything() || rows.empty()) return {};
  const Snapshot& snapshot = draft.editor.snapshot();
  const SchemaPtr& schema = snapshot.shared_schema();
  const VisibleSchema writable = rights.writable.of(schema);
  if (!may_delete_rows(writable, type)) return unwritable(draft.options, schema, type);
  // Hidden edges come last, so a denial tells of one only if nothing else is in the way.
  const VisibleSchema seen = rights.visible.of(schema);
  for (const bool is_seen : {true, false}) {
    for (const EntityTypePtr& edge : schema->types) {
      if (!edge->is_edge() || seen.shows(*edge) != is_seen || may_delete_rows(writable, *edge)) {
        continue;
      }
      if (OG_TRY(has_edges_of(snapshot, *edge, type.id, rows))) {
        return unwritable(draft.options, schema, *edge);
      }
    }
  }
  return {};
}

Status check_size_may_be_told(const Draft& draft) {
  const Visibility& visible = draft.options.rights.visible;
  if (visible.is_everything()) return {};
  const SchemaPtr& schema = draft.editor.snapshot().shared_schema();
  const VisibleSchema seen = visible.of(schema);
  const ChangeSummary summary = OG_TRY(summarize_changes(draft.editor.changes(), "a new commit"));
  for (const ChangeSummary::TableChanges& changes : summary.tables) {
    const EntityType* type = schema->find(changes.type);
    if (type == nullptr || seen.shows_all_of(*type)) continue;
    return denied_write(draft.options, type,
                        "write_max_bytes would measure hidden properties; leave that setting out");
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
