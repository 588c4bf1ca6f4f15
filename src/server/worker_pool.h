#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace omnigraph {

// Threads for work that may wait or take long. They start when none is idle and end when they have
// been idle for a while. Safe to share between threads.
class WorkerPool {
 public:
  WorkerPool(size_t max_threads, size_t max_waiting);

  // False, with nothing done, if every thread is busy and `max_waiting` tasks wait already.
  bool submit(std::function<void()> task);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace omnigraph
