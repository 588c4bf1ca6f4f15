#include "admin/cleanup/floors.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "branch/branch_table.h"
#include "branch/commit_dates.h"
#include "branch/idempotency.h"

namespace omnigraph {
namespace {

// So that `operation status` can still settle a recent creation or deletion of a branch.
constexpr Slot kKeptCatalogEntries = 64;

class FloorChooser {
 public:
  FloorChooser(Graph& graph, const CleanupPolicy& policy, const std::vector<KeptLog>& logs,
               const RetentionRecord& retention)
      : graph_(&graph), retention_(&retention), keep_(policy.keep.value_or(1)) {
    if (policy.older_than) cutoff_ = graph.context().now() - *policy.older_than;
    for (const KeptLog& log : logs) heads_[log.id()] = log.head;
  }

  // A deleted branch stays while its deletion is recent, or a live branch's kept history is in it.
  bool is_recent(const View& head) const {
    if (!head.sealed_at || holds_unexpired_key(*head.state)) return true;
    // A seal from the future was dated by a wrong clock, so the last commit has to tell.
    const bool is_misdated = *head.sealed_at > graph_->context().now() + kClockTolerance;
    const Microseconds last_commit = head.state->commit.created_at;
    return cutoff_ &&
           (is_misdated ? last_commit : std::max(*head.sealed_at, last_commit)) >= *cutoff_;
  }

  // Walks back from the head while the policy keeps commits. It stops at another live branch, or an
  // idle branch would hold its parent's floor down for ever. Several threads may walk at once.
  Status keep_line(const View& head) {
    uint64_t count = 0;
    const Status walked =
        graph_->walk_back(head.state->commit.id, [&](const LoggedCommit& logged) -> Result<bool> {
          const CommitPosition position = position_of(logged.commit.id);
          const auto owner = heads_.find(position.branch);
          if (owner == heads_.end() || !retention_->keeps(position)) return false;
          if (position.branch != head.state->branch_id && !owner->second->sealed_at) return false;
          if (++count > keep_ && OG_TRY(is_old(logged.commit))) return false;
          const std::lock_guard lock(mutex_);
          const auto [oldest, is_first] = oldest_.try_emplace(position.branch, logged.commit);
          if (position < position_of(oldest->second.id)) oldest->second = logged.commit;
          return true;
        });
    return !walked && walked.error().reason() == Reason::kHistoryDropped ? Status() : walked;
  }

  const Commit* oldest_kept(BranchId branch) const {
    const auto oldest = oldest_.find(branch);
    return oldest == oldest_.end() ? nullptr : &oldest->second;
  }

 private:
  // A retry of the request must not propose again what may have been published.
  bool holds_unexpired_key(const BranchState& state) const {
    const Commit& commit = state.commit;
    return commit.proposal && commit.proposal->is_keyed &&
           position_of(commit.id).branch == state.branch_id &&
           graph_->context().now() - commit.created_at < kIdempotencyLifetime;
  }

  Result<bool> is_old(const Commit& commit) const {
    if (!cutoff_) return true;
    return was_made_before(graph_->context(), commit, *cutoff_);
  }

  Graph* graph_;
  const RetentionRecord* retention_;
  uint64_t keep_;
  std::optional<Microseconds> cutoff_;
  std::map<BranchId, ViewPtr> heads_;
  std::mutex mutex_;
  std::map<BranchId, Commit> oldest_;
};

// The version of the branch's oldest commit that can be read now.
Result<Version> oldest_version(Graph& graph, BranchId branch, const RetentionRecord& retention) {
  const auto found = retention.floors.find(branch);
  const Floor floor = found == retention.floors.end() ? Floor{.first_slot = 1} : found->second;
  const EntryPtr entry =
      OG_TRY(graph.context().replayer.entries(branch, floor.first_slot, floor.first_slot)).front();
  return entry->version + 1 - entry->commits.size() + floor.first_index;
}

Result<Floor> floor_that_keeps(Graph& graph, const Commit& oldest) {
  const auto [branch, slot, index] = position_of(oldest.id);
  const EntryPtr entry = OG_TRY(graph.context().replayer.entries(branch, slot, slot)).front();
  return Floor{entry->base.covered_slot + 1, slot, index};
}

}  // namespace

Status raise_floors(Graph& graph, const CleanupPolicy& policy, const std::vector<KeptLog>& logs,
                    RetentionRecord& retention, CleanupReport& report) {
  const RetentionRecord before = retention;
  FloorChooser chooser(graph, policy, logs, before);
  OG_TRY(graph.objects().overlap(logs.size(), [&](size_t index) {
    const View& head = *logs[index].head;
    return chooser.is_recent(head) ? chooser.keep_line(head) : Status();
  }));
  std::mutex mutex;
  OG_TRY(graph.objects().overlap(logs.size(), [&](size_t index) -> Status {
    const KeptLog& log = logs[index];
    const Commit* oldest = chooser.oldest_kept(log.id());
    if (oldest == nullptr && chooser.is_recent(*log.head)) return {};
    const Version first_kept = oldest ? oldest->version : log.head->state->commit.version + 1;
    const uint64_t dropped = first_kept - OG_TRY(oldest_version(graph, log.id(), before));
    std::optional<Floor> floor;
    if (oldest != nullptr && dropped > 0) floor = OG_TRY(floor_that_keeps(graph, *oldest));
    const std::lock_guard lock(mutex);
    report.commits += dropped;
    if (floor) retention.floors[log.id()] = *floor;
    if (oldest == nullptr) {
      retention.add_gone(log.id());
      ++report.branches;
    }
    return {};
  }));
  const Slot catalog_end = OG_TRY(graph.branch_table().catalog().latest())->slot;
  if (catalog_end > before.floor_slot(kCatalogLog) + 2 * kKeptCatalogEntries) {
    retention.floors[kCatalogLog] = {.slot = catalog_end - kKeptCatalogEntries};
  }
  return {};
}

}  // namespace omnigraph
