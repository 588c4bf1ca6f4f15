#include "base/float_text.h"

#include <array>
#include <charconv>
#include <cmath>
#include <string_view>

namespace omnigraph {
namespace {

// The number `first`.`fraction` times ten to the `exponent`.
struct ShortestDigits {
  char first;
  std::string_view fraction;
  int exponent;
};

// Takes apart what to_chars wrote: "1.25e+07" or "1e-09".
ShortestDigits split_scientific(std::string_view text) {
  const size_t mark = text.rfind('e');
  int exponent = 0;
  std::from_chars(text.data() + mark + 2, text.data() + text.size(), exponent);
  return {text[0], mark > 1 ? text.substr(2, mark - 2) : std::string_view(),
          text[mark + 1] == '-' ? -exponent : exponent};
}

void write_with_exponent(std::string& out, const ShortestDigits& digits, FloatStyle style) {
  out += digits.first;
  if (!digits.fraction.empty()) {
    out.append(1, '.').append(digits.fraction);
  } else if (style == FloatStyle::kGq2) {
    out += ".0";
  }
  out.append(1, 'e').append(std::to_string(digits.exponent));
}

void write_positional(std::string& out, const ShortestDigits& digits, FloatStyle style) {
  if (digits.exponent < 0) {
    out.append("0.").append(-digits.exponent - 1, '0').append(1, digits.first);
    out += digits.fraction;
    return;
  }
  const auto whole = static_cast<size_t>(digits.exponent);
  out.append(1, digits.first).append(digits.fraction.substr(0, whole));
  if (digits.fraction.size() > whole) {
    out.append(1, '.').append(digits.fraction.substr(whole));
    return;
  }
  out.append(whole - digits.fraction.size(), '0');
  if (style != FloatStyle::kPlain) out += ".0";
}

template <typename Float>
void write_shortest(std::string& out, Float value, FloatStyle style) {
  if (std::signbit(value) && (value != 0 || style != FloatStyle::kPlain)) out += '-';
  std::array<char, 32> buffer{};
  const char* end =
      std::to_chars(buffer.begin(), buffer.end(), std::abs(value), std::chars_format::scientific)
          .ptr;
  const ShortestDigits digits = split_scientific({buffer.data(), end});
  const int first_large = style == FloatStyle::kGq2 ? 10 : 16;
  if (style != FloatStyle::kPlain && (digits.exponent >= first_large || digits.exponent < -5)) {
    write_with_exponent(out, digits, style);
  } else {
    write_positional(out, digits, style);
  }
}

}  // namespace

void write_float(std::string& out, double value, FloatStyle style) {
  write_shortest(out, value, style);
}

void write_float(std::string& out, float value, FloatStyle style) {
  write_shortest(out, value, style);
}

}  // namespace omnigraph
