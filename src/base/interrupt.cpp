#include "base/interrupt.h"

namespace omnigraph {

Status Interrupt::check() const {
  if (cancelled && cancelled->load(std::memory_order_relaxed)) {
    return fail(Reason::kCancelled, "the request was cancelled");
  }
  if (!timeout) return {};
  const Microseconds elapsed = clock->steady_time() - started;
  if (elapsed < *timeout) return {};
  return over_limit("timeout_ms", timeout->count() / 1000, elapsed.count() / 1000);
}

}  // namespace omnigraph
