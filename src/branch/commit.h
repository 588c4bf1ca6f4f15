#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/environment.h"
#include "base/ids.h"
#include "log/position.h"
#include "log/proposal_name.h"
#include "table/snapshot.h"

namespace omnigraph {

struct Commit {
  Ulid id;
  Version version = 0;
  std::string branch;  // the name of the branch that it was made on or, as a proposal, for
  std::optional<Ulid> parent;
  std::optional<Ulid> merged_parent;
  std::optional<std::string> actor;
  std::optional<std::string> message;
  Microseconds created_at{0};  // not before its parent's, unless a wrong clock dated that
  std::string operation_id;
  std::shared_ptr<const ProposalName> proposal;  // null unless it was made as one
  std::optional<Ulid> published_as;              // a proposal's, as Graph reads it
  std::optional<std::string> publisher;  // who published `merged_parent`, if that is a proposal
};

// A branch as of one commit. A new branch's commit is still the one that it was made from.
struct BranchState {
  BranchId branch_id{};
  std::string branch;
  Commit commit;
  Snapshot snapshot;
  // How far into a log this is: at the commit, or past entries after it that hold no other.
  CommitPosition position;
  // The epoch of the rewrite of history that it was read under. One commit has other rows and
  // segments after a purge, so states of different rewrites must not be mixed.
  uint64_t rewrite = 0;
};
using BranchStatePtr = std::shared_ptr<const BranchState>;

// A commit with the changes that it stored (see apply_changes).
struct LoggedCommit {
  Commit commit;
  std::string changes;
};

// How a branch began.
struct BranchOrigin {
  std::optional<Ulid> created_from;  // none for main
  std::optional<Ulid> empty_commit;  // the one that a re-created name starts with
};

}  // namespace omnigraph
