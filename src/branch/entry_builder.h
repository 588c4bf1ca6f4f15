#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "branch/context.h"
#include "branch/write.h"
#include "log/catalog_run.h"

namespace omnigraph {

// How long other writers wait for a hold whose process has died.
inline constexpr Microseconds kHoldLifetime = std::chrono::seconds(5);

// Why a part was left out of the entry without being refused.
enum class Deferral : uint8_t {
  kNone,
  kUntilHoldEnds,  // another write holds a table that it writes
  kPreparedAside,  // it is too large or too slow for the committer
};

// One attempt at a branch's next entry. Each part is evaluated on top of those before it, and one
// that fails leaves no trace. Parts come in the order of an Entry's members.
class EntryBuilder {
 public:
  struct Built {
    EntryPtr entry;
    Record record;
    ViewPtr view;
    std::vector<std::shared_ptr<WriteWitness>> witnesses;
  };

  struct PartOutcome {
    // On which the part's answer depends, if that is only true once this entry is stored.
    std::optional<OperationId> operation;
    Deferral deferral = Deferral::kNone;
  };

  // The first entry under a re-created name begins with that name's empty commit.
  EntryBuilder(GraphContext& context, const BranchRecord& branch, const View& base);

  const View& base() const { return *base_; }
  Slot slot() const { return entry_.slot; }
  const BranchState& state() const { return *state_; }
  bool is_empty() const { return !must_store_; }
  bool is_full() const;
  // Whether a write has brought segments of its own, which may call for a compaction.
  bool adds_segments() const { return adds_segments_; }

  // `folded` is `covered` with other layers, and `covered` has the same checkpoint as base().
  Status add_checkpoint(const View& covered, const Snapshot& folded, std::string encoded);
  Status add_upkeep(const std::function<Status(SnapshotEditor&)>& edit);
  // A commit ends the write's own hold, and is deferred by that of another.
  Result<WriteOutcome> add_write(const WriteOptions& options, const Prepare& prepare,
                                 bool lost_race, HolderId own_hold = kNoHolder);
  // Stores the entry even if it has nothing in it, so that no delayed request can take its slot.
  void fence(uint64_t epoch = 0);
  void seal();

  // Whose hold is in force. A branch has at most one, so holders cannot wait for each other.
  HolderId holder() const { return entry_.hold ? entry_.hold->holder : kNoHolder; }
  // Replaces the taker's earlier hold, and is deferred by that of another.
  Status take_hold(HolderId taker, const std::vector<TypeId>& tables);
  void renew_hold();
  void release_hold();

  // These defer the latest part. The failure is its answer if it cannot wait.
  Failure wait_for_hold();
  void leave_for_preparation() { deferral_ = Deferral::kPreparedAside; }
  Deferral deferral() const { return deferral_; }
  // Of the latest part. Forgets it.
  PartOutcome take_outcome();

  // Asks the witnesses of the entry's commits, and may wait. Unless they all consent, the entry
  // must not be appended.
  bool has_consent() const;

  Built finish() &&;

 private:
  // The next commit, before its changes are known.
  Commit next_commit(Version version) const;
  void push_commit(Commit commit, const SnapshotEditor& editor);
  void restart(const BranchRecord& branch);
  Status check_still_stored(const Draft& draft, const ChangeSummary& summary);
  void note_effect(uint32_t index);

  GraphContext* context_;
  const View* base_;
  View view_;  // base(), or the same state on a new checkpoint
  BranchStatePtr state_;
  Entry entry_;
  size_t change_bytes_ = 0;
  bool must_store_ = false;
  bool adds_segments_ = false;
  bool names_a_publisher_ = false;  // in a commit or in the checkpoint
  std::optional<uint32_t> operation_index_;
  std::vector<std::shared_ptr<WriteWitness>> witnesses_;
  Deferral deferral_ = Deferral::kNone;
};

}  // namespace omnigraph
