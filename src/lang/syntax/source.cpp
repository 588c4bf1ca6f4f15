#include "lang/syntax/source.h"

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"

namespace omnigraph::syntax {
namespace {

size_t count_characters(std::string_view text) {
  return text.size() - static_cast<size_t>(std::ranges::count_if(text, is_continuation_byte));
}

struct Line {
  size_t number = 1;
  std::string_view before;  // the part of the line up to the place
  std::string_view after;
};

Line line_at(std::string_view text, size_t offset) {
  Line line;
  size_t start = 0;
  for (size_t at = 0; at < offset; ++at) {
    if (text[at] == '\n' || (text[at] == '\r' && !text.substr(at).starts_with("\r\n"))) {
      ++line.number;
      start = at + 1;
    }
  }
  line.before = text.substr(start, offset - start);
  line.after = text.substr(offset, text.find_first_of("\r\n", offset) - offset);
  return line;
}

// The line with carets under the span. A long line is cut, and nothing in it can drive a terminal.
std::string excerpt(const Line& line, size_t span_bytes) {
  constexpr size_t kContextBytes = 72;
  std::string_view before = line.before;
  std::string_view after = line.after;
  if (before.size() > kContextBytes) {
    before.remove_prefix(before.size() - kContextBytes);
    while (!before.empty() && is_continuation_byte(before.front())) before.remove_prefix(1);
  }
  if (after.size() > kContextBytes) {
    size_t size = kContextBytes;
    while (size > 0 && is_continuation_byte(after[size])) --size;
    after = after.substr(0, size);
  }
  const std::string_view cut_before = before.size() < line.before.size() ? "..." : "";
  const std::string_view cut_after = after.size() < line.after.size() ? "..." : "";
  std::string shown = fmt::format("{}{}{}{}", cut_before, before, after, cut_after);
  std::ranges::replace_if(
      shown, [](char byte) { return static_cast<uint8_t>(byte) < 0x20 || byte == 0x7f; }, ' ');

  const std::string number = std::to_string(line.number);
  const std::string indent(cut_before.size() + count_characters(before), ' ');
  const std::string carets(std::max<size_t>(1, count_characters(after.substr(0, span_bytes))), '^');
  return fmt::format("  {} | {}\n  {} | {}{}", number, shown, std::string(number.size(), ' '),
                     indent, carets);
}

std::string heading(const Diagnostic& diagnostic) {
  if (diagnostic.code.starts_with('T')) return fmt::format("type error: {}", diagnostic.code);
  return diagnostic.code == "S002" ? "schema error" : "parse error";
}

size_t first_invalid_byte(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    size_t end = at + 1;
    const bool is_ascii = static_cast<uint8_t>(text[at]) < 0x80;
    while (!is_ascii && end < text.size() && is_continuation_byte(text[end])) ++end;
    if (!is_ascii && !is_utf8(text.substr(at, end - at))) break;
    at = end;
  }
  return at;
}

}  // namespace

Source::Source(std::string_view text, std::string_view file, Language language)
    : text_(text), file_(file), language_(language) {
  if (file_.empty()) file_ = language == Language::kSchema ? "<schema>" : "<query>";
}

Result<Source> Source::open(std::string_view text, std::string_view file, Language language) {
  if (text.size() > kMaxSourceBytes) {
    return over_limit(language == Language::kSchema ? "schema source bytes" : "query source bytes",
                      kMaxSourceBytes, text.size());
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  if (is_utf8(text)) return Source(text, file, language);

  const auto valid = static_cast<uint32_t>(first_invalid_byte(text));
  const bool is_utf16 = text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff");
  const Source start(text.substr(0, valid), file, language);
  return start.refuse({.code = start.syntax_code(),
                       .span = {valid, valid},
                       .expected = is_utf16 ? "the text is UTF-16" : "the text is not UTF-8",
                       .fix = "save it as UTF-8"});
}

Error Source::describe(Reason reason, const Diagnostic& diagnostic) const {
  const Span span = diagnostic.span;
  const Line line = line_at(text_, span.begin);
  const size_t column = count_characters(line.before) + 1;

  Json detail = Json::object({{"code", diagnostic.code},
                              {"file", file_},
                              {"line", line.number},
                              {"column", column},
                              {"expected", diagnostic.expected}});
  if (!diagnostic.fix.empty()) detail.set("fix", diagnostic.fix);
  detail.set("position",
             Json::object({{"line", line.number}, {"column", column}, {"byte", span.begin}}));
  return make_error(reason, "{}: {}{}{}\n  at {}:{}:{}\n{}", heading(diagnostic),
                    diagnostic.expected, diagnostic.fix.empty() ? "" : "; ", diagnostic.fix, file_,
                    line.number, column, excerpt(line, span.end - span.begin))
      .with("diagnostic", std::move(detail));
}

Failure Source::refuse(const Diagnostic& diagnostic) const {
  const bool is_schema = language_ == Language::kSchema;
  return Failure(describe(is_schema ? Reason::kInvalidSchema : Reason::kInvalidQuery, diagnostic));
}

Failure Source::too_deep(Span span) const {
  const Diagnostic diagnostic{.code = "Q006",
                              .span = span,
                              .expected = fmt::format("nesting deeper than {} levels", kMaxNesting),
                              .fix = {}};
  const Failure limit = over_limit("query nesting", kMaxNesting, kMaxNesting + 1);
  return Failure(describe(Reason::kResourceLimit, diagnostic)
                     .with("resource_limit", limit.error().details()["resource_limit"]));
}

}  // namespace omnigraph::syntax
