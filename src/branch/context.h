#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "branch/clock.h"
#include "branch/graph.h"
#include "branch/replayer.h"
#include "branch/scheduler.h"
#include "log/log_store.h"

namespace omnigraph {

// For the graph's own appends, which no user is timing.
inline constexpr Microseconds kUpkeepTimeout = std::chrono::seconds(30);
// However little time a caller has left, an append that has begun gets this long to settle.
inline constexpr Microseconds kShortestAppendTimeout = std::chrono::seconds(1);

// What the parts of one Graph share. Tasks keep it alive.
struct GraphContext : std::enable_shared_from_this<GraphContext> {
  GraphContext(std::unique_ptr<LogStore> log_store, GraphOptions given)
      : options(std::move(given)),
        environment(*options.environment),
        threads(options.scheduler ? options.scheduler : thread_scheduler(environment.threads())),
        scheduler(*threads),
        logs(std::move(log_store)),
        segments(std::make_shared<SegmentStore>(logs->shared_objects(), options.environment,
                                                options.page_cache)),
        replayer(*logs, scheduler, segments) {}

  bool is_local() const { return logs->stamp().logs == LogKind::kFiles; }
  Microseconds now() const { return checked_time(environment, logs->objects()); }
  Microseconds deadline_in(Microseconds timeout) const {
    return environment.steady_time() + timeout;
  }
  // For an append that begins now, for a caller who has set a timeout or not.
  Microseconds deadline_of(const Interrupt& interrupt) const {
    if (!interrupt.timeout) return deadline_in(kUpkeepTimeout);
    return std::max(interrupt.started + *interrupt.timeout, deadline_in(kShortestAppendTimeout));
  }
  Patience patience_of(const Interrupt& interrupt) const {
    return {deadline_of(interrupt), [flag = interrupt.cancelled] { return flag && *flag; }};
  }

  // Waits for another thread, which may itself be waiting for another process.
  template <typename Predicate>
  Status wait_until(std::unique_lock<std::mutex>& lock, std::condition_variable& changed,
                    const Interrupt& interrupt, const Predicate& is_ready) const {
    std::optional<Microseconds> poll;
    if (interrupt.cancelled || interrupt.timeout) poll = std::chrono::milliseconds(50);
    for (const Microseconds deadline = deadline_of(interrupt); !is_ready();) {
      if (interrupt.cancelled && *interrupt.cancelled) return cancelled_wait();
      if (interrupt.timeout && environment.steady_time() > deadline) {
        return fail(Reason::kOverloaded, "other requests kept this one waiting until the timeout");
      }
      scheduler.wait(lock, changed, poll);
    }
    return {};
  }

  const GraphOptions options;
  Environment& environment;
  const std::shared_ptr<Scheduler> threads;
  Scheduler& scheduler;
  const std::unique_ptr<LogStore> logs;
  const std::shared_ptr<SegmentStore> segments;
  Replayer replayer;
  Need history_need = Need::kIfKept;  // set, if at all, before the handle is used
  // Set when the Graph goes: maintenance stops early.
  const std::shared_ptr<std::atomic<bool>> is_closing = std::make_shared<std::atomic<bool>>(false);
};
using GraphContextPtr = std::shared_ptr<GraphContext>;

}  // namespace omnigraph
