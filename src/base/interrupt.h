#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "base/environment.h"
#include "base/error.h"

namespace omnigraph {

// Tells long work to stop: at a deadline, or when its client has gone. The default never does.
// Cheap to copy and safe to check from any thread.
struct Interrupt {
  Environment* clock = nullptr;  // needed with a timeout
  Microseconds started{0};       // steady time
  std::optional<Microseconds> timeout;
  std::shared_ptr<const std::atomic<bool>> cancelled;

  // kCancelled, or kResourceLimit once the timeout has passed.
  Status check() const;
};

}  // namespace omnigraph
