#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "branch/graph.h"

namespace omnigraph {

// The commit itself, unless it is the empty one that starts a re-created branch. That stands for
// the commit which the branch was made from.
Result<Ulid> skip_empty_commits(Graph& graph, Ulid commit);

// Which commits lie behind one commit, answered without walking the history.
//
// The commits of one branch form a chain, so a vector clock (the newest commit reached on each
// branch) says it all. Merges keep that clock in kAncestryTable, with a record of each place where
// chains join: see docs/formats/ancestry.md. Other commits write nothing there.
class Ancestry {
 public:
  using Records = std::map<std::string, std::string>;

  // What this history holds beyond some others.
  struct Surplus {
    // The newest shared commit on each branch that the surplus leads back to. Every merge base is
    // among them.
    std::vector<Ulid> frontier;
    Records records;  // that a merge adds to the others' table
  };

  static Result<Ancestry> of(Graph& graph, const BranchState& state);

  // The state's commit, unless that is the empty one that starts a re-created branch. Those count
  // for nothing here, so such a branch has nothing to merge until it is written to.
  Ulid head() const { return head_; }
  Result<bool> contains(Ulid commit) const { return contains(position_of(commit)); }
  Result<bool> contains(CommitPosition commit) const;
  // None if no commit of that branch is contained.
  Result<std::optional<CommitPosition>> newest_on(BranchId branch) const;
  // Costs the merges and branch points in the surplus, whatever else either side holds.
  Result<Surplus> beyond(std::span<const Ancestry* const> others) const;

  // Records that the draft, which follows this commit, merges `source`.
  Status record_merge(const Ancestry& source, Draft& draft) const;

 private:
  // The newest commit reached on a branch, and the last merge there up to it, or zero.
  struct Tip {
    Ulid commit;
    Ulid last_merge;
  };
  struct Junction {
    Ulid merged;
    Ulid previous_merge;
  };
  class Walk;

  explicit Ancestry(Table table) : table_(std::move(table)) {}

  template <typename Record>
  Result<std::optional<Record>> find(const std::string& key) const;
  Result<std::optional<Tip>> clock(BranchId branch) const;

  Table table_;
  Ulid head_;
  // What the table lacks: the commits and branch points since the last merge.
  Records recent_;
};

}  // namespace omnigraph
