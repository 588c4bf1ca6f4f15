#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "branch/write.h"

// The records of kIdempotencyTable: one row for each actor and key, with the commit and the result.
namespace omnigraph {

struct GraphContext;

inline constexpr Microseconds kIdempotencyLifetime = std::chrono::hours(24);

// The first outcome of this write, if its key is in use. Another request's is kIdempotencyConflict.
// `options` must have a key. If the caller's policy hides other things than it did then, the rows
// of the result are withheld.
Result<std::optional<WriteOutcome>> find_replay(GraphContext& context, const Snapshot& snapshot,
                                                const WriteOptions& options, Microseconds now);
Status record_outcome(SnapshotEditor& editor, const WriteOptions& options, const Commit& commit,
                      const Json& result);

// A recorded result for a caller who may no longer see all that it holds. Its counts stay.
Json with_rows_withheld(const Json& result);

// The value of a record, without the rows of its result and most of its request's digest. The key
// still replays, so a retry does not write the data again.
std::string without_purged_outcome(std::string_view stored);

}  // namespace omnigraph
