#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/environment.h"
#include "base/ids.h"
#include "table/snapshot.h"

namespace omnigraph {

// Where a commit lies. Its id holds this, so an id is a direct look-up, and the commits of one
// branch are ordered by it.
struct CommitPosition {
  BranchId branch{};
  uint64_t slot = 0;
  uint32_t index = 0;  // within the entry
  auto operator<=>(const CommitPosition&) const = default;
};
CommitPosition position_of(Ulid commit_id);

struct Commit {
  Ulid id;
  Version version = 0;
  std::string branch;  // the name of the branch that it was made on
  std::optional<Ulid> parent;
  std::optional<Ulid> merged_parent;
  std::optional<std::string> actor;
  std::optional<std::string> message;
  Microseconds created_at{0};  // never before its parent's
  std::string operation_id;
};

// A branch as of one commit. A new branch's commit is still the one that it was made from.
struct BranchState {
  BranchId branch_id{};
  std::string branch;
  Commit commit;
  Snapshot snapshot;
};
using BranchStatePtr = std::shared_ptr<const BranchState>;

}  // namespace omnigraph
