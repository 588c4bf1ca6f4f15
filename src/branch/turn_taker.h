#pragma once

#include <atomic>
#include <memory>

#include "branch/branch_head.h"

namespace omnigraph {

// Keeps one branch's writers from starving each other. A process that has just won knows the next
// slot a round trip before its rivals, and cannot see their failed requests. So a loser asks for a
// turn, and a winner that knows of rivals sits out a round. Nothing here affects what is committed.
// For the committer's thread only.
class TurnTaker {
 public:
  explicit TurnTaker(std::shared_ptr<BranchHead> head) : head_(std::move(head)) {}

  // Before an attempt that follows `losses` lost ones. True if the view has aged meanwhile.
  Result<bool> before_attempt(uint32_t losses, const Patience& patience);
  void after_win(uint32_t losses, Slot slot, Microseconds append_time);
  // Whether this process has only just won without a rival, so that a look at the head before the
  // next attempt would most likely be wasted.
  bool is_on_a_run() const;
  void after_batch() { head_->log().end_turn(); }

 private:
  bool sit_out();
  void poll_for_rivals();

  std::shared_ptr<BranchHead> head_;
  std::shared_ptr<std::atomic<bool>> rival_is_waiting_ = std::make_shared<std::atomic<bool>>(false);
  Microseconds round_trip_{0};
  Microseconds last_win_{0};
  Microseconds last_poll_{0};
  Slot last_won_slot_ = 0;
  bool is_contended_ = false;
  bool sat_out_ = false;
};

}  // namespace omnigraph
