#pragma once

#include <optional>
#include <vector>

#include "graph/write.h"

// The records of kIdempotencyTable: one row for each actor and key, with the commit and the result.
namespace omnigraph {

inline constexpr Microseconds kIdempotencyLifetime = std::chrono::hours(24);

// The first outcome of this write, if its key is in use. Another request's is kIdempotencyConflict.
// `options` must have a key.
Result<std::optional<WriteOutcome>> find_replay(const Snapshot& snapshot,
                                                const WriteOptions& options, Microseconds now);
Status record_outcome(SnapshotEditor& editor, const WriteOptions& options, const Commit& commit,
                      const Json& result);

struct ExpiredKey {
  Ordinal ordinal = kNoOrdinal;
  std::string id;
};
// Some of the oldest records, as long as they have expired. Reads one row if none has.
Result<std::vector<ExpiredKey>> find_expired_keys(const Snapshot& snapshot, Microseconds now);
// Erases those that are still there; they may have been found in an earlier snapshot.
Status erase_expired_keys(SnapshotEditor& editor, const std::vector<ExpiredKey>& keys);

}  // namespace omnigraph
