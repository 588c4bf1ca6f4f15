#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "log/log.h"
#include "log/retention.h"

namespace omnigraph {

// A log made safe against cleanup. Once old records are removed, a process that was stalled could
// take the hole for the end of the log, or fill it and believe that it had committed. So every
// answer is checked against the floor, after it came. Records that a rewrite of history has
// replaced come from its archive. Safe to share between threads.
class LeasedLog {
 public:
  using BeforeAppend = std::function<Status(const Record&)>;

  // `store` and `retention` must outlive this. `before_append` may refuse a record.
  LeasedLog(std::unique_ptr<Log> log, ObjectStore& store, Retention& retention,
            BeforeAppend before_append)
      : log_(std::move(log)),
        store_(&store),
        retention_(&retention),
        before_append_(std::move(before_append)) {}

  // Knows neither floors nor archives.
  Log& unchecked() const { return *log_; }

  // As in Log. Records below the floor, and any of a log that is gone, are kHistoryDropped.
  Result<std::vector<Record>> read(Slot first, Slot last);
  Result<Suffix> read_after(Slot slot);
  Result<Suffix> read_end();
  Result<AppendOutcome> append(const Record& record, const Patience& patience);
  // Also below the floor, where a record that has been removed is kCorrupt.
  Result<std::vector<Record>> read_even_if_dropped(Slot first, Slot last);

 private:
  BranchId id() const { return log_->identity().log; }
  // The record that a read which gave `result` is to be checked against.
  Result<RetentionPtr> retention_after(const Result<std::vector<Record>>& result);
  Result<std::vector<Record>> read_under(const RetentionRecord& retention, Slot first, Slot last);
  Result<AppendOutcome> settle_by_archive(const Record& record, bool was_stored);
  Failure dropped(Slot slot) const;

  std::unique_ptr<Log> log_;
  ObjectStore* store_;
  Retention* retention_;
  BeforeAppend before_append_;
};

}  // namespace omnigraph
