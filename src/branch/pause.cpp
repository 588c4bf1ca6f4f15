#include "branch/pause.h"

#include <chrono>

#include "branch/clock.h"
#include "log/catalog.h"

namespace omnigraph {
namespace {

// One that would last longer than it says was dated by a wrong clock.
bool has_lapsed(const Pause& pause, Microseconds now) {
  return now >= pause.until || pause.until - pause.length > now + kClockTolerance;
}

// Of this record and the rewrite's own, only one gets the next slot.
Status end_pause(Retention& retention, const RetentionRecord& paused) {
  RetentionRecord next = paused.carried_on();
  OG_TRY(retention.append(next));
  return {};
}

}  // namespace

Result<RetentionPtr> wait_out_pause(GraphContext& context, uint64_t epoch,
                                    const Patience& patience) {
  Retention& retention = context.logs->retention();
  RetentionPtr record = OG_TRY(retention.at_least(epoch));
  const Microseconds started = context.environment.steady_time();
  while (record->epoch == epoch && record->pause) {
    // Whatever the wall clocks say, the pause began before this wait did.
    const bool has_waited_enough =
        context.environment.steady_time() - started >= record->pause->length;
    if (has_waited_enough || has_lapsed(*record->pause, context.now())) {
      OG_TRY(unknown_outcome_as_failure(end_pause(retention, *record)));
    } else if (context.environment.steady_time() >= patience.deadline) {
      return fail(
          Reason::kOverloaded,
          "a purge or a cleanup kept writers waiting until the timeout; nothing was written");
    } else {
      OG_TRY(patience.check_cancelled());
      context.environment.sleep(std::chrono::milliseconds(context.is_local() ? 5 : 50));
    }
    record = OG_TRY(retention.renew());
  }
  return record;
}

Result<RetentionPtr> wait_out_any_pause(GraphContext& context, const Interrupt& interrupt) {
  const Patience patience = context.patience_of(interrupt);
  RetentionPtr record = OG_TRY(context.logs->retention().renew());
  while (record->pause) record = OG_TRY(wait_out_pause(context, record->epoch, patience));
  return record;
}

}  // namespace omnigraph
