#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/limits.h"
#include "branch/commit.h"
#include "branch/write.h"
#include "storage/object_store.h"

namespace omnigraph {

class BranchTable;
class Disk;
class PageCache;
class Scheduler;
struct GraphContext;

// When tails are folded. kAlways, kRandom and kNever are for tests (OMNIGRAPH_FOLD).
enum class FoldPolicy : uint8_t { kAuto, kAlways, kRandom, kNever };

// Background work that failed. Nothing is lost, and it is tried again when it next falls due.
struct MaintenanceFailure {
  std::string location;
  std::string branch;
  std::string_view chore;   // "fold", "compaction", "hint" or "index"
  uint64_t tail_bytes = 0;  // which grow for as long as folds fail
  Error error;
};

struct WriteSize {
  uint64_t rows = 0;
  uint64_t bytes = 0;  // of its changes
};

struct GraphOptions {
  std::shared_ptr<Environment> environment;
  FoldPolicy fold_policy = FoldPolicy::kAuto;
  // A long-lived process folds on threads of its own. Others call finish_maintenance().
  bool background_maintenance = false;
  // A larger write is prepared aside, into segments. Replaying this much keeps a committer, or a
  // reader of the log, for some milliseconds.
  WriteSize small_write{8192, kMiB};
  // Called from any thread.
  std::function<void(const MaintenanceFailure&)> on_maintenance_failure;
  // A simulation's stand-ins for threads and for the store's directory.
  std::shared_ptr<Scheduler> scheduler;
  std::shared_ptr<Disk> disk;
  std::shared_ptr<PageCache> page_cache;  // if null, the graph makes its own
};

struct BranchInfo {
  BranchId id{};
  std::string name;
  std::optional<Ulid> created_from;  // none for main
};

struct OperationStatus {
  std::optional<Commit> commit;  // none if it is aborted, or only created or deleted a branch
  bool committed = false;        // otherwise aborted, for good
};

// One process's handle on a graph, of which any number may exist anywhere. It holds only caches.
// Safe to share between threads. An unknown branch or commit is kNotFound, and one that cleanup
// has dropped is kHistoryDropped. A proposal that has expired or been dropped is kNotFound.
// A Prepare may call anything here that does not write. An `interrupt` ends a wait for a lock or
// for other writers.
class Graph {
 public:
  // Makes the first commit. Refuses a place that holds anything.
  static Result<std::shared_ptr<Graph>> create(std::shared_ptr<ObjectStore> store, SchemaPtr schema,
                                               GraphOptions options,
                                               const WriteOptions& first_commit = {});
  static Result<std::shared_ptr<Graph>> open(std::shared_ptr<ObjectStore> store,
                                             GraphOptions options);
  ~Graph();

  // Given when it was made, and kept by its backups.
  Ulid id() const;
  ObjectStore& objects() const;
  SegmentStore& segments() const;
  Environment& environment() const;
  // From now on a write may store an external Blob's URI only if it lies below one of these.
  void restrict_external_blobs(std::vector<std::string> bases);

  // The branch with every commit that was acknowledged, anywhere, before this call.
  Result<BranchStatePtr> head(std::string_view branch);
  // The newest state that this handle has seen, asking storage only if it has seen none. Good for
  // planning a write, never for an answer.
  Result<BranchStatePtr> known_head(std::string_view branch);
  // Whether known_head() and submit() can do without storage.
  bool is_open(std::string_view branch);
  Result<BranchStatePtr> state_at(Ulid commit_id);
  Result<BranchStatePtr> state_at_time(std::string_view branch, Microseconds time);
  // Whether `error`, from reading `state`, is no damage but a cleanup that has since dropped it.
  bool was_dropped_under(const BranchState& state, const Error& error);
  // Returns the newest state that this handle has seen, as soon as that is not `seen`, history is
  // rewritten, or `patience` has passed. Another process's commit shows within 200 ms, or 10 on a
  // local disk.
  Result<BranchStatePtr> wait_for_commit(std::string_view branch, Ulid seen, Microseconds patience,
                                         const Interrupt& interrupt);

  // Also of a deleted branch, while any of its commits can be read.
  Result<BranchOrigin> origin(BranchId branch);
  Result<LoggedCommit> commit(Ulid commit_id);
  // Visits `newest` and its first parents, across branch points, while `visit` returns true.
  // Where cleanup has cut the history it ends with kHistoryDropped.
  Status walk_back(Ulid newest, const std::function<Result<bool>(const LoggedCommit&)>& visit);
  // Up to `limit` commits after `after` (from the first, if none) on the first-parent line of
  // `newest`, oldest first, at a cost that does not depend on their depth. An `after` that is not
  // on that line is kInvalidInput.
  Result<std::vector<LoggedCommit>> commits_after(std::optional<Ulid> after, Ulid newest,
                                                  size_t limit);

  // The one way to commit. Waiting writes to a branch share one append. On success the commit is
  // durable; on any failure but kRecoveryRequired it has no effect.
  Result<WriteOutcome> write(const WriteOptions& options, const Prepare& prepare);
  // The same without a waiting thread; `done` runs on one of the graph's and must be quick. Writes
  // that one thread submits to one branch are evaluated in that order, but later ones pass a write
  // that is prepared aside, or waits for one that is.
  void submit(WriteOptions options, Prepare prepare,
              std::function<void(Result<WriteOutcome>)> done);
  // What the write would answer now. It is a read of the head, which no writer waits for.
  Result<WriteOutcome> dry_run(const WriteOptions& options, const Prepare& prepare);
  // Sets ordinals aside for a load's segments without a commit, and returns each first one.
  Result<std::vector<Ordinal>> reserve_ordinals(
      std::string_view branch, const std::vector<std::pair<TypeId, uint64_t>>& counts,
      const Interrupt& interrupt = {});
  Result<OperationStatus> settle_operation(std::string_view operation_id,
                                           const Interrupt& interrupt = {});

  Result<BranchInfo> create_branch(std::string_view name, const BranchState& from,
                                   const std::optional<std::string>& actor,
                                   const Interrupt& interrupt = {});
  // With `if_commit`, kPreconditionFailed unless that is still the branch's head.
  Status delete_branch(std::string_view name, std::optional<Ulid> if_commit = {},
                       const Interrupt& interrupt = {});
  // Sorted by name.
  Result<std::vector<BranchInfo>> branches();

  // Folds and compacts the branch now.
  Status optimize(std::string_view branch, const Interrupt& interrupt = {});
  // Does the folding that this handle's writes have made due, or waits for it.
  Status finish_maintenance();

  // For maintenance that works on the logs themselves.
  GraphContext& context() const { return *context_; }
  BranchTable& branch_table() const { return *branches_; }

 private:
  explicit Graph(std::shared_ptr<GraphContext> context);

  std::shared_ptr<GraphContext> context_;
  std::shared_ptr<BranchTable> branches_;
};

// kInvalidInput, or kResourceLimit, unless a branch could have this name.
Status check_branch_name(std::string_view name);

}  // namespace omnigraph
