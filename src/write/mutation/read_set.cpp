#include "write/mutation/read_set.h"

#include <algorithm>
#include <span>
#include <string>

#include "branch/base_changes.h"
#include "write/draft_checks.h"

namespace omnigraph {
namespace {

std::string stale_read_set(std::string_view what) {
  return fmt::format(
      "another writer changed {} before this write could commit; nothing was written. Send it "
      "again, or have it evaluated again with --on-conflict retry",
      what);
}

// Leaves out the rows that the mutation inserted itself, which differ from attempt to attempt.
Result<std::vector<Ordinal>> matched_in_base(const Table& table, const MatchedRows& matched) {
  const auto entry = matched.find(table.type().id);
  if (entry == matched.end()) return {};
  return distinct_live_rows(table, entry->second);
}

Result<bool> hold_equal_rows(const Table& left, const Table& right, std::span<const Ordinal> rest) {
  while (!rest.empty()) {
    const auto row_group = rest.first(std::min<size_t>(rest.size(), kRowsPerGroup));
    std::vector<Row> before = OG_TRY(left.rows(row_group));
    const std::vector<Row> after = OG_TRY(right.rows(row_group));
    // A mutation cannot read marks, so a rival that changed only those changed nothing for it.
    for (size_t index = 0; index < row_group.size(); ++index)
      before[index].marks = after[index].marks;
    if (before != after) return false;
    rest = rest.subspan(row_group.size());
  }
  return true;
}

}  // namespace

Status ReadSet::check_schema(const Draft& draft) const {
  const BaseChanges changes(base_, followed_others_ ? draft.stored_base() : draft.base);
  if (!changes.changed_types()) return {};
  return changes.schema_conflict(stale_read_set("the schema"));
}

Status ReadSet::check_rows(const Draft& draft, const MatchedRows& matched) const {
  const BranchState& base = followed_others_ ? draft.stored_base() : draft.base;
  const BaseChanges changes(base_, base);
  for (const EntityTypePtr& type : base_.snapshot.schema().types) {
    const Table& before = base_.snapshot.table(type->id);
    const Table& after = base.snapshot.table(type->id);
    const std::vector<Ordinal> first = OG_TRY(matched_in_base(before, matched_));
    const std::vector<Ordinal> again = OG_TRY(followed_others_ ? distinct_live_rows(after, first)
                                                               : matched_in_base(after, matched));
    if (first == again &&
        (!changes.changed(type->id) || OG_TRY(hold_equal_rows(before, after, first)))) {
      continue;
    }
    return changes.table_conflict(*type, stale_read_set("the matching rows of " + type->name));
  }
  return {};
}

}  // namespace omnigraph
