#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

namespace omnigraph {

// For the literal patterns of a query together, and for each other one. Compiling cannot be
// interrupted, and ten bytes of pattern can stand for half a million instructions.
inline constexpr size_t kMostPatternInstructions = 200'000;

// The pattern of a @check: RE2's syntax, in which \w, \d, \s, \b and their opposites go by Unicode,
// as they do in Omnigraph. Safe to share between threads.
class CheckPattern {
 public:
  explicit CheckPattern(const std::string& pattern);
  ~CheckPattern();
  CheckPattern(const CheckPattern&) = delete;
  CheckPattern& operator=(const CheckPattern&) = delete;

  // Empty if the pattern is valid.
  std::string error() const;
  // Of a valid pattern. At worst, a match runs each of them for each byte of the text.
  size_t instructions() const;
  // Whether it matches anywhere in the text.
  bool matches(std::string_view text) const;
  // The same with those classes limited to ASCII, the rule that older rows were stored under.
  bool matches_with_ascii_classes(std::string_view text) const;

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

// A pattern that is compiled at its first use, once for all copies of its schema. Safe to share
// between threads.
class LazyCheckPattern {
 public:
  // `text` must be the same at every call.
  const CheckPattern& of(const std::string& text) const;
  // What has been compiled is no part of a rule's meaning.
  bool operator==(const LazyCheckPattern& /*other*/) const { return true; }

 private:
  struct Once {
    std::once_flag flag;
    std::optional<CheckPattern> pattern;
  };
  std::shared_ptr<Once> once_ = std::make_shared<Once>();
};

// Whether the two ways to match agree on this text, whatever the pattern.
bool has_ascii_classes(std::string_view text);

}  // namespace omnigraph
