#include "branch/turn_taker.h"

#include <algorithm>
#include <tuple>

namespace omnigraph {
namespace {

using namespace std::chrono_literals;

// One loss may only mean that this process had been idle.
constexpr uint32_t kLossesThatShowRivals = 2;
constexpr uint32_t kLossesPerMarker = 8;
constexpr Microseconds kRivalPollInterval = 200ms;
constexpr Microseconds kLongestRoundTrip = 500ms;
constexpr Microseconds kLongestRunPause = 200us;
constexpr uint32_t kLossesWithoutHandicap = 4;

// Rivals retry in step, so a delay that shrinks with each loss lets the one that has waited longest
// go first. A sixteenth of a round trip for each step is enough to order two requests, and keeps
// the whole delay under a quarter of one.
Microseconds handicap(Microseconds round_trip, uint32_t losses) {
  return round_trip * (kLossesWithoutHandicap - losses) / 16;
}

}  // namespace

Result<bool> TurnTaker::before_attempt(uint32_t losses, const Patience& patience) {
  GraphContext& context = head_->context();
  if (context.is_local()) {
    if (losses != kLossesThatShowRivals) return false;
    OG_TRY(head_->log().request_turn(patience));
    return true;
  }
  if (losses == 0) return sit_out();

  // The marker is advice, so a failure to write it is nobody's concern.
  if (losses % kLossesPerMarker == kLossesThatShowRivals) {
    const Microseconds deadline = patience.deadline;
    if (!context.options.background_maintenance) {
      std::ignore = head_->log().request_turn(deadline);
      return true;
    }
    context.scheduler.try_spawn(
        [head = head_, deadline] { std::ignore = head->log().request_turn(deadline); });
  }
  if (is_contended_ && losses < kLossesWithoutHandicap) {
    context.environment.sleep(handicap(round_trip_, losses));
  }
  return false;
}

bool TurnTaker::sit_out() {
  // A rival that was told to wait may be anywhere in its cycle of a failed write and a read.
  const bool was_asked = rival_is_waiting_->exchange(false);
  if (!is_contended_ && !was_asked) return false;
  Environment& environment = head_->context().environment;
  const Microseconds pause =
      last_win_ + round_trip_ * (was_asked ? 3 : 2) - environment.steady_time();
  sat_out_ = pause > 0us;
  if (sat_out_) environment.sleep(pause);
  return sat_out_;
}

void TurnTaker::after_win(uint32_t losses, Slot slot, Microseconds append_time) {
  GraphContext& context = head_->context();
  if (context.is_local()) {
    is_contended_ = slot != last_won_slot_ + 1;
    last_won_slot_ = slot;
    last_win_ = context.environment.steady_time();
    return;
  }
  append_time = std::min(append_time, kLongestRoundTrip);
  round_trip_ = round_trip_ == 0us ? append_time : (round_trip_ * 3 + append_time) / 4;
  is_contended_ = losses >= kLossesThatShowRivals || (sat_out_ && slot > last_won_slot_ + 1);
  sat_out_ = false;
  last_won_slot_ = slot;

  const Microseconds now = context.environment.steady_time();
  const bool is_busy = now - last_win_ < 3 * round_trip_;
  last_win_ = now;
  if (is_busy && !is_contended_ && context.options.background_maintenance &&
      now - last_poll_ > kRivalPollInterval) {
    last_poll_ = now;
    poll_for_rivals();
  }
}

bool TurnTaker::is_on_a_run() const {
  return !is_contended_ &&
         head_->context().environment.steady_time() - last_win_ < kLongestRunPause;
}

void TurnTaker::poll_for_rivals() {
  head_->context().scheduler.try_spawn([head = head_, is_waiting = rival_is_waiting_] {
    if (head->log().has_waiting_rival()) *is_waiting = true;
  });
}

}  // namespace omnigraph
