#include "cli/shell_input.h"

#include <algorithm>
#include <utility>

#include "base/limits.h"
#include "base/strings.h"
#include "lang/source/lexer.h"

namespace omnigraph {
namespace {

// Enough to tell what an entry is, so that a long one is not searched again and again.
constexpr size_t kEntryHeadBytes = 256;

bool declares_query(std::string_view text) {
  text = text.substr(0, kEntryHeadBytes);
  const std::string word = first_word(text);
  return (word == "explain" ? first_word(text.substr(word.size())) : word) == "query";
}

// What people type who have yet to learn of the '\'.
bool is_bare_command(const ShellEntry& entry) {
  if (entry.text.size() > kEntryHeadBytes) return false;
  const std::string word = ascii_lower(entry.body());
  return word == "help" || word == "quit" || word == "exit";
}

}  // namespace

std::string first_word(std::string_view text) {
  text = trim(text);
  return ascii_lower({text.begin(), std::ranges::find_if_not(text, syntax::continues_name)});
}

std::string_view ShellEntry::body() const {
  std::string_view rest = trim(text);
  if (rest.starts_with('\\') || rest.starts_with('.')) rest.remove_prefix(1);
  // In a command, a ';' that stands alone is an argument, such as a delimiter.
  if (rest.ends_with(';') && (kind != Kind::kCommand || !rest.ends_with(" ;"))) {
    rest.remove_suffix(1);
  }
  return trim(rest);
}

Status ShellInput::add(std::string_view text) {
  for (const char character : text) {
    const bool ended_line = std::exchange(follows_carriage_return_, character == '\r');
    if (ended_line && character == '\n') continue;
    add_character(character == '\r' ? '\n' : character);
    if (character == '\r' || character == '\n') ++line_;
    if (entry_.text.size() > kMaxSourceBytes) {
      return over_limit("query source bytes", kMaxSourceBytes, entry_.text.size());
    }
  }
  return {};
}

void ShellInput::add_character(char character) {
  if (place_ == Place::kGq) return add_gq(character);
  // A comment between entries belongs to none.
  if (!entry_.text.empty()) entry_.text += character;
  const char previous = std::exchange(previous_, character);
  if (place_ == Place::kEscape) {
    place_ = Place::kString;
  } else if (place_ == Place::kString) {
    if (character == '\\') place_ = Place::kEscape;
    if (character == quote_) place_ = Place::kGq;
  } else if (place_ == Place::kCommand) {
    if (character == '\n') end_entry();
  } else if (place_ == Place::kLineComment ? character == '\n'
                                           : previous == '*' && character == '/') {
    place_ = Place::kGq;
    previous_ = 0;
  }
}

void ShellInput::add_gq(char character) {
  std::string& text = entry_.text;
  if (std::exchange(previous_, character) == '/' && (character == '/' || character == '*')) {
    place_ = character == '/' ? Place::kLineComment : Place::kBlockComment;
    previous_ = 0;
    text == "/" ? text.clear() : text.push_back(character);
    return;
  }
  if (text.empty() && std::string_view(" \t\n;").contains(character)) return;
  // sqlite3 and duckdb start their commands with a dot.
  if (character == '\\' || (character == '.' && text.empty())) {
    entry_.kind = ShellEntry::Kind::kCutShort;
    end_entry();
    entry_.kind = ShellEntry::Kind::kCommand;
    place_ = Place::kCommand;
  }
  if (text.empty()) entry_.line = line_;
  text += character;

  if (character == '"' || character == '\'') {
    place_ = Place::kString;
    quote_ = character;
  } else if (std::string_view("{([").contains(character)) {
    brackets_ += character;
  } else if (std::string_view("})]").contains(character) && !brackets_.empty()) {
    brackets_.pop_back();
  }
  if (!brackets_.empty()) return;
  if (character == ';' || (character == '}' && declares_query(text)) ||
      (character == '\n' && is_bare_command(entry_))) {
    end_entry();
  }
}

void ShellInput::end_entry() {
  if (is_bare_command(entry_)) entry_.kind = ShellEntry::Kind::kCommand;
  entry_.text = std::string(trim(entry_.text));
  if (!entry_.text.empty()) finished_.push_back(std::move(entry_));
  entry_ = {};
  place_ = Place::kGq;
  brackets_.clear();
  previous_ = 0;
}

void ShellInput::finish() {
  // The parser then refuses it, which is better than a script whose end is skipped in silence.
  if (place_ == Place::kBlockComment && entry_.text.empty()) entry_ = {.text = "/*", .line = line_};
  end_entry();
}

std::optional<ShellEntry> ShellInput::take() {
  if (finished_.empty()) return std::nullopt;
  ShellEntry entry = std::move(finished_.front());
  finished_.pop_front();
  return entry;
}

char ShellInput::open_mark() const {
  if (place_ == Place::kString || place_ == Place::kEscape) return quote_;
  if (place_ == Place::kBlockComment) return '*';
  return brackets_.empty() ? '\0' : brackets_.back();
}

}  // namespace omnigraph
