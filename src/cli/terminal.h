#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <unistd.h>

#include "api/context.h"
#include "storage/local/output_file.h"

namespace omnigraph {

// Makes a broken pipe an error instead of a signal, and fills a standard descriptor that is closed,
// which a file of the graph could otherwise take and then be printed into.
void prepare_standard_streams();

// A line on standard error, with its control characters escaped.
void print_notice(std::string_view line);
// Asks on the terminal. Nothing if there is none.
std::optional<bool> ask_user(std::string_view question);
// One line of standard input, which a terminal does not echo.
Result<std::string> read_secret(std::string_view prompt);

// Text that cannot steer a terminal: control and direction characters are spelled as escapes.
std::string printable(std::string_view text, bool keep_layout = false);

// Standard output. A terminal gets printable() text, and a file or a pipe the bytes as they are.
class StandardOutput final : public ByteSink {
 public:
  // If it `stops`, writing to a terminal ends with kCancelled at a Ctrl-C that is caught.
  explicit StandardOutput(bool stops = false) : stops_(stops) {}

  Status write(std::string_view bytes) override;
  // After bytes that may end anywhere. On a terminal, it prints what is left and ends the line.
  Status finish();

  bool is_terminal() const { return is_terminal_; }
  bool has_failed() const { return sink_.has_failed(); }
  bool has_written() const { return sink_.has_written(); }

 private:
  DescriptorSink sink_{STDOUT_FILENO, "standard output"};
  bool is_terminal_ = ::isatty(STDOUT_FILENO) != 0;
  bool stops_;
  std::string held_;  // the last character, which the next write may complete
  bool is_in_line_ = false;
};

// Redraws one line of standard error, ten times a second at most. Safe to share between threads.
class ProgressBar {
 public:
  explicit ProgressBar(std::shared_ptr<Environment> environment);
  void show(const Progress& progress);
  // Clears the line, and shows nothing more.
  void close();

 private:
  std::shared_ptr<Environment> environment_;
  std::mutex mutex_;
  Microseconds next_drawing_;
  bool drawn_ = false;
};

}  // namespace omnigraph
