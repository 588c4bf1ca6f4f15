#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "base/limits.h"
#include "blob/blob_object.h"
#include "branch/anchor.h"
#include "branch/graph.h"
#include "branch/replayer.h"
#include "log/catalog.h"
#include "log/retention.h"

// What a graph still needs. Cleanup removes the rest; verification and backup visit it all.
namespace omnigraph {

// A cold handle on the same graph that also reads what a cleanup has dropped and not yet removed.
// The functions below want one, so that a cleanup that was cut short does not stop them.
Result<std::shared_ptr<Graph>> open_for_survey(Graph& graph);

struct KeptLog {
  ViewPtr head;  // sealed if the branch is deleted
  // Lets history reads use `head`, without keeping the log's files open.
  std::shared_ptr<ViewCell> cell;
  // Of a hidden branch that is not deleted yet, though its proposal has expired or been published.
  bool has_expired = false;

  BranchId id() const { return head->state->branch_id; }
};
// The log of every branch, live or deleted, that `retention` has not dropped whole, by id.
Result<std::vector<KeptLog>> find_kept_logs(Graph& graph, const RetentionRecord& retention);

// Deletes those hidden branches, so that maintenance need not spare them.
Status delete_expired_proposals(Graph& graph, const Interrupt& interrupt);

// For overlap_within(): about how much a walk of each log holds at a time.
std::vector<uint64_t> walk_sizes(const RetentionRecord& retention,
                                 const std::vector<KeptLog>& logs);
inline constexpr uint64_t kMostBytesWalkedTogether = 128 * kMiB;

// Visits entries in order, in bounded memory, and checks that each follows the one before.
Status visit_entries(Graph& graph, BranchId branch, Slot first, Slot last,
                     const std::function<Status(const EntryPtr&)>& visit);

// The state at `position`, as it is to be stored once the entries around it are gone.
Result<Anchor> make_anchor(Graph& graph, CommitPosition position);

// Beside the entries of the kept logs, from their floors on.
struct Reachable {
  std::set<CommitPosition> anchors;
  std::set<BranchId> origins;  // branches whose first entry is dropped, and its origin needed
  std::map<Ulid, SegmentRef> segments;
  std::map<Ulid, BlobObject> blobs;  // that a row of any kept state names
};
// `logs` may include some that are gone under `retention`, which count for nothing. Reads every
// kept entry once, and no segment but those that record merges or have a Blob column.
Result<Reachable> find_reachable(Graph& graph, const RetentionRecord& retention,
                                 const std::vector<KeptLog>& logs);

}  // namespace omnigraph
