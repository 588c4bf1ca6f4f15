#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "log/position.h"
#include "log/record.h"

namespace omnigraph {

// Where replay starts in order to reach an entry, so that any state costs one bounded tail.
struct ReplayBase {
  // The entry that carries the checkpoint; 0 if the branch has none yet.
  Slot checkpoint_slot = 0;
  // The checkpoint is the state at the end of this earlier slot.
  Slot covered_slot = 0;
  // Without a checkpoint: the state that the branch was made from. Main has none.
  std::optional<CommitPosition> origin;

  bool operator==(const ReplayBase&) const = default;
};

// Names the write that has a hold.
enum class HolderId : uint64_t {};
inline constexpr HolderId kNoHolder{0};

// Asks other writers to leave some tables alone, so that a large write that they have overtaken can
// be prepared again and commit. It is advice: what is committed is checked all the same.
struct TableHold {
  HolderId holder = kNoHolder;
  Microseconds until{0};       // wall time
  std::vector<TypeId> tables;  // none for all

  bool operator==(const TableHold&) const = default;
};

struct EntryCommit {
  Microseconds time{0};
  std::optional<Ulid> merged_parent;
  std::optional<std::string> actor;
  std::optional<std::string> message;
  std::string changes;
  std::optional<std::string>
      publisher;  // of `merged_parent`, if that is a proposal. Needs format 2
};

// One slot of a branch's log. Its parts take effect in the order of the members. One that has no
// parts is a fence. Changes and checkpoints are opaque here. See docs/formats/log.md.
struct Entry {
  BranchId branch{};
  Slot slot = 0;
  uint64_t previous_hash = 0;
  uint64_t hash = 0;  // set by to_record() and from_record()

  uint64_t format = 1;  // the oldest that can hold the entry, and the state after it

  uint64_t nonce = 0;
  std::string branch_name;
  uint64_t epoch = 0;           // of the last cleanup that fenced the branch
  std::optional<Ulid> parent;   // the branch's commit before this entry
  Microseconds parent_time{0};  // and that commit's time
  Version version = 0;          // after this entry
  ReplayBase base;
  // The branch's latest entry, up to this one, whose first commit is dated before its parent; 0 if
  // there is none. Times only rise from there on. Needs format 2.
  Slot setback_slot = 0;
  std::optional<TableHold> hold;  // that is in force after this entry. Needs format 2.

  std::string checkpoint;  // if base.checkpoint_slot is this slot
  std::string upkeep;      // changes that belong to no commit and move no version
  std::vector<EntryCommit> commits;
  // The first commit is the empty one that a re-created name starts with. It may skip versions.
  bool restarts = false;
  std::optional<Microseconds> sealed_at;  // deletes the branch

  Ulid commit_id(size_t index) const;
  Version commit_version(size_t index) const { return version - (commits.size() - 1 - index); }
  OperationId operation(size_t index) const;
  // The time of the branch's commit after this entry.
  Microseconds end_time() const { return commits.empty() ? parent_time : commits.back().time; }
  // Of the changes, which replay has to apply.
  size_t change_bytes() const;

  std::string encode() const;
  // Fills the members from `nonce` on. False if the bytes are not an entry that fits `slot` and
  // `format`.
  bool decode(std::string_view body);

  Record to_record(Ulid graph);
  static Result<Entry> from_record(BranchId branch, const Record& record, std::string_view object);
};
using EntryPtr = std::shared_ptr<const Entry>;

}  // namespace omnigraph
