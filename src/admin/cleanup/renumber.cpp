#include "admin/cleanup/renumber.h"

#include <algorithm>
#include <array>
#include <set>

#include "branch/branch_table.h"

namespace omnigraph {
namespace {

constexpr std::array kTablesOfDeletedRows = {kDeletedStreamTable, kDetachedMarksTable};
constexpr Ordinal kLeastOrdinalsToRenumber = Ordinal{1} << 24;

// The branch's writers wait while the live rows are copied, so that is done seldom and for few.
bool is_worth_renumbering(const Table& table) {
  constexpr uint64_t kOrdinalsPerRow = 1024;
  return table.ordinal_limit() >= kLeastOrdinalsToRenumber &&
         table.row_count() * kOrdinalsPerRow <= table.ordinal_limit();
}

Status renumber_tables(SnapshotEditor& editor) {
  for (const TypeId type : kTablesOfDeletedRows) {
    const Table table = editor.snapshot().table(type);
    if (!is_worth_renumbering(table)) continue;
    editor.clear(type);
    // A table that has never had an ordinal does not count towards the branch's format.
    OG_TRY(editor.reserve(type, 1));
    for (size_t index = 0; index < table.row_group_count(); ++index) {
      for (const Row& row : OG_TRY(table.rows(OG_TRY(table.row_group(index)).ordinals))) {
        OG_TRY(editor.add(type, row));
      }
    }
  }
  return {};
}

}  // namespace

Status renumber_records_of_deleted_rows(Graph& graph, const std::vector<KeptLog>& logs,
                                        const Interrupt& interrupt) {
  // Not by their rows, which this cleanup may have erased since it read these heads.
  std::set<BranchId> worn;
  for (const KeptLog& log : logs) {
    const auto has_used_many = [&](TypeId type) {
      return log.head->state->snapshot.table(type).ordinal_limit() >= kLeastOrdinalsToRenumber;
    };
    if (std::ranges::any_of(kTablesOfDeletedRows, has_used_many)) worn.insert(log.id());
  }
  if (worn.empty()) return {};
  for (const BranchRecord& record : OG_TRY(graph.branch_table().live_records())) {
    if (!worn.contains(record.id)) continue;
    const OpenBranchPtr branch = graph.branch_table().handle_for(record);
    Status done = unknown_outcome_as_failure(branch->committer().run_own(
        [](EntryBuilder& builder) { return builder.add_upkeep(renumber_tables); }, interrupt));
    // The branch may have been deleted meanwhile.
    if (!done && done.error().reason() != Reason::kNotFound) return done;
    branch->maintainer().do_due_chores();
  }
  return {};
}

}  // namespace omnigraph
