#include "python/interpreter.h"

#include <csignal>

namespace omnigraph::python {
namespace {

// A signal's handler takes no argument of ours. Only the main thread sets these.
struct sigaction pythons_action;
std::atomic<std::atomic<bool>*> watched_flag = nullptr;

void on_interrupt(int signal, siginfo_t* details, void* context) {
  if (std::atomic<bool>* flag = watched_flag) *flag = true;
  // Polars puts a handler of this kind in front of Python's.
  if ((pythons_action.sa_flags & SA_SIGINFO) != 0) {
    pythons_action.sa_sigaction(signal, details, context);
  } else {
    pythons_action.sa_handler(signal);
  }
}

bool is_main_thread() { return ::gettid() == ::getpid(); }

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
  // The child of a fork that came during a watch still has our handler.
  if (current.sa_sigaction != on_interrupt) pythons_action = current;
  watched_flag = &flag;
  struct sigaction ours = pythons_action;
  ours.sa_sigaction = on_interrupt;
  ours.sa_flags |= SA_SIGINFO;
  is_watching_ = ::sigaction(SIGINT, &ours, nullptr) == 0;
}

InterruptWatch::~InterruptWatch() {
  if (!is_watching_) return;
  ::sigaction(SIGINT, &pythons_action, nullptr);
  watched_flag = nullptr;
}

}  // namespace omnigraph::python
