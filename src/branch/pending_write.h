#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "branch/branch_table.h"
#include "branch/hold_keeper.h"
#include "branch/prepared_write.h"
#include "branch/work_meters.h"

namespace omnigraph {

// One write, from its arrival to its answer. A small one is evaluated in the committer, on the
// very state that it follows. A large or slow one is prepared aside, on a snapshot, and the
// committer only checks that what it read is unchanged. If other commits overtake it, it holds its
// tables and is prepared again. See "Large writes" in docs/commit-protocol.md.
class PendingWrite {
 public:
  using Done = std::function<void(Result<WriteOutcome>)>;

  // As Graph::write and Graph::submit. `hidden` is written in place of the branch in `options`.
  static Result<WriteOutcome> run(BranchTable& branches, const WriteOptions& options,
                                  const Prepare& prepare, const OpenBranchPtr& hidden = nullptr);
  static void submit(std::shared_ptr<BranchTable> branches, WriteOptions&& options,
                     Prepare&& prepare, Done&& done);

  // The arguments must outlive this.
  PendingWrite(GraphContext& context, const WriteOptions& options, const Prepare& prepare);

 private:
  struct Submitted;

  // How an attempt aside ended, unless it failed.
  enum class Aside : uint8_t {
    kPrepared,   // prepared_ is set
    kAnswered,   // outcome_ is set: a replay, or a write that changes nothing
    kOvertaken,  // by a commit to something that it read
  };

  // Starts on a branch that the name was just resolved to.
  void begin();
  // After the write has ended with `status`: whether the branch was gone before the write arrived,
  // so that its name should be resolved again. A write that raced the deletion must not land on a
  // successor, and fails instead.
  bool met_stale_handle(const Status& status, const OpenBranch& branch) const;
  Result<WriteOutcome> outcome(Status status);

  // In the committer. The job has no `finish`, and may end with goes_aside_ set.
  CommitJob job();
  Status evaluate(EntryBuilder& builder);
  Result<WriteResult> fill_draft(Draft& draft);
  // Fails if the write's witness wants no more work done on it.
  Status ask_witness(bool is_large) const;
  CommitterBudget budget(bool was_prepared_aside) const;

  // Aside (write_aside.cpp).
  Status commit_aside(const OpenBranchPtr& branch);
  Result<Aside> prepare_on_head(const OpenBranchPtr& branch, bool is_first);
  Result<Aside> prepare_on(const OpenBranchPtr& branch, const BranchStatePtr& base);
  // Whether the attempt failed because a cleanup may have taken its objects, so that it should be
  // made again. True at most once for each cleanup, and a few times in all.
  bool may_store_again(const Error& error);
  bool has_rivals(const OpenBranch& branch) const;
  void ask_rivals_for_turn(const OpenBranchPtr& branch);
  Status hold_what_it_read(HoldKeeper& hold, std::vector<TypeId>& held, bool lost_ordinals);

  GraphContext& context_;
  const WriteOptions& options_;
  const Prepare& prepare_;
  Microseconds arrived_;   // wall time, to compare with that of other writers' entries
  Microseconds deadline_;  // put off by the time that its own work aside takes
  WriteOutcome outcome_;

  uint64_t last_cleanup_met_ = 0;  // its epoch
  uint32_t cleanups_met_ = 0;
  uint32_t attempts_ = 0;  // in the committer, since it last had to leave it
  Slot attempted_slot_ = 0;
  bool saw_branch_live_ = false;
  bool goes_aside_ = false;
  HolderId own_hold_ = kNoHolder;
  HolderId awaited_hold_ = kNoHolder;
  Microseconds next_turn_request_ = Microseconds::min();

  // Of the latest attempt aside.
  std::optional<PreparedWrite> prepared_;
  TablesRead tables_read_;
  bool lost_an_endpoint_ = false;
  Reliance relied_on_ = Reliance::kTablesRead;
  bool is_large_ = false;
};

}  // namespace omnigraph
