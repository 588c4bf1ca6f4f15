#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "branch/commit.h"
#include "log/entry.h"
#include "table/shared_map.h"

namespace omnigraph {

// What a cold reader has to replay on top of the last checkpoint.
struct TailCost {
  uint64_t entries = 0;
  uint64_t commits = 0;
  uint64_t bytes = 0;
  uint64_t forks = 0;  // branch points on the way to the checkpoint: each costs round trips
};

// A branch's state, with what it takes to follow or extend its log from there. A pure function of
// the log, segments and all, so every process has the same view of one position.
struct View {
  BranchStatePtr state;
  BranchOrigin origin;
  Slot slot = 0;  // of the last entry that was applied, in whole or in part
  uint64_t hash = 0;
  uint64_t epoch = 0;
  ReplayBase base;
  Slot setback_slot = 0;
  std::optional<TableHold> hold;     // which may have lapsed
  SharedMap<EntryPtr> tail_entries;  // by slot: those after base.covered_slot
  TailCost cost;
  std::optional<Microseconds> sealed_at;

  // Main before its first entry.
  static View empty(std::shared_ptr<SegmentStore> segments, uint64_t rewrite);
  // A branch made from `parent`, which is the state at `position`, before its first entry.
  static View forked(const View& parent, CommitPosition position, BranchId id, std::string name);

  bool is_mid_entry() const { return slot > 0 && state->position.index != kWholeEntry; }
  std::vector<EntryPtr> tail_after(Slot after) const;

  // Applies the next entry, or more of the last one, up to the commit at `index`. Ignores its
  // checkpoint. An entry that contradicts the view is kCorrupt, naming `object`.
  Status apply(const EntryPtr& entry, uint32_t index, std::string_view object);
  // Moves past the next entry, given the state that it leads to.
  void advance(const EntryPtr& entry, BranchStatePtr after);
};
using ViewPtr = std::shared_ptr<const View>;

// `commit.branch` is the name that its log has. If that is hidden, makes the commit a proposal.
Commit with_public_branch(Commit commit);
Commit commit_of(const Entry& entry, size_t index);

}  // namespace omnigraph
