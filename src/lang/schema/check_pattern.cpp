// RE2 knows \w, \d, \s and \b only for ASCII. Spelling them out as Unicode ranges costs over a
// thousand instructions for each repetition of \w, and cannot express \b at all.
//
// So a text that is not plain ASCII is tagged: each character is put between two copies of an ASCII
// character of its class, and "é1" becomes "aéa010". The pattern is rewritten to take three
// characters wherever it took one. Its classes then test the tag, and so does RE2's own \b.
#include "lang/schema/check_pattern.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <mutex>
#include <optional>
#include <utility>

#include <fmt/format.h>
#include <re2/re2.h>
#include <utf8proc.h>

namespace omnigraph {
namespace {

constexpr std::string_view kClassLetters = "wWdDsS";
constexpr std::string_view kAnyCharacter = "(?s:.)";

// Unicode's Alphabetic and Join_Control characters that are neither letters nor marks.
bool is_other_word_character(utf8proc_int32_t point) {
  constexpr std::array kRanges = std::to_array<std::pair<int, int>>({{0x200c, 0x200d},
                                                                     {0x24b6, 0x24e9},
                                                                     {0x1f130, 0x1f149},
                                                                     {0x1f150, 0x1f169},
                                                                     {0x1f170, 0x1f189}});
  return std::ranges::any_of(
      kRanges, [&](const auto& range) { return point >= range.first && point <= range.second; });
}

// A line feed is its own tag, so that (?m) finds the ends of lines.
char class_tag(utf8proc_int32_t point) {
  if (point == '\n') return '\n';
  if ((point >= '\t' && point <= '\r') || point == 0x85) return ' ';
  const utf8proc_category_t category = utf8proc_category(point);
  if (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP) return ' ';
  if (category == UTF8PROC_CATEGORY_ND) return '0';
  const bool is_word = (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
                       category == UTF8PROC_CATEGORY_PC || is_other_word_character(point);
  return is_word ? 'a' : '-';
}

// Removes the first character from `text`, and returns it with its code point.
std::pair<std::string_view, utf8proc_int32_t> take_character(std::string_view& text) {
  utf8proc_int32_t point = 0;
  const utf8proc_ssize_t size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                       static_cast<utf8proc_ssize_t>(text.size()), &point);
  const std::string_view character = text.substr(0, size > 0 ? static_cast<size_t>(size) : 1);
  text.remove_prefix(character.size());
  return {character, point};
}

std::string tagged_text(std::string_view text) {
  std::string tagged;
  tagged.reserve(3 * text.size());
  while (!text.empty()) {
    const auto [character, point] = take_character(text);
    const char tag = class_tag(point);
    tagged.append(1, tag).append(character).append(1, tag);
  }
  return tagged;
}

// Rewrites a pattern that RE2 has accepted into one for tagged texts.
class TaggedPatternWriter {
 public:
  explicit TaggedPatternWriter(std::string_view pattern) : rest_(pattern) {}

  // Nothing if the pattern has none of the classes.
  std::optional<std::string> write() {
    while (!rest_.empty()) next();
    if (!has_classes_) return std::nullopt;
    // A match may start only at a tag that opens a character.
    return fmt::format(R"(\A(?s:...)*?(?:{}))", out_);
  }

