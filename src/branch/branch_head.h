#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "branch/context.h"
#include "log/catalog_run.h"

namespace omnigraph {

Failure branch_not_found(std::string_view name);
// kOverloaded: a write has waited for others until its timeout.
Failure branch_was_busy(std::string_view name);

// Follows the end of one branch's log. Safe to share between threads, of which one may append.
class BranchHead {
 public:
  // Of main, `record` has only the name.
  BranchHead(GraphContextPtr context, BranchRecord record);

  GraphContext& context() const { return *context_; }

  const BranchRecord& record() const { return record_; }
  Log& log() const { return log_.unchecked(); }

  // The newest view that this process has seen; null if none. It may be sealed.
  ViewPtr known() const { return cell_->get(); }
  // A view from a look at the log that began after this call did. Concurrent calls share one.
  Result<ViewPtr> latest();
  // Spares the creator of a branch its first look.
  Status assume_empty();
  // Whether a seal has been seen, or the log is gone altogether.
  bool is_deleted() const;

  // Appends the record of the entry that leads to `after`. If another writer took the slot, this
  // is false and known() is as from latest().
  Result<bool> append(const Record& record, ViewPtr after, const Patience& patience);
  // Returns known() when it is no longer at `slot`, or earlier. This process's commits end the wait
  // at once. Those of others are found by polling, which all who wait take turns at.
  Result<ViewPtr> wait_for_change(Slot slot, Microseconds timeout);

 private:
  Result<ViewPtr> look();
  // `news` were read after `before` was the known view, and `rewrite` the latest known one.
  Result<ViewPtr> adopt(ViewPtr before, Result<Suffix> news, uint64_t rewrite);
  Result<ViewPtr> initial_view();
  ViewPtr publish(ViewPtr view);
  void keep_lease_fresh();
  void postpone_poll();

  GraphContextPtr context_;
  BranchRecord record_;
  LeasedLog log_;
  std::shared_ptr<ViewCell> cell_ = std::make_shared<ViewCell>();
  std::atomic<bool> is_gone_ = false;

  std::mutex mutex_;
  std::condition_variable look_ended_;
  std::condition_variable moved_;
  uint64_t looks_started_ = 0;
  uint64_t looks_ended_ = 0;
  std::optional<Error> last_look_error_;
  Microseconds next_poll_{0};  // in steady time
};

}  // namespace omnigraph
