#pragma once

#include <nanobind/nanobind.h>
#include <sys/types.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <utility>

#include "base/error.h"

// Living inside Python: its lock, its signals and its forks. The engine's threads never take the
// lock, and nothing that they hold is a Python object.
namespace omnigraph::python {

// How often a thread that waits looks for a signal.
inline constexpr auto kSignalInterval = std::chrono::milliseconds(50);

// As getpid(), without a system call.
pid_t this_process();

// Lets other Python threads run while it lives.
class Unlocked {
 public:
  Unlocked() : thread_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  PyThreadState* thread_;
};

template <typename Work>
auto unlocked(const Work& work) {
  const Unlocked others_run;
  return work();
}

// Our only way to run Python code, for a function of the package that takes one argument.
class PackageFunction {
 public:
  PackageFunction(const char* module, const char* name);
  nanobind::object operator()(nanobind::handle argument) const;

 private:
  nanobind::object function_;
};

// On the main thread, with or without the lock, runs the handlers of signals that have come. If one
// raises, this is kCancelled, and Python raises that exception as soon as it runs again.
Status run_signal_handlers();

// While it lives on the main thread, SIGINT sets `flag` on its way to Python's own handler.
class InterruptWatch {
 public:
  explicit InterruptWatch(std::atomic<bool>& flag);
  InterruptWatch(const InterruptWatch&) = delete;
  InterruptWatch& operator=(const InterruptWatch&) = delete;
  ~InterruptWatch();

 private:
  bool is_watching_ = false;
  bool must_restore_ = false;
};

inline Failure begun_before_fork() {
  return fail(Reason::kUsage, "this was begun before a fork, so only the parent can finish it");
}

// Holds something whose threads and locks a forked child lacks. There it is neither used nor freed.
template <typename T>
class OfThisProcess {
 public:
  explicit OfThisProcess(std::shared_ptr<T> value) : value_(std::move(value)) {}
  OfThisProcess(const OfThisProcess&) = delete;
  OfThisProcess& operator=(const OfThisProcess&) = delete;
  ~OfThisProcess() {
    if (process_ == this_process()) std::destroy_at(&value_);
  }

  Result<std::shared_ptr<T>> get() const {
    if (process_ == this_process()) return value_;
    return begun_before_fork();
  }

 private:
  pid_t process_ = this_process();
  union {
    std::shared_ptr<T> value_;
  };
};

}  // namespace omnigraph::python
