#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/ids.h"
#include "segment/row.h"

namespace omnigraph {

inline constexpr std::string_view kSegmentsPrefix = "segments/";
// The key of an index goes on with the id of its segment.
inline constexpr std::string_view kIndexesPrefix = "indexes/";

// The id that follows `prefix` in the key, if the key has both.
inline std::optional<Ulid> id_in_key(std::string_view key, std::string_view prefix) {
  if (!key.starts_with(prefix)) return std::nullopt;
  return Ulid::parse(key.substr(prefix.size(), Ulid::kTextSize));
}

// What a commit or a checkpoint records about a segment: enough to plan without reading it.
struct SegmentRef {
  Ulid id;
  uint64_t size_bytes = 0;
  uint32_t footer_bytes = 0;  // how much of its end to fetch when opening it
  uint32_t row_count = 0;     // in any RowState
  uint32_t replaced_count = 0;
  uint32_t deleted_count = 0;
  Ordinal first_ordinal = 0;
  Ordinal last_ordinal = 0;
  Ordinal first_added_ordinal = kNoOrdinal;
  uint32_t index_set = 0;  // a hash of which indexes it holds

  std::string key() const { return std::string(kSegmentsPrefix) + id.text(); }
  // Whether it hides any row of an older segment.
  bool shadows() const { return replaced_count + deleted_count > 0; }
  bool operator==(const SegmentRef&) const = default;
};

// Generated ids that count up with the ordinals, so a bulk load need neither store nor index them.
// Those rows have a null id in their segment.
struct IdRange {
  Ordinal first_ordinal = 0;
  uint32_t count = 0;
  Ulid first_id;
  bool operator==(const IdRange&) const = default;
};

// `ranges` are sorted by their first ordinals.
inline std::optional<Ulid> generated_id(std::span<const IdRange> ranges, Ordinal ordinal) {
  const auto past = std::ranges::upper_bound(ranges, ordinal, {}, &IdRange::first_ordinal);
  if (past == ranges.begin()) return std::nullopt;
  const IdRange& range = *std::prev(past);
  if (ordinal - range.first_ordinal >= range.count) return std::nullopt;
  return range.first_id.plus(ordinal - range.first_ordinal);
}

}  // namespace omnigraph
