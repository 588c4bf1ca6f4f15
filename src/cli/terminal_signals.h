#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <memory>

// A signal is sent to the process as a whole, so what it tells is kept for the process too.
namespace omnigraph {

// While one exists, Ctrl-C is noted instead of ending the process. One at a time.
class TerminalSignals {
 public:
  TerminalSignals();
  TerminalSignals(const TerminalSignals&) = delete;
  TerminalSignals& operator=(const TerminalSignals&) = delete;
  ~TerminalSignals();

 private:
  static constexpr std::array kCaught = {SIGINT, SIGWINCH, SIGCONT};
  std::array<struct sigaction, kCaught.size()> previous_{};
};

// Whether Ctrl-C has been pressed once, or twice, since forget_interrupts().
std::shared_ptr<const std::atomic<bool>> first_interrupt();
std::shared_ptr<const std::atomic<bool>> second_interrupt();
void forget_interrupts();

enum class TerminalEvent : uint8_t { kInput, kInterrupt, kResized, kContinued };

// Waits until standard input can be read, or has ended, or a signal has been caught. An interrupt
// is reported until it is forgotten.
TerminalEvent wait_for_terminal();

}  // namespace omnigraph
