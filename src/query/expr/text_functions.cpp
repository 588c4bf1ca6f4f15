#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <utf8proc.h>

#include "query/expr/convert.h"
#include "query/expr/functions.h"

namespace omnigraph {
namespace {

constexpr int32_t kSharpS = 0xDF;

struct CodePoint {
  int32_t value = 0;
  size_t size = 0;
};

CodePoint first_code_point(std::string_view text) {
  int32_t value = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                     static_cast<utf8proc_ssize_t>(text.size()), &value);
  return size > 0 ? CodePoint{value, static_cast<size_t>(size)} : CodePoint{0xFFFD, 1};
}

bool starts_code_point(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) != 0x80; }

int64_t count_code_points(std::string_view text) {
  return std::ranges::count_if(text, starts_code_point);
}

// The code points from `first` up to `last`, counted from 0 and clamped to the text.
std::string_view code_point_slice(std::string_view text, WideInt first, WideInt last) {
  size_t begin = text.size();
  WideInt seen = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!starts_code_point(text[i])) continue;
    if (seen >= last) return i > begin ? text.substr(begin, i - begin) : std::string_view();
    if (seen++ >= first) begin = std::min(begin, i);
  }
  return text.substr(begin);
}

bool is_white_space(int32_t value) {
  const utf8proc_category_t category = utf8proc_category(value);
  return (value >= '\t' && value <= '\r') || value == 0x85 || category == UTF8PROC_CATEGORY_ZS ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

std::string_view trim_white_space(std::string_view text, bool left, bool right) {
  while (left && !text.empty() && is_white_space(first_code_point(text).value)) {
    text.remove_prefix(first_code_point(text).size);
  }
  while (right && !text.empty()) {
    size_t last = text.size() - 1;
    while (last > 0 && !starts_code_point(text[last])) --last;
    if (!is_white_space(first_code_point(text.substr(last)).value)) break;
    text = text.substr(0, last);
  }
  return text;
}

void append_in_case(std::string& out, std::string_view text, bool upper) {
  while (!text.empty()) {
    const CodePoint point = first_code_point(text);
    text.remove_prefix(point.size);
    if (upper && point.value == kSharpS) {
      out += "SS";
      continue;
    }
    std::array<uint8_t, 4> bytes{};
    const auto size = utf8proc_encode_char(
        upper ? utf8proc_toupper(point.value) : utf8proc_tolower(point.value), bytes.data());
    out.append(bytes.begin(), bytes.begin() + size);
  }
}

Result<std::string_view> cut_text(const Call& call, size_t row) {
  using enum ir::Op;
  const ir::Op op = call.expr.op;
  const std::string_view text = call.text(0, row);
  if (op == kTrim || op == kLeftTrim || op == kRightTrim) {
    return trim_white_space(text, op != kRightTrim, op != kLeftTrim);
  }
  const auto number = [&](size_t i) { return wide_of_word(call.word(i, row), call.type(i)); };
  const bool to_end = op == kSubstring && call.arguments.size() == 2;
  const WideInt length = to_end ? WideInt{1} << 80 : number(call.arguments.size() - 1);
  if (length < 0) return evaluation_error("E5", "a length cannot be negative");
  const WideInt first = op == kLeft    ? 0
                        : op == kRight ? count_code_points(text) - length
                                       : number(1) - 1;
  return code_point_slice(text, first, first + length);
}

}  // namespace

Result<Column> apply_text_function(const Call& call) {
  using enum ir::Op;
  const ir::Op op = call.expr.op;
  Column result(layout_of(call.expr.type));
  if (!call.arguments.empty()) result.keep(call.arguments[0]);
  std::string text;
  for (size_t row = 0; row < call.size; ++row) {
    text.clear();
    if (call.has_null(row)) {
      result.append_null();
    } else if (op == kLength) {
      result.append_word(count_code_points(call.text(0, row)));
    } else if (op == kConcat) {
      for (size_t i = 0; i < call.arguments.size(); ++i) text += call.text(i, row);
      result.append_copy(text);
    } else if (op == kLower || op == kUpper) {
      append_in_case(text, call.text(0, row), op == kUpper);
      result.append_copy(text);
    } else {
      result.append_view(OG_TRY(cut_text(call, row)));
    }
  }
  return result;
}

}  // namespace omnigraph
