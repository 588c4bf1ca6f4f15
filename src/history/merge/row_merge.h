#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "history/diff/rows.h"
#include "history/merge/unshared_marks.h"

namespace omnigraph {

// What to do when both sides have changed one row, each in its own way.
struct MergeRules {
  bool per_property = false;   // combine changes to different properties
  std::optional<Side> prefer;  // settles what is left
};

enum class ConflictKind : uint8_t {
  kDivergentInsert,
  kDivergentUpdate,
  kDeleteVsUpdate,
  kOrphanEdge,
  kUniqueViolation,
  kCardinalityViolation,
  kValueConstraintViolation,
};
inline constexpr std::array<std::string_view, 7> kConflictKindNames = {
    "divergent_insert", "divergent_update",      "delete_vs_update",          "orphan_edge",
    "unique_violation", "cardinality_violation", "value_constraint_violation"};

inline std::string_view conflict_kind_name(ConflictKind kind) {
  return kConflictKindNames.at(static_cast<size_t>(kind));
}

inline std::string_view side_name(Side side) { return side == Side::kSource ? "source" : "target"; }

struct RowMerge {
  std::optional<Entity> entity;  // none if the row is to be absent
  std::optional<ConflictKind> conflict;
  std::string message;  // of a conflict
};

// All three versions are rows of `type`. `marks` matter only if both sides changed the row.
RowMerge merge_row(const EntityType& type, const RowVersion& base, const RowVersion& source,
                   const RowVersion& target, const UnsharedMarks& marks, const MergeRules& rules);

// The merged row's streaming state: that of the only side that moved its token, or else one that no
// producer on either side holds.
Result<std::string> merge_row_stream(const RowVersion& base, const RowVersion& source,
                                     const RowVersion& target, const std::optional<Entity>& merged,
                                     Ulid commit);

}  // namespace omnigraph
