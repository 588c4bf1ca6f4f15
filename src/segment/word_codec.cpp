#include "segment/word_codec.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

namespace omnigraph {
namespace {

enum class WordMode : uint8_t { kPlain = 0, kDelta = 1, kDictionary = 2 };

// Wider fields could straddle more than the eight bytes that one load brings.
constexpr int kWidestPacked = 56;
constexpr size_t kLargestWordDictionary = 64;

// A word is base + (field << shift).
struct Frame {
  int64_t base = 0;
  int shift = 0;
  int width = 0;
};

Frame frame_of(std::span<const int64_t> words) {
  if (words.empty()) return {};
  int64_t least = words[0];
  int64_t most = words[0];
  uint64_t varying = 0;
  for (const int64_t word : words) {
    least = std::min(least, word);
    most = std::max(most, word);
    varying |= static_cast<uint64_t>(word ^ words[0]);
  }
  const int shift = varying == 0 ? 0 : std::countr_zero(varying);
  const uint64_t spread = static_cast<uint64_t>(most) - static_cast<uint64_t>(least);
  const int width = static_cast<int>(std::bit_width(spread >> shift));
  return {least, shift, width > kWidestPacked ? 64 : width};
}

void pack(std::span<const int64_t> words, Frame frame, ByteWriter& out) {
  out.signed_varint(frame.base);
  out.byte(frame.shift);
  out.byte(frame.width);
  if (frame.width == 0) return;
  const size_t size = (words.size() * frame.width + 7) / 8;
  std::string packed(size + sizeof(uint64_t), '\0');
  char* next = packed.data();
  uint64_t pending = 0;
  int pending_bits = 0;
  for (const int64_t word : words) {
    const uint64_t field = static_cast<uint64_t>(word) - static_cast<uint64_t>(frame.base);
    pending |= field >> frame.shift << pending_bits;
    pending_bits += frame.width;
    std::memcpy(next, &pending, sizeof pending);
    next += pending_bits / 8;
    pending = pending_bits == 64 ? 0 : pending >> (pending_bits & ~7);
    pending_bits &= 7;
  }
  out.raw({packed.data(), size});
}

// Eight fields take a whole number of bytes, so within each eight every shift is a constant. Reads
// up to 8 bytes past the last field.
template <size_t kWidth, typename Word>
void unpack_eights(const char* packed, uint64_t base, Word* words, size_t eights) {
  for (; eights > 0; --eights, packed += kWidth, words += 8) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      uint64_t loaded = 0;
      std::memcpy(&loaded, packed + i * kWidth / 8, sizeof loaded);
      const uint64_t field = loaded >> (i * kWidth % 8) & ((uint64_t{1} << kWidth) - 1);
      words[i] = static_cast<Word>(base + field);
    }
  }
}

// By width, as far as ordinals, hashes and lengths go.
template <typename Word>
constexpr auto kUnpackers = []<size_t... kWidth>(std::index_sequence<kWidth...>) {
  return std::array{&unpack_eights<kWidth, Word>...};
}(std::make_index_sequence<33>());

template <typename Word>
void unpack(ByteReader& in, std::span<Word> words) {
  const auto base = static_cast<uint64_t>(in.signed_varint());
  const int shift = in.byte();
  const size_t width = in.byte();
  if (shift > 63 || (width > kWidestPacked && width != 64)) in.fail();
  const std::string_view packed = in.raw((words.size() * width + 7) / 8);
  if (!in.ok() || width == 0) {
    std::ranges::fill(words, static_cast<Word>(base));
    return;
  }
  const uint64_t mask = ~uint64_t{0} >> (64 - width);
  const auto extract = [&](size_t index, size_t load_bytes) {
    uint64_t loaded = 0;
    std::memcpy(&loaded, packed.data() + index * width / 8, load_bytes);
    words[index] = static_cast<Word>(base + ((loaded >> (index * width % 8) & mask) << shift));
  };
  const size_t whole_loads =
      packed.size() < 8 ? 0 : std::min(words.size(), (packed.size() - 8) * 8 / width + 1);
  const size_t eights = shift == 0 && width < kUnpackers<Word>.size() ? whole_loads / 8 : 0;
  if (eights > 0) kUnpackers<Word>[width](packed.data(), base, words.data(), eights);
  for (size_t i = eights * 8; i < whole_loads; ++i) extract(i, 8);
  for (size_t i = whole_loads; i < words.size(); ++i) {
    extract(i, std::min<size_t>(8, packed.size() - i * width / 8));
  }
}

bool try_delta(std::span<const int64_t> words, Frame plain, ByteWriter& out) {
  if (plain.width < 2 || !std::ranges::is_sorted(words)) return false;
  std::vector<int64_t> steps(words.size() - 1);
  for (size_t i = 0; i < steps.size(); ++i) {
    steps[i] =
        static_cast<int64_t>(static_cast<uint64_t>(words[i + 1]) - static_cast<uint64_t>(words[i]));
  }
  const Frame frame = frame_of(steps);
  if (frame.width >= plain.width) return false;
  out.byte(static_cast<uint8_t>(WordMode::kDelta));
  out.signed_varint(words[0]);
  pack(steps, frame, out);
  return true;
}

bool try_dictionary(std::span<const int64_t> words, Frame plain, ByteWriter& out) {
  if (plain.width <= 32) return false;
  std::vector<int64_t> entries;
  std::vector<int64_t> codes;
  for (const int64_t word : words) {
    const auto known = std::ranges::find(entries, word);
    codes.push_back(known - entries.begin());
    if (known == entries.end()) entries.push_back(word);
    if (entries.size() > std::min(kLargestWordDictionary, words.size() / 2)) return false;
  }
  out.byte(static_cast<uint8_t>(WordMode::kDictionary));
  out.byte(entries.size());
  pack(entries, plain, out);
  pack(codes, frame_of(codes), out);
  return true;
}

template <typename Word>
void decode_any_words(ByteReader& in, std::span<Word> words) {
  const auto mode = static_cast<WordMode>(in.byte());
  if (mode == WordMode::kPlain) {
    unpack(in, words);
  } else if (mode == WordMode::kDelta && !words.empty()) {
    auto sum = static_cast<uint64_t>(in.signed_varint());
    words[0] = 0;
    unpack(in, words.subspan(1));
    for (Word& word : words) word = static_cast<Word>(sum += static_cast<uint64_t>(word));
  } else if (mode == WordMode::kDictionary) {
    std::vector<Word> entries(in.byte());
    unpack(in, std::span(entries));
    unpack(in, words);
    for (Word& word : words) {
      if (static_cast<uint64_t>(word) >= entries.size()) return in.fail();
      word = entries[word];
    }
  } else {
    in.fail();
  }
}

}  // namespace

void encode_words(std::span<const int64_t> words, ByteWriter& out) {
  const Frame frame = frame_of(words);
  if (try_delta(words, frame, out) || try_dictionary(words, frame, out)) return;
  out.byte(static_cast<uint8_t>(WordMode::kPlain));
  pack(words, frame, out);
}

void decode_words(ByteReader& in, std::span<int64_t> words) { decode_any_words(in, words); }
void decode_words(ByteReader& in, std::span<uint32_t> words) { decode_any_words(in, words); }

}  // namespace omnigraph
