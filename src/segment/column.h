#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "value/type.h"
#include "value/value.h"

namespace omnigraph {

// The most rows that a scan reads at once.
inline constexpr uint32_t kRowsPerGroup = 2048;

struct WordRange {
  int64_t minimum = 0;
  int64_t maximum = 0;
};

// How a column holds its cells.
//   kWords: Bool (0, 1), integers (U64 by its bits), Date, DateTime, floats (the bits of a double),
//           and the ordinals of an edge's endpoints
//   kBytes: String, enum, Blob reference, Vector (its floats, unaligned), list (Value::encode)
enum class Layout : uint8_t { kWords = 0, kBytes = 1 };
Layout layout_of(const Type& type);

inline int64_t word_of_float(double value) { return std::bit_cast<int64_t>(value); }
inline double float_of_word(int64_t word) { return std::bit_cast<double>(word); }
// The same for words that hold equal values, as the two zeros of a float do.
inline int64_t canonical_word(int64_t word, bool is_float) {
  return is_float && float_of_word(word) == 0 ? 0 : word;
}

// Conversions for values that are not null. `scratch` backs the result for a list.
int64_t word_of(const Value& value);
std::string_view bytes_of(const Value& value, std::string& scratch);
Value value_of_word(int64_t word, const Type& type);
Value value_of_bytes(std::string_view bytes, const Type& type);

// A run of cells: a decoded page, or one column of a batch. A null cell holds 0 or "".
class Column {
 public:
  explicit Column(Layout cell_layout = Layout::kWords) : layout(cell_layout) {}

  Layout layout;
  std::vector<int64_t> words;
  std::vector<std::string_view> bytes;
  std::vector<uint8_t> nulls;  // one per cell, or empty when none is null

  size_t size() const { return layout == Layout::kWords ? words.size() : bytes.size(); }
  bool is_null(size_t row) const { return !nulls.empty() && nulls[row] != 0; }
  Value value(size_t row, const Type& type) const;

  void append_word(int64_t word) {
    words.push_back(word);
    if (!nulls.empty()) nulls.push_back(0);
  }
  // The bytes must outlive the column: see keep().
  void append_view(std::string_view view) {
    bytes.push_back(view);
    if (!nulls.empty()) nulls.push_back(0);
  }
  void append_copy(std::string_view view) { append_view(store(view)); }
  void append_null();
  void append(const Value& value);
  // Cells of a column of the same layout, whose memory this one then shares.
  void append_rows(const Column& from, std::span<const uint32_t> rows);
  void append_range(const Column& from, size_t first, size_t count);

  // Copies bytes into memory that lives as long as this column or a copy of it.
  std::string_view store(std::string_view view);
  // Keeps memory alive that cells point into.
  void keep(std::shared_ptr<const void> owner);
  void keep_memory_of(const Column& other);

  void clear();

 private:
  // The free end of the newest buffer. A copy starts with none, so two columns never share it.
  struct FreeSpace {
    char* next = nullptr;
    size_t size = 0;
    size_t buffer_size = 0;
    FreeSpace() = default;
    FreeSpace(const FreeSpace&) noexcept {}
    FreeSpace& operator=(const FreeSpace& other) noexcept {
      if (this != &other) size = 0;
      return *this;
    }
  };

  std::vector<std::shared_ptr<const void>> owners_;
  FreeSpace free_;
};
using ColumnPtr = std::shared_ptr<const Column>;

}  // namespace omnigraph
