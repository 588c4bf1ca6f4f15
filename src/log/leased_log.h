#pragma once

#include <memory>
#include <vector>

#include "log/log.h"
#include "log/retention.h"

namespace omnigraph {

// A log made safe against cleanup. Once old records are removed, a process that was stalled could
// take the hole for the end of the log, or fill it and believe that it had committed. So every
// answer is checked against the floor, after it came. Safe to share between threads.
class LeasedLog {
 public:
  // `retention` must outlive this.
  LeasedLog(std::unique_ptr<Log> log, Retention& retention, bool is_unfinished_copy = false)
      : log_(std::move(log)), retention_(&retention), is_unfinished_copy_(is_unfinished_copy) {}

  Log& unchecked() const { return *log_; }

  // As in Log. Records below the floor, and any of a log that is gone, are kHistoryDropped.
  Result<std::vector<Record>> read(Slot first, Slot last);
  Result<Suffix> read_after(Slot slot);
  Result<Suffix> read_end();
  Result<AppendOutcome> append(const Record& record, Microseconds deadline);

 private:
  Result<Slot> floor();
  // The floor, after a read that gave `result`.
  Result<Slot> floor_after(const Result<std::vector<Record>>& result);
  Failure dropped(Slot slot) const;

  std::unique_ptr<Log> log_;
  Retention* retention_;
  bool is_unfinished_copy_;
};

}  // namespace omnigraph
