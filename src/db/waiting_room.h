#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "branch/graph.h"

namespace omnigraph {

// What decides whether a write finds rows to change.
struct Interest {
  // Writes with the same key are alike: on any state, if one finds nothing, they all do.
  std::string key;
  SchemaPtr schema;  // under which it reads only `tables`
  std::vector<TypeId> tables;
  bool reads_clock = false;
};

// A write that is to commit as soon as it has something to change.
struct Waiter {
  WriteOptions options;
  Microseconds until{0};                               // steady time
  std::shared_ptr<const std::atomic<bool>> cancelled;  // may be null
  // None if that cannot be told under this schema.
  std::function<std::optional<Interest>(const SchemaPtr& schema)> interest;
  // Called for each try. A failure ends the wait.
  std::function<Result<Prepare>()> plan;
  // Called once, on any thread, and must be quick. No commit means that the time is up.
  std::function<void(Result<WriteOutcome>)> done;
};

// Keeps waiting writes without a thread for each. One task for each branch that has any watches its
// log. After a commit it rehearses the waiters in order of arrival, each on what the one before
// would leave, and submits those that found rows. So a commit that brings no work costs the
// committer nothing, and one rehearsal for each kind of waiter whose tables it touched.
//
// Safe to share between threads. Closing the graph ends every wait with kCancelled.
class WaitingRoom : public std::enable_shared_from_this<WaitingRoom> {
 public:
  explicit WaitingRoom(Graph& graph) : graph_(graph) {}

  // Does not block.
  void enter(Waiter waiter);
  size_t size() const;

 private:
  // The waiters of one Interest.
  struct Line {
    std::optional<Interest> interest;
    // The rest is for the watcher alone.
    std::optional<Commit> empty_at;  // the state in which it last had no work
    uint64_t empty_after_rewrite = 0;
    Microseconds looked_at{0};  // steady time
    uint64_t empty_in_round = 0;
  };
  struct Seat {
    Waiter waiter;
    uint64_t ticket = 0;
    std::shared_ptr<Line> line;
  };
  using SeatPtr = std::shared_ptr<Seat>;
  struct Queue {
    std::map<uint64_t, SeatPtr> seats;  // by ticket
    std::map<std::string, std::weak_ptr<Line>> lines;
    // Cuts the watcher's wait short.
    std::shared_ptr<std::atomic<bool>> has_new_line = std::make_shared<std::atomic<bool>>(false);
  };
  class Watcher;

  void try_first(const SeatPtr& seat);
  bool has_line(const std::string& branch, const std::optional<Interest>& interest) const;
  Status sit_down(const SeatPtr& seat, std::optional<Interest> interest);
  void end_wait(Seat& seat, Result<WriteOutcome> outcome);

  Graph& graph_;
  std::atomic<uint64_t> last_ticket_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string, Queue> queues_;  // by branch; each has a watcher
};

}  // namespace omnigraph
