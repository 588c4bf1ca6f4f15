#include "cli/terminal_signals.h"

#include <cerrno>

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

namespace omnigraph {
namespace {

struct CaughtSignals {
  std::atomic<bool> interrupted;
  std::atomic<bool> interrupted_again;
  std::atomic<bool> resized;
  std::atomic<bool> continued;
  // An eventfd, since the handler may run on any thread. It stays open for a handler that is late.
  std::atomic<int> wakeup = -1;
};
constinit CaughtSignals caught_signals;

void note_signal(int signal) {
  const int saved_errno = errno;
  if (signal == SIGINT && caught_signals.interrupted.exchange(true)) {
    caught_signals.interrupted_again = true;
  }
  if (signal == SIGWINCH) caught_signals.resized = true;
  if (signal == SIGCONT) caught_signals.continued = true;
  ::eventfd_write(caught_signals.wakeup, 1);
  errno = saved_errno;
}

std::shared_ptr<const std::atomic<bool>> without_owner(const std::atomic<bool>& flag) {
  return {std::shared_ptr<void>(), &flag};
}

}  // namespace

TerminalSignals::TerminalSignals() {
  if (caught_signals.wakeup < 0) caught_signals.wakeup = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  struct sigaction action{};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (size_t place = 0; place < kCaught.size(); ++place) {
    ::sigaction(kCaught[place], &action, &previous_[place]);
  }
}

TerminalSignals::~TerminalSignals() {
  for (size_t place = 0; place < kCaught.size(); ++place) {
    ::sigaction(kCaught[place], &previous_[place], nullptr);
  }
}

std::shared_ptr<const std::atomic<bool>> first_interrupt() {
  return without_owner(caught_signals.interrupted);
}

std::shared_ptr<const std::atomic<bool>> second_interrupt() {
  return without_owner(caught_signals.interrupted_again);
}

void forget_interrupts() {
  caught_signals.interrupted = false;
  caught_signals.interrupted_again = false;
}

TerminalEvent wait_for_terminal() {
  while (true) {
    if (caught_signals.interrupted) return TerminalEvent::kInterrupt;
    if (caught_signals.resized.exchange(false)) return TerminalEvent::kResized;
    if (caught_signals.continued.exchange(false)) return TerminalEvent::kContinued;
    std::array<pollfd, 2> waits{{{STDIN_FILENO, POLLIN}, {caught_signals.wakeup, POLLIN}}};
    if (::poll(waits.data(), waits.size(), -1) < 0 && errno == EINTR) continue;
    if (waits[1].revents == 0) return TerminalEvent::kInput;
    eventfd_t count = 0;
    ::eventfd_read(waits[1].fd, &count);
  }
}

}  // namespace omnigraph
