#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "base/error.h"
#include "base/thread_pool.h"
#include "query/exec/batch.h"
#include "query/exec/execution.h"
#include "query/plan/plan.h"

// Runs a pipeline by pushing batches through its steps into a sink. It stays on the calling thread
// until a step has enough work in hand to be worth sharing out.
namespace omnigraph {

// Operators pass a batch on once it has this many rows.
inline constexpr size_t kBatchRows = 4096;

// Which thread carries a batch, and where the batch would come if there were only one.
struct Lane {
  size_t worker = 0;
  uint64_t position = 0;
};

class Sink {
 public:
  virtual ~Sink() = default;

  // The batch is not empty. Calls with different workers may overlap if is_parallel().
  virtual Status consume(Batch batch, Lane lane) = 0;
  virtual bool is_parallel() const { return false; }
  // If so, the order in which rows come makes no difference.
  virtual bool sorts() const { return false; }
  // Whether more rows would change nothing.
  virtual bool is_full() const { return false; }
  // By origin, 1 where more rows of that origin would change nothing; or null.
  virtual const uint8_t* settled_origins() const { return nullptr; }
};

// A sink's state for each worker that has reached it.
template <typename T>
class PerWorker {
 public:
  template <typename... Arguments>
  T& of(size_t worker, Arguments&... arguments) {
    if (!states_[worker]) states_[worker] = std::make_unique<T>(arguments...);
    return *states_[worker];
  }
  std::vector<T*> all() const {
    std::vector<T*> made;
    for (const std::unique_ptr<T>& state : states_) {
      if (state) made.push_back(state.get());
    }
    return made;
  }

 private:
  std::vector<std::unique_ptr<T>> states_{worker_count()};
};

class PipelineRun;

// A step's way to the rest of its pipeline.
class Outlet {
 public:
  Outlet(PipelineRun& run, size_t step, Lane lane) : run_(run), step_(step), lane_(lane) {}

  Execution& execution() const;
  const Step& step() const;
  const Sink& sink() const;
  // What this worker keeps from batch to batch, for a step that follows edges.
  template <typename T, typename... Arguments>
  T& state(Arguments&... arguments) const {
    std::shared_ptr<void>& held = held_state();
    if (!held) held = std::make_shared<T>(arguments...);
    return *static_cast<T*>(held.get());
  }

  Status send(Batch batch) const;
  // Runs the tasks in order until the sink is full, or on all cores if the step has much to do.
  Status share_out(size_t count, const std::function<Status(size_t, const Outlet&)>& task) const;

 private:
  std::shared_ptr<void>& held_state() const;

  PipelineRun& run_;
  size_t step_;
  Lane lane_;
};

Status run_pipeline(Execution& execution, const Pipeline& pipeline, Batch input, Sink& sink);

// The rows as input for a pipeline inside a block, each its own origin.
Batch seed_of(const Batch& rows, const Pipeline& inner);

// Whether this thread is running one of several tasks of a query, so that all cores are busy.
bool is_sharing_work();

}  // namespace omnigraph
