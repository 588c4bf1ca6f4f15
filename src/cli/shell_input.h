#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace omnigraph {

// One thing that the shell is told to do.
struct ShellEntry {
  enum class Kind : uint8_t {
    kGq,
    kCommand,
    kCutShort,  // GQ in whose middle a command came
  };

  Kind kind = Kind::kGq;
  std::string text;  // as typed, from its first word
  uint64_t line = 1;

  // Without the '\' of a command, or the ';' at the end.
  std::string_view body() const;
};

// Divides a shell's input into entries. GQ ends at a ';' outside brackets, strings and comments, or
// at the closing brace of `query name() {…}`. A command runs from a '\' to the end of its line.
class ShellInput {
 public:
  // The text may be cut anywhere. An entry that is longer than GQ can be is kResourceLimit.
  Status add(std::string_view text);
  // At the end of the input, which ends an entry too.
  void finish();
  std::optional<ShellEntry> take();

  // The entry that has begun, if any.
  const ShellEntry& unfinished() const { return entry_; }
  // What has yet to be closed: a quote, '*' for a comment, or the innermost bracket. Else '\0'.
  char open_mark() const;
  bool is_in_string_or_comment() const { return place_ != Place::kGq && place_ != Place::kCommand; }

 private:
  enum class Place : uint8_t { kGq, kString, kEscape, kLineComment, kBlockComment, kCommand };

  void add_character(char character);
  void add_gq(char character);
  void end_entry();

  std::deque<ShellEntry> finished_;
  ShellEntry entry_;
  Place place_ = Place::kGq;
  std::string brackets_;  // those that are open
  char quote_ = 0;
  char previous_ = 0;  // unless that was part of a comment's mark
  bool follows_carriage_return_ = false;
  uint64_t line_ = 1;
};

// The letters that `text` starts with, after any white space, in lower case.
std::string first_word(std::string_view text);

}  // namespace omnigraph
