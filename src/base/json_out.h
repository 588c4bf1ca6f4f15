#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/json.h"

namespace omnigraph {

// Gathers the small pieces of a JSON text, since appending each to a string costs more than making
// it does. Nothing is sure to be in the string before flush().
class JsonOut {
 public:
  explicit JsonOut(std::string& out) : out_(out) {}
  JsonOut(const JsonOut&) = delete;
  JsonOut& operator=(const JsonOut&) = delete;

  void put(char letter) {
    make_room(1);
    buffer_[used_++] = letter;
  }

  void put(std::string_view text) {
    if (text.size() > kBufferBytes - used_) {
      flush() += text;
    } else if (!text.empty()) {
      std::memcpy(&buffer_[used_], text.data(), text.size());
      used_ += text.size();
    }
  }

  void put_integer(std::integral auto value) {
    constexpr size_t kMostDigits = 20;
    make_room(kMostDigits);
    char* first = &buffer_[used_];
    used_ += std::to_chars(first, first + kMostDigits, value).ptr - first;
  }

  // As write_json_string() does.
  void put_string(std::string_view text) {
    if (text.size() + 2 <= kBufferBytes) {
      make_room(text.size() + 2);
      char* quoted = &buffer_[used_];
      if (copy_if_plain(text, quoted + 1)) {
        quoted[0] = quoted[text.size() + 1] = '"';
        used_ += text.size() + 2;
        return;
      }
    }
    write_json_string(flush(), text);
  }

  // Gives the string, to which the caller may append.
  std::string& flush() {
    out_.append(buffer_.data(), used_);
    used_ = 0;
    return out_;
  }

  // Whether all the bytes of a word are surely ASCII that needs no escape.
  template <std::unsigned_integral Word>
  static bool is_plain(Word word) {
    constexpr Word kOnes = Word(-1) / 0xff;
    const Word borrows =
        (word - kOnes * 0x20) | ((word ^ kOnes * '"') - kOnes) | ((word ^ kOnes * '\\') - kOnes);
    return ((word | borrows) & kOnes * 0x80) == 0;
  }

 private:
  static constexpr size_t kBufferBytes = 512;

  void make_room(size_t bytes) {
    if (bytes > kBufferBytes - used_) flush();
  }

  // The last word may overlap the one before it.
  template <typename Word>
  static bool copy_words_if_plain(std::string_view text, char* to) {
    const auto copy = [&](size_t at) {
      Word word = 0;
      std::memcpy(&word, text.data() + at, sizeof word);
      std::memcpy(to + at, &word, sizeof word);
      return is_plain(word);
    };
    for (size_t at = 0; at + sizeof(Word) < text.size(); at += sizeof(Word)) {
      if (!copy(at)) return false;
    }
    return copy(text.size() - sizeof(Word));
  }

  static bool copy_if_plain(std::string_view text, char* to) {
    if (text.size() >= sizeof(uint64_t)) return copy_words_if_plain<uint64_t>(text, to);
    if (text.size() >= sizeof(uint32_t)) return copy_words_if_plain<uint32_t>(text, to);
    for (const char letter : text) {
      if (!is_plain(static_cast<uint8_t>(letter))) return false;
      *to++ = letter;
    }
    return true;
  }

  std::string& out_;
  size_t used_ = 0;
  std::array<char, kBufferBytes> buffer_;  // not cleared, as only what was put there is read
};

}  // namespace omnigraph
