#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

namespace omnigraph {

static_assert(std::endian::native == std::endian::little, "stored formats are little-endian");

// Appends the primitives of every stored format to a string, which must outlive the writer.
class ByteWriter {
 public:
  explicit ByteWriter(std::string& out) : out_(&out) {}

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  void fixed(T value) {
    out_->append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void byte(uint8_t value) { out_->push_back(static_cast<char>(value)); }
  // LEB128.
  void varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) byte(static_cast<uint8_t>(value | 0x80));
    byte(static_cast<uint8_t>(value));
  }
  // Zigzag, then LEB128.
  void signed_varint(int64_t value) {
    varint((static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63));
  }
  void raw(std::string_view bytes) { out_->append(bytes); }
  // A varint length, then the bytes.
  void sized(std::string_view bytes) {
    varint(bytes.size());
    raw(bytes);
  }

 private:
  std::string* out_;
};

// Reads what ByteWriter wrote, from bytes that may be anything. The first bad read fails the reader
// for good and later reads give zeros, so a decoder checks ok() once, before it trusts its result.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  T fixed() {
    T value{};
    const std::string_view bytes = raw(sizeof value);
    if (ok_) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }
  uint8_t byte() { return fixed<uint8_t>(); }
  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t next = byte();
      value |= static_cast<uint64_t>(next & 0x7f) << shift;
      if (next < 0x80) return value;
    }
    fail();
    return 0;
  }
  int64_t signed_varint() {
    const uint64_t zigzag = varint();
    return static_cast<int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
  }
  // The number of items that follow, each at least one byte long: safe to allocate for.
  size_t count() {
    const uint64_t items = varint();
    if (items <= rest_.size()) return items;
    fail();
    return 0;
  }
  std::string_view raw(size_t size) {
    if (size > rest_.size()) {
      fail();
      return {};
    }
    const std::string_view bytes(rest_.data(), size);
    rest_.remove_prefix(size);
    return bytes;
  }
  std::string_view sized() { return raw(varint()); }

  void fail() {
    ok_ = false;
    rest_ = {};
  }
  bool ok() const { return ok_; }
  bool at_end() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace omnigraph
