#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "branch/write.h"
#include "history/merge/conflicts.h"
#include "lang/migration/migration_step.h"

namespace omnigraph {

enum class MergeKind : uint8_t { kAlreadyUpToDate, kFastForward, kMerged };
inline constexpr std::array<std::string_view, 3> kMergeKindNames = {"already_up_to_date",
                                                                    "fast_forward", "merged"};

// Of a merge or a revert. `result` is the record that an idempotency key replays.
struct MergeOutcome : WriteOutcome {
  // The record of a revert, and with a kind and a source that of a merge.
  static Json record(std::span<const MigrationStep> steps, const ConflictReport* conflicts,
                     std::optional<MergeKind> kind = {}, Ulid source_commit = {});

  // These two are for a merge.
  MergeKind kind() const;
  Ulid source_commit() const;

  // None if nothing was compared, or if a purge has taken it out of the record.
  std::optional<std::string> conflict_digest() const;
  std::vector<ConflictTotal> settled_conflicts() const;
  // As steps_json() gave them, since the schemas of a replayed merge may be gone.
  const Json& recorded_steps() const { return result["schema_steps"]; }
};

}  // namespace omnigraph
