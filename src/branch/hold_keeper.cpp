#include "branch/hold_keeper.h"

#include <tuple>

#include "base/exceptions.h"
#include "log/catalog.h"

namespace omnigraph {
namespace {

// Leaves most of the lifetime for clocks that differ, and for winning a slot from busy rivals.
constexpr Microseconds kHoldRenewal = kHoldLifetime / 4;

// If this fails, the hold lapses, which costs time and nothing else.
void change_own_hold(OpenBranch& branch, HolderId holder, void (EntryBuilder::*change)()) {
  const auto evaluate = [&](EntryBuilder& builder) -> Status {
    if (builder.holder() == holder) (builder.*change)();
    return {};
  };
  std::ignore = catching([&] {
    return branch.committer().run({evaluate, branch.head().context().deadline_in(kHoldLifetime)});
  });
}

}  // namespace

Status HoldKeeper::take(const std::vector<TypeId>& tables, Microseconds deadline,
                        std::shared_ptr<const std::atomic<bool>> cancelled) {
  GraphContext& context = branch_->head().context();
  if (holder_ == kNoHolder) holder_ = HolderId{context.environment.random() | 1};
  const auto evaluate = [&](EntryBuilder& builder) { return builder.take_hold(holder_, tables); };
  // As a write, so that it does not pass the writes that waited for the last hold.
  OG_TRY(unknown_outcome_as_failure(branch_->committer().run({.evaluate = evaluate,
                                                              .deadline = deadline,
                                                              .is_write = true,
                                                              .cancelled = std::move(cancelled)})));
  renewal_.emplace(context, kHoldRenewal, [branch = branch_, holder = holder_] {
    change_own_hold(*branch, holder, &EntryBuilder::renew_hold);
  });
  return {};
}

HoldKeeper::~HoldKeeper() {
  if (holder_ == kNoHolder) return;
  renewal_.reset();
  const ViewPtr view = branch_->head().known();
  if (view->hold && view->hold->holder == holder_) {
    change_own_hold(*branch_, holder_, &EntryBuilder::release_hold);
  }
}

}  // namespace omnigraph