 private:
  std::string_view take(size_t bytes) {
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view take_through(std::string_view ends) {
    return take(rest_.find_first_of(ends) + 1);
  }
  bool at_escape_of(std::string_view letters) const {
    return rest_.size() > 1 && rest_[0] == '\\' && letters.contains(rest_[1]);
  }
  // The length of what `syntax` matches here, or 0.
  size_t length_of(const RE2& syntax) const {
    re2::StringPiece rest(rest_.data(), rest_.size());
    return RE2::Consume(&rest, syntax) ? rest_.size() - rest.size() : 0;
  }

  void next() {
    if (rest_.starts_with("(?")) {
      out_ += take_through(":)>");
    } else if (const size_t length = rest_[0] == '{' ? length_of(repetition_) : 0) {
      out_ += take(length);
    } else if (std::string_view("()|*+?^$").contains(rest_[0])) {
      out_ += take(1);
    } else if (at_escape_of("AzbB")) {
      has_classes_ |= at_escape_of("bB");
      out_ += take(2);
    } else if (at_escape_of(kClassLetters)) {
      has_classes_ = true;
      out_ += fmt::format("(?:{}(?s:..))", take(2));
    } else if (at_escape_of("Q")) {
      quotation();
    } else if (rest_[0] == '[') {
      bracket();
    } else {
      one_character(take_single());
    }
  }

  void one_character(std::string_view test) {
    out_ += fmt::format("(?:{0}{1}{0})", kAnyCharacter, test);
  }

  // A character, or an escape that matches one.
  std::string_view take_single() {
    const size_t length = rest_[0] == '\\' ? length_of(escape_) : 0;
    return length > 0 ? take(length) : take_character(rest_).first;
  }

  void quotation() {
    take(2);
    while (!rest_.empty() && !at_escape_of("E")) {
      one_character(RE2::QuoteMeta(std::string(take_character(rest_).first)));
    }
    take(2);
  }

  // A member of a bracket, in a spelling that means the same wherever it stands in one.
  std::string take_member() {
    if (const size_t length = length_of(named_class_)) return std::string(take(length));
    const auto take_end = [&] {
      const std::string_view single = take_single();
      return single[0] == '\\' ? std::string(single) : RE2::QuoteMeta(std::string(single));
    };
    if (at_escape_of("pP")) return take_end();
    std::string member = take_end();
    if (!rest_.starts_with('-') || rest_.starts_with("-]")) return member;
    take(1);
    return member + '-' + take_end();
  }

  void bracket() {
    take(1);
    const bool is_negated = rest_.starts_with('^');
    if (is_negated) take(1);
    std::string classes;
    std::string members;
    // A `]` that comes first is a member.
    do {
      if (at_escape_of(kClassLetters)) {
        classes += take(2);
      } else {
        members += take_member();
      }
    } while (!rest_.empty() && rest_[0] != ']');
    take(1);

    const auto test = [&](const std::string& listed) {
      if (listed.empty()) return std::string(kAnyCharacter);
      return fmt::format("[{}{}]", is_negated ? "^" : "", listed);
    };
    has_classes_ |= !classes.empty();
    if (is_negated || classes.empty() || members.empty()) {
      out_ += fmt::format("(?:{}{}{})", test(classes), test(members), kAnyCharacter);
    } else {
      out_ += fmt::format("(?:(?:{1}{0}|{0}{2}){0})", kAnyCharacter, test(classes), test(members));
    }
  }

  const RE2 repetition_{R"(\{(?:0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\})"};
  const RE2 escape_{R"(\\(?s:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.))"};
  const RE2 named_class_{R"(\[:\^?[a-z]+:\])"};
  std::string_view rest_;
  std::string out_;
  bool has_classes_ = false;
};

}  // namespace

const CheckPattern& LazyCheckPattern::of(const std::string& text) const {
  std::call_once(once_->flag, [&] { once_->pattern.emplace(text); });
  return *once_->pattern;
}

// RE2's \s leaves out the vertical tab.
bool has_ascii_classes(std::string_view text) {
  return std::ranges::all_of(
      text, [](char byte) { return static_cast<unsigned char>(byte) < 0x80 && byte != '\v'; });
}

struct CheckPattern::Compiled {
  explicit Compiled(const std::string& pattern) : plain(pattern, RE2::Quiet) {}

  // Null if `plain` is right for every text. Made on first use, since most texts are ASCII.
  const RE2* tagged() {
    std::call_once(once, [this] {
      const std::optional<std::string> pattern = TaggedPatternWriter(plain.pattern()).write();
      if (!pattern) return;
      RE2::Options options(RE2::Quiet);
      // Each character to match gains two tags, of several instructions each.
      options.set_max_mem(8 * options.max_mem());
      for_tagged_text.emplace(*pattern, options);
    });
    return for_tagged_text ? &*for_tagged_text : nullptr;
  }

  RE2 plain;
  std::once_flag once;
  std::optional<RE2> for_tagged_text;
};

CheckPattern::CheckPattern(const std::string& pattern)
    : compiled_(std::make_unique<Compiled>(pattern)) {}

CheckPattern::~CheckPattern() = default;

std::string CheckPattern::error() const { return compiled_->plain.error(); }

size_t CheckPattern::instructions() const {
  return static_cast<size_t>(compiled_->plain.ProgramSize());
}

bool CheckPattern::matches(std::string_view text) const {
  const bool is_plain = !compiled_->plain.ok() || has_ascii_classes(text);
  const RE2* tagged = is_plain ? nullptr : compiled_->tagged();
  return tagged != nullptr ? RE2::PartialMatch(tagged_text(text), *tagged)
                           : matches_with_ascii_classes(text);
}

bool CheckPattern::matches_with_ascii_classes(std::string_view text) const {
  return RE2::PartialMatch(re2::StringPiece(text.data(), text.size()), compiled_->plain);
}

}  // namespace omnigraph
