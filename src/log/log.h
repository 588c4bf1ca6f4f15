#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "log/record.h"

namespace omnigraph {

// Consecutive records that end with the last one of their log.
using Suffix = std::vector<Record>;

struct AppendOutcome {
  bool stored = false;
  Suffix missed;  // if another writer took the slot: as from read_after()
};

inline Failure cancelled_wait() {
  return fail(Reason::kCancelled, "the write was cancelled while it waited for another");
}

// How long a writer waits for another process.
struct Patience {
  Patience(Microseconds until, std::function<bool()> cancelled = {})
      : deadline(until), is_cancelled(std::move(cancelled)) {}

  // Asked again and again during a wait, which a failure ends.
  Status check_cancelled() const {
    return is_cancelled && is_cancelled() ? Status(cancelled_wait()) : Status();
  }

  Microseconds deadline;  // in steady time
  std::function<bool()> is_cancelled;
};

// Records in order, shared by any number of processes. Reads give only durable records, and a
// record that is missing or damaged is kCorrupt. A log knows nothing of cleanup, which can make
// both reads and appends lie: use it through LeasedLog. Safe to share between threads.
class Log {
 public:
  virtual ~Log() = default;

  virtual const LogIdentity& identity() const = 0;
  // The key of the object or file that holds `slot`, for messages.
  virtual std::string object_name(Slot slot) const = 0;

  virtual Result<std::vector<Record>> read(Slot first, Slot last) = 0;
  // What follows `slot`. A reader that is far behind gets only the end of it.
  virtual Result<Suffix> read_after(Slot slot) = 0;
  // The last record, and those before it that come for free, at a cost that does not depend on the
  // log's length. Records before `floor` may be gone.
  virtual Result<Suffix> read_end(Slot floor) = 0;

  // Stores `record` in its slot, which follows one that the caller has read. On success every later
  // read, in any process, sees it.
  //   kRecoveryRequired: the record may have been stored, or may yet be.
  //   any other failure: it was not, and will not be.
  virtual Result<AppendOutcome> append(const Record& record, const Patience& patience) = 0;

  // Tells later calls of read_end() that the log reaches `last`, and is wanted from `first`.
  virtual Status publish_hint(Slot first, Slot last) = 0;
  // Removes the records before `floor` that share an object with it. Cleanup removes the others.
  virtual Status trim(Slot floor) = 0;

  // For a writer that keeps losing. A file log shuts others out until end_turn(); an object log
  // leaves a marker, which busy writers notice through has_waiting_rival().
  virtual Status request_turn(const Patience& patience) = 0;
  virtual void end_turn() = 0;
  virtual bool has_waiting_rival() = 0;
};

}  // namespace omnigraph
