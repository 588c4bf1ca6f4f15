#include "python/interpreter.h"

#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <csignal>

namespace omnigraph::python {
namespace {

// Our handler of SIGINT goes in front of the one that it finds. In front of Python's own it stays,
// which spares each call two system calls. Any other may itself pass signals on to the handler that
// it found, and the two would then call each other for ever.
enum Stay : uint8_t { kForGood, kForOneWatch };

// A signal's handler takes no argument of ours. Only the main thread sets these.
std::array<struct sigaction, 2> action_behind;  // by Stay
std::atomic<std::atomic<bool>*> watched_flag = nullptr;

template <Stay kStay>
void on_interrupt(int signal, siginfo_t* details, void* context) {
  if (std::atomic<bool>* flag = watched_flag) *flag = true;
  const struct sigaction& behind = action_behind[kStay];
  // Polars puts a handler of this kind in front of Python's.
  if ((behind.sa_flags & SA_SIGINFO) != 0) {
    behind.sa_sigaction(signal, details, context);
  } else {
    behind.sa_handler(signal);
  }
}

template <Stay kStay>
bool go_in_front_of(struct sigaction action) {
  // The child of a fork that came during a watch still has our handler.
  if (action.sa_sigaction != on_interrupt<kStay>) action_behind[kStay] = action;
  action.sa_sigaction = on_interrupt<kStay>;
  action.sa_flags |= SA_SIGINFO;
  return ::sigaction(SIGINT, &action, nullptr) == 0;
}

bool is_pythons_own(const struct sigaction& action) {
  const auto library_of = [](auto* function) {
    Dl_info info{};
    ::dladdr(reinterpret_cast<void*>(function), &info);
    return info.dli_fbase;
  };
  // The search is slow, so it is not repeated for a stranger. The flag marks the one other handler
  // in Python that passes signals on, which is faulthandler's.
  return action.sa_handler != action_behind[kForOneWatch].sa_handler &&
         (action.sa_flags & SA_NODEFER) == 0 &&
         library_of(action.sa_handler) == library_of(&PyErr_CheckSignals);
}

// Every call asks for these, and only a fork changes them.
struct Identity {
  pid_t process = ::getpid();
  pid_t thread = ::gettid();
};
thread_local Identity identity;
// The handler runs on the only thread that the child has.
[[maybe_unused]] const int kRenewsIdentity =
    ::pthread_atfork(nullptr, nullptr, [] { identity = {}; });

bool is_main_thread() { return identity.thread == identity.process; }

int raise_again(void* exception) {
  auto* value = static_cast<PyObject*>(exception);
  PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(value)), value);
  Py_DECREF(value);
  return -1;
}

// While it shuts down, Python ends a daemon thread that asks for the lock, by unwinding its stack.
// In C++ that would abort the process, so the thread stays here instead.
template <typename Step>
auto outlasting_shutdown(const Step& step) {
  try {
    return step();
  } catch (...) {
    while (true) ::pause();
  }
}

nanobind::object checked(PyObject* made) {
  if (made == nullptr) throw nanobind::python_error();
  return nanobind::steal(made);
}

}  // namespace

pid_t this_process() { return identity.process; }

Unlocked::~Unlocked() {
  outlasting_shutdown([&] { PyEval_RestoreThread(thread_); });
}

PackageFunction::PackageFunction(const char* module, const char* name)
    : function_(
          checked(outlasting_shutdown([&] { return PyImport_ImportModule(module); })).attr(name)) {}

nanobind::object PackageFunction::operator()(nanobind::handle argument) const {
  return checked(
      outlasting_shutdown([&] { return PyObject_CallOneArg(function_.ptr(), argument.ptr()); }));
}

Status run_signal_handlers() {
  if (!is_main_thread()) return {};
  const PyGILState_STATE lock = PyGILState_Ensure();
  const bool has_raised = PyErr_CheckSignals() != 0;
  if (has_raised) {
    PyObject* type = nullptr;
    PyObject* value = nullptr;
    PyObject* traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    Py_AddPendingCall(raise_again, value);
  }
  PyGILState_Release(lock);
  return has_raised ? fail(Reason::kCancelled, "interrupted by a signal") : Status();
}

InterruptWatch::InterruptWatch(std::atomic<bool>& flag) {
  struct sigaction current{};
  if (!is_main_thread() || ::sigaction(SIGINT, nullptr, &current) != 0) return;
  if (current.sa_handler == SIG_DFL || current.sa_handler == SIG_IGN) return;
  watched_flag = &flag;
  is_watching_ = true;
  if (current.sa_sigaction == on_interrupt<kForGood>) return;
  if (is_pythons_own(current)) {
    go_in_front_of<kForGood>(current);
  } else {
    must_restore_ = go_in_front_of<kForOneWatch>(current);
  }
}

InterruptWatch::~InterruptWatch() {
  if (must_restore_) ::sigaction(SIGINT, &action_behind[kForOneWatch], nullptr);
  if (is_watching_) watched_flag = nullptr;
}

}  // namespace omnigraph::python
