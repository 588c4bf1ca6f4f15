#include "admin/cleanup/settled_marks.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "branch/branch_table.h"
#include "history/merge/ancestry.h"
#include "write/write_marks.h"

namespace omnigraph {
namespace {

constexpr size_t kMarksErasedPerEntry = 64 * 1024;

// The commit that a branch was made from may have been dropped. What is kept for the branch is the
// state at the place where it forked, which may lie behind a fold that followed that commit.
CommitPosition oldest_position(const KeptLog& log, const RetentionRecord& retention) {
  if (const auto floor = retention.floors.find(log.id()); floor != retention.floors.end()) {
    return {log.id(), floor->second.first_slot, floor->second.first_index};
  }
  return log.head->slot == 0 ? *log.head->base.origin : CommitPosition{log.id(), 1, 0};
}

// Of each kept log's oldest state, and of each dropped commit from which a branch can still start.
// The first commit must have been dropped.
Result<std::vector<Ancestry>> oldest_ancestries(Graph& graph, const RetentionRecord& retention,
                                                const std::vector<KeptLog>& logs,
                                                const std::set<CommitPosition>& anchors) {
  std::set<CommitPosition> distinct = anchors;
  std::erase_if(distinct, [](const CommitPosition& anchor) { return anchor.index == kWholeEntry; });
  for (const KeptLog& log : logs) {
    if (!retention.is_gone(log.id())) distinct.insert(oldest_position(log, retention));
  }
  const std::vector<CommitPosition> positions(distinct.begin(), distinct.end());
  std::vector<Ancestry> ancestries;
  std::mutex mutex;
  OG_TRY(graph.objects().overlap(positions.size(), [&](size_t index) -> Status {
    const ViewPtr oldest =
        OG_TRY(graph.context().replayer.view_at(positions[index], Need::kEvenIfDropped));
    Ancestry ancestry = OG_TRY(Ancestry::of(graph, *oldest->state));
    const std::lock_guard lock(mutex);
    ancestries.push_back(std::move(ancestry));
    return {};
  }));
  return ancestries;
}

// The commits that lie behind every kept state. Safe to share between threads.
class SettledCommits {
 public:
  explicit SettledCommits(std::vector<Ancestry> oldest) : oldest_(std::move(oldest)) {}

  Result<bool> has_all(const WriteMarks& marks) {
    for (const WriteMark& mark : marks) {
      const CommitPosition& commit = mark.origin.commit;
      const std::optional<CommitPosition> newest = OG_TRY(newest_on(commit.branch));
      if (!newest || commit > *newest) return false;
    }
    return true;
  }

 private:
  Result<std::optional<CommitPosition>> newest_on(BranchId branch) {
    std::unique_lock lock(mutex_);
    if (const auto known = newest_.find(branch); known != newest_.end()) return known->second;
    lock.unlock();
    std::optional<CommitPosition> shared = CommitPosition{branch, kSlotLimit};
    for (const Ancestry& ancestry : oldest_) {
      const std::optional<CommitPosition> reached = OG_TRY(ancestry.newest_on(branch));
      shared = std::min(shared, reached);
    }
    lock.lock();
    return newest_[branch] = shared;
  }

  std::vector<Ancestry> oldest_;
  std::mutex mutex_;
  std::map<BranchId, std::optional<CommitPosition>> newest_;
};

using MarkRecords = std::vector<std::pair<Ordinal, Row>>;

Status erase_mark_records(OpenBranch& branch, const MarkRecords& records,
                          const Interrupt& interrupt) {
  const auto erase = [&](SnapshotEditor& editor) -> Status {
    for (const auto& [ordinal, row] : records) {
      // Since it was read, a write may have replaced the record, or a fast-forward the table.
      const Table& table = editor.snapshot().table(kDetachedMarksTable);
      if (ordinal >= table.ordinal_limit() || !OG_TRY(table.contains(ordinal))) continue;
      if (OG_TRY(table.row(ordinal)) == row) editor.erase(kDetachedMarksTable, ordinal, row);
    }
    return {};
  };
  OG_TRY(unknown_outcome_as_failure(branch.committer().run_own(
      [&](EntryBuilder& builder) { return builder.add_upkeep(erase); }, interrupt)));
  branch.maintainer().do_due_chores();
  return {};
}

Status erase_settled_marks_of(OpenBranch& branch, SettledCommits& settled,
                              const Interrupt& interrupt) {
  const Snapshot head = OG_TRY(branch.latest())->state->snapshot;
  const Table& table = head.table(kDetachedMarksTable);
  MarkRecords records;
  for (size_t index = 0; index < table.row_group_count(); ++index) {
    const std::vector<Ordinal> ordinals = OG_TRY(table.row_group(index)).ordinals;
    std::vector<Row> rows = OG_TRY(table.rows(ordinals));
    for (size_t at = 0; at < rows.size(); ++at) {
      const WriteMarks marks = OG_TRY(read_marks(head, rows[at].values.front().as_string()));
      if (OG_TRY(settled.has_all(marks))) records.emplace_back(ordinals[at], std::move(rows[at]));
    }
    const bool is_last = index + 1 == table.row_group_count();
    if (records.size() < (is_last ? 1 : kMarksErasedPerEntry)) continue;
    OG_TRY(erase_mark_records(branch, records, interrupt));
    records.clear();
  }
  return {};
}

}  // namespace

Status erase_settled_marks(Graph& graph, const RetentionRecord& retention,
                           const std::vector<KeptLog>& logs,
                           const std::set<CommitPosition>& anchors, const Interrupt& interrupt) {
  // A branch that has lost none of its history is young or idle. It shares its records with its
  // parent, and erasing them there would take more room than it frees.
  std::vector<BranchId> marked;
  for (const KeptLog& log : logs) {
    if (!log.head->sealed_at && retention.floors.contains(log.id()) &&
        log.head->state->snapshot.table(kDetachedMarksTable).row_count() > 0) {
      marked.push_back(log.id());
    }
  }
  if (marked.empty() || !retention.floors.contains(kMainBranch)) return {};
  SettledCommits settled(OG_TRY(oldest_ancestries(graph, retention, logs, anchors)));
  const std::vector<BranchRecord> live = OG_TRY(graph.branch_table().live_records());
  return graph.objects().overlap(live.size(), [&](size_t index) -> Status {
    if (!std::ranges::binary_search(marked, live[index].id)) return {};
    const Status erased =
        erase_settled_marks_of(*graph.branch_table().handle_for(live[index]), settled, interrupt);
    // The branch may have been deleted meanwhile.
    return !erased && erased.error().reason() == Reason::kNotFound ? Status() : erased;
  });
}

}  // namespace omnigraph
