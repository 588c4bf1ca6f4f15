#include "history/merge/fast_forward.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "history/diff/rows.h"
#include "lang/migration/migration.h"

namespace omnigraph {
namespace {

bool is_same_table(const Snapshot& left, const Snapshot& right, const EntityType& type) {
  const EntityType* in_left = left.schema().find(type.id);
  return in_left != nullptr && *in_left == type &&
         left.table(type.id).last_commit() == right.table(type.id).last_commit();
}

// What deleted rows leave behind.
constexpr std::array kTombstoneTables = {kDeletedStreamTable, kDetachedMarksTable};

bool have_same_tombstones(const Snapshot& left, const Snapshot& right) {
  return std::ranges::all_of(kTombstoneTables, [&](TypeId id) {
    return left.table(id).last_commit() == right.table(id).last_commit();
  });
}

// Marks alone are no change that a user can see.
bool look_alike(const RowVersion& left, const RowVersion& right) {
  return left.entity == right.entity && left.stream == right.stream;
}

Result<bool> rows_differ(const Draft& draft, const Snapshot& right, const EntityType& type) {
  const Snapshot& left = draft.base.snapshot;
  const Table* table = find_declared_table(left, type.id);
  const uint64_t rows_before = table != nullptr ? table->row_count() : 0;
  const uint64_t rows_after = right.table(type.id).row_count();
  // If other commits come first, this becomes a three-way merge of at least that many rows.
  OG_TRY(draft.check_size(std::max(rows_before, rows_after) - std::min(rows_before, rows_after)));
  if (table == nullptr || table->type() != type || rows_before != rows_after) return true;
  std::vector<std::string> ids;
  OG_TRY(append_changed_ids(left, right, type.id, ids));
  OG_TRY(draft.check_size(ids.size()));
  // The first candidate nearly always differs.
  size_t batch = 1;
  for (std::span<const std::string> rest = ids; !rest.empty(); batch = kRowsPerComparison) {
    const auto some = rest.first(std::min(batch, rest.size()));
    rest = rest.subspan(some.size());
    const std::vector<RowVersion> before = OG_TRY(read_versions(left, type, some));
    const std::vector<RowVersion> after = OG_TRY(read_versions(right, type, some));
    if (!std::ranges::equal(before, after, look_alike)) return true;
  }
  return false;
}

}  // namespace

bool hold_same_tables(const Snapshot& left, const Snapshot& right) {
  return !schemas_differ(left.schema(), right.schema()) && have_same_tombstones(left, right) &&
         std::ranges::all_of(right.schema().types, [&](const EntityTypePtr& type) {
           return is_same_table(left, right, *type);
         });
}

Status adopt_snapshot(const Snapshot& source, Draft& draft) {
  draft.relies_on = Reliance::kWholeBranch;
  SnapshotEditor& editor = draft.editor;
  const Snapshot& before = draft.base.snapshot;
  const auto is_same_type = [](const auto& left, const auto& right) { return *left == *right; };
  const SchemaPtr schema = with_retired_ids(source.shared_schema(), before.schema());
  // Even equivalent schemas may differ in their columns and in the ids that they have retired.
  if (schemas_differ(before.schema(), *schema) ||
      before.schema().retired_ids != schema->retired_ids ||
      !std::ranges::equal(before.schema().types, schema->types, is_same_type)) {
    editor.set_schema(schema);
  }
  editor.inherit_format(source);
  for (const EntityTypePtr& type : source.schema().types) {
    if (is_same_table(before, source, *type)) continue;
    editor.adopt(source.table(type->id), OG_TRY(rows_differ(draft, source, *type)));
  }
  for (const TypeId id : kTombstoneTables) {
    if (before.table(id).last_commit() != source.table(id).last_commit())
      editor.adopt(source.table(id), true);
  }
  return {};
}

}  // namespace omnigraph
