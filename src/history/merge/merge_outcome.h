#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "branch/write_result.h"
#include "history/merge/conflicts.h"
#include "lang/migration/migration_step.h"

namespace omnigraph {

enum class MergeKind : uint8_t { kAlreadyUpToDate, kFastForward, kMerged };
inline constexpr std::array<std::string_view, 3> kMergeKindNames = {"already_up_to_date",
                                                                    "fast_forward", "merged"};

// Of a merge or a revert.
struct MergeResult {
  Json to_json() const;
  static MergeResult from_json(const Json& record);

  std::vector<MigrationStep> schema_steps;
  // None if nothing was compared, or if a purge has taken it out of the record.
  std::optional<std::string> conflict_digest;
  std::vector<ConflictTotal> settled_conflicts;
  // These two are for a merge.
  std::optional<MergeKind> kind;
  Ulid source_commit;
};

using MergeOutcome = OutcomeOf<MergeResult>;

}  // namespace omnigraph
