#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

// The only use of libedit.
namespace omnigraph {

// What Tab may put in place of the bytes before the cursor.
struct Suggestions {
  size_t replaced_bytes = 0;
  std::vector<std::string> words;  // sorted
};

// Reads lines of UTF-8 from the terminal on standard input. For the thread that made it, and only
// while a TerminalSignals exists.
class LineEditor {
 public:
  // Gets the text on either side of the cursor.
  using Suggest = std::function<Suggestions(std::string_view before, std::string_view after)>;

  // With an empty path, the history is not kept.
  static Result<std::unique_ptr<LineEditor>> open(std::string history_path, Suggest suggest);
  virtual ~LineEditor() = default;

  // What was entered, which is several lines after a paste, with its line end. None at the end of
  // the input. After Ctrl-C it is what had been typed so far.
  virtual std::optional<std::string> read(std::string prompt) = 0;

  // Adds to the history of this session.
  virtual void remember(const std::string& entry) = 0;
  // Adds to the file, which only its owner can read and sessions may share. After one failure, it
  // does nothing more.
  virtual Status save(const std::string& entry) = 0;
};

// Splits a command as sh would, but expands nothing.
Result<std::vector<std::string>> split_words(const std::string& command);

}  // namespace omnigraph
