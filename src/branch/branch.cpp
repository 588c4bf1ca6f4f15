#include "branch/branch.h"

#include <utility>

#include "log/catalog.h"

namespace omnigraph {

Failure graph_not_initialised() {
  return fail(Reason::kNotFound, "the graph has no first commit; run `omnigraph init` again");
}

OpenBranch::OpenBranch(GraphContextPtr context, BranchRecord record)
    : head_(std::make_shared<BranchHead>(std::move(context), std::move(record))),
      committer_(std::make_shared<Committer>(head_)),
      maintainer_(std::make_shared<Maintainer>(head_, committer_)) {
  committer_->observe([weak = std::weak_ptr(maintainer_)](const View& before, const View& after,
                                                          bool adds_segments) {
    if (const auto maintainer = weak.lock()) maintainer->after_append(before, after, adds_segments);
  });
  committer_->guard_writes([weak = std::weak_ptr(maintainer_)](const View& view) {
    const auto maintainer = weak.lock();
    return maintainer ? maintainer->admit_write(view) : Status();
  });
}

Result<ViewPtr> OpenBranch::latest() {
  ViewPtr view = OG_TRY(checked(OG_TRY(head_->latest())));
  maintainer_->after_read(*view);
  return view;
}

Result<ViewPtr> OpenBranch::known() {
  ViewPtr view = head_->known();
  return view ? checked(std::move(view)) : latest();
}

Result<ViewPtr> OpenBranch::wait_for_change(Slot slot, Microseconds timeout) {
  return checked(OG_TRY(head_->wait_for_change(slot, timeout)));
}

Result<ViewPtr> OpenBranch::checked(ViewPtr view) {
  if (view->slot == 0 && id() == kMainBranch) return graph_not_initialised();
  if (view->slot == 0 && head_->record().used_version > 0) {
    // With a committer of its own, since the caller may be a Prepare on this branch's.
    const auto starter =
        std::make_shared<OpenBranch>(head_->context().shared_from_this(), head_->record());
    OG_TRY(starter->head().assume_empty());
    OG_TRY(starter->fill_slot(1));
    view = OG_TRY(head_->latest());
  }
  if (view->sealed_at) return branch_not_found(head_->record().name);
  return view;
}

Status OpenBranch::fill_slot(Slot slot, const Interrupt& interrupt) {
  const auto fill = [slot](EntryBuilder& builder) -> Status {
    if (builder.slot() == slot) builder.fence();
    return {};
  };
  const Status filled = committer_->run_own(fill, interrupt);
  return head_->is_deleted() ? Status() : unknown_outcome_as_failure(filled);
}

Status OpenBranch::fence(uint64_t epoch, const Interrupt& interrupt) {
  const auto raise = [epoch](EntryBuilder& builder) -> Status {
    if (builder.base().epoch < epoch) builder.fence(epoch);
    return {};
  };
  const Status fenced = committer_->run_own(raise, interrupt);
  return head_->is_deleted() ? Status() : unknown_outcome_as_failure(fenced);
}

}  // namespace omnigraph
