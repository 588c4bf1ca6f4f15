#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/environment.h"
#include "base/ids.h"

namespace omnigraph {

// A record's number in its log. The first is 1, so 0 is the end of an empty log.
using Slot = uint64_t;

inline constexpr BranchId kMainBranch{0};
// Two logs that are not branches take the highest ids.
inline constexpr BranchId kCatalogLog{(1U << 28) - 1};
inline constexpr BranchId kRetentionLog{(1U << 28) - 2};

inline constexpr Slot kSlotLimit = Slot{1} << 38;
// As an index: past all of an entry's commits, however many it has.
inline constexpr uint32_t kWholeEntry = (1U << 14) - 1;

// Where a commit lies. Its id holds this, so an id is a direct look-up, and the commits of one
// branch are ordered by it.
struct CommitPosition {
  BranchId branch{};
  Slot slot = 0;
  uint32_t index = 0;  // within the entry

  void encode(ByteWriter& out) const;
  static CommitPosition decode(ByteReader& in);
  auto operator<=>(const CommitPosition&) const = default;
};
CommitPosition position_of(Ulid commit_id);
Ulid make_commit_id(CommitPosition position, Microseconds time);

// Names one attempt at a write: a place in an entry, and that entry's nonce.
struct OperationId {
  CommitPosition position;
  uint64_t nonce = 0;

  static std::optional<OperationId> parse(std::string_view text);
  std::string text() const;
};

}  // namespace omnigraph
