#pragma once

#include <memory>

#include "branch/maintainer.h"

namespace omnigraph {

// One process's handle on one branch. A name that is re-created is another branch.
class OpenBranch {
 public:
  OpenBranch(GraphContextPtr context, BranchRecord record);

  BranchId id() const { return head_->record().id; }
  BranchHead& head() const { return *head_; }
  Committer& committer() const { return *committer_; }
  Maintainer& maintainer() const { return *maintainer_; }

  // As in BranchHead, but a deleted branch is kNotFound, and known() looks if it has to. Under a
  // re-created name they first make the empty commit, if the creator did not live to.
  Result<ViewPtr> latest();
  Result<ViewPtr> known();
  Result<ViewPtr> wait_for_change(Slot slot, Microseconds timeout);

  // Makes sure that `slot`, which may be the next, is taken.
  Status fill_slot(Slot slot, const Interrupt& interrupt = {});
  // Makes sure that the log has an entry of at least this cleanup epoch.
  Status fence(uint64_t epoch, const Interrupt& interrupt);

 private:
  Result<ViewPtr> checked(ViewPtr view);

  std::shared_ptr<BranchHead> head_;
  std::shared_ptr<Committer> committer_;
  std::shared_ptr<Maintainer> maintainer_;
};
using OpenBranchPtr = std::shared_ptr<OpenBranch>;

// For a graph whose `init` was cut short.
Failure graph_not_initialised();

}  // namespace omnigraph
