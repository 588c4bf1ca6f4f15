#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

namespace omnigraph {

// Follows the outline of a JSON text, given its bytes one by one, before it is parsed.
class JsonScanner {
 public:
  // Whether this byte ends the outermost object.
  bool add(char byte) {
    ++text_bytes_;
    if (std::exchange(is_escaped_, false)) return false;
    if (byte == '"') is_quoted_ = !is_quoted_;
    if (is_quoted_) {
      is_escaped_ = byte == '\\';
      return false;
    }
    if (byte == ',' || byte == '[' || byte == '{') ++value_count_;
    if (byte == '{') ++depth_;
    return byte == '}' && --depth_ == 0;
  }

  void add(std::string_view bytes) {
    // The bytes could overlap the members but not a copy, which so stays in registers.
    JsonScanner copy = *this;
    for (const char byte : bytes) copy.add(byte);
    *this = copy;
  }

  bool is_in_object() const { return depth_ > 0; }
  // About how much memory it takes once parsed: a value of two bytes becomes about 100.
  size_t parsed_bytes() const { return text_bytes_ + value_count_ * kBytesPerValue; }

 private:
  static constexpr size_t kBytesPerValue = 96;

  size_t text_bytes_ = 0;
  size_t value_count_ = 0;
  int64_t depth_ = 0;
  bool is_quoted_ = false;
  bool is_escaped_ = false;
};

}  // namespace omnigraph
