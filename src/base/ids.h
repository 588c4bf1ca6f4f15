#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace omnigraph {

// Numbers that must not be confused with each other. None is ever reused.
enum class BranchId : uint32_t {};
enum class TypeId : uint64_t {};
enum class PropertyId : uint64_t {};
// Where a table stores a property. Two branches may give one number to different properties.
enum class ColumnId : uint32_t {};

// A branch's manifest version, or the one that last changed a table.
using Version = uint64_t;

// 48 bits of milliseconds, then 80 bits that the maker chooses.
struct Ulid {
  uint64_t high = 0;
  uint64_t low = 0;

  static constexpr size_t kTextSize = 26;

  // Only the canonical, upper-case spelling.
  static std::optional<Ulid> parse(std::string_view text);
  std::string text() const;
  int64_t milliseconds() const { return static_cast<int64_t>(high >> 16); }
  Ulid plus(uint64_t steps) const { return {high + (low + steps < low ? 1 : 0), low + steps}; }

  auto operator<=>(const Ulid&) const = default;
};

}  // namespace omnigraph
