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
#include "graph/commit.h"
#include "graph/write.h"
#include "storage/object_store.h"

namespace omnigraph {

// When tails are folded. kAlways, kRandom and kNever are for tests (OMNIGRAPH_FOLD).
enum class FoldPolicy : uint8_t { kAuto, kAlways, kRandom, kNever };

struct GraphOptions {
  std::shared_ptr<Environment> environment;
  FoldPolicy fold_policy = FoldPolicy::kAuto;
  // A long-lived process folds on threads of its own. Others call finish_maintenance().
  bool background_maintenance = false;
};

// A commit with the changes that it stored (see apply_changes).
struct LoggedCommit {
  Commit commit;
  std::string changes;
};

struct BranchInfo {
  BranchId id{};
  std::string name;
  std::optional<Ulid> created_from;  // none for main
};

// Where a branch began. It outlives the branch for as long as any commit of it is kept.
struct BranchOrigin {
  std::optional<Ulid> created_from;  // none for main
  std::optional<Ulid> empty_commit;  // with which a branch starts if its name was used before
};

struct OperationStatus {
  std::optional<Commit> commit;  // none if the operation is aborted, for good
};

// One process's handle on a graph, of which any number may exist anywhere. It holds only caches.
// Safe to share between threads. An unknown branch or commit is kNotFound.
class Graph {
 public:
  // Makes the first commit. Refuses a place that holds anything.
  static Result<std::shared_ptr<Graph>> create(std::shared_ptr<ObjectStore> store, SchemaPtr schema,
                                               GraphOptions options,
                                               const WriteOptions& first_commit = {});
  static Result<std::shared_ptr<Graph>> open(std::shared_ptr<ObjectStore> store,
                                             GraphOptions options);
  ~Graph();

  ObjectStore& objects() const;
  SegmentStore& segments() const;
  Environment& environment() const;

  // The branch with every commit that was acknowledged, anywhere, before this call.
  Result<BranchStatePtr> head(std::string_view branch);
  // The newest state that this handle has seen, asking storage only if it has seen none. Good for
  // planning a write, never for an answer.
  Result<BranchStatePtr> known_head(std::string_view branch);
  Result<BranchStatePtr> state_at(Ulid commit_id);
  Result<BranchStatePtr> state_at_time(std::string_view branch, Microseconds time);
  // Returns the head as soon as it is not `seen`, or when `patience` has passed.
  Result<BranchStatePtr> wait_for_commit(std::string_view branch, Ulid seen, Microseconds patience,
                                         const Interrupt& interrupt);

  Result<LoggedCommit> commit(Ulid commit_id);
  // Visits `newest` and its first parents, across branch points, while `visit` returns true.
  Status walk_back(Ulid newest, const std::function<Result<bool>(const LoggedCommit&)>& visit);
  // Up to `limit` commits after `after` (from the first, if none) on the first-parent line of
  // `newest`, oldest first, at a cost that does not depend on their depth.
  Result<std::vector<LoggedCommit>> commits_after(std::optional<Ulid> after, Ulid newest,
                                                  size_t limit);

  // The one way to commit. Waiting writes to a branch share one append. On success the commit is
  // durable; on any failure but kRecoveryRequired it has no effect.
  Result<WriteOutcome> write(const WriteOptions& options, const Prepare& prepare);
  // The same without a waiting thread; `done` runs on the committer's and must be quick. Writes
  // submitted to one branch by one thread are evaluated in that order.
  void submit(WriteOptions options, Prepare prepare,
              std::function<void(Result<WriteOutcome>)> done);
  // Sets ordinals aside for a load's segments without a commit, and returns each first one.
  Result<std::vector<Ordinal>> reserve_ordinals(
      std::string_view branch, const std::vector<std::pair<TypeId, uint64_t>>& counts);
  Result<OperationStatus> settle_operation(std::string_view operation_id);

  Result<BranchInfo> create_branch(std::string_view name, const BranchState& from,
                                   const std::optional<std::string>& actor);
  // With `if_commit`, kPreconditionFailed unless that is still the branch's head.
  Status delete_branch(std::string_view name, std::optional<Ulid> if_commit = {});
  // Sorted by name.
  Result<std::vector<BranchInfo>> branches();
  Result<BranchOrigin> origin(BranchId branch);

  // Folds and compacts the branch now.
  Status optimize(std::string_view branch);
  // Does the folding that this handle's writes have made due, or waits for it.
  Status finish_maintenance();

 private:
  struct Parts;
  explicit Graph(std::unique_ptr<Parts> parts);
  std::unique_ptr<Parts> parts_;
};

}  // namespace omnigraph
