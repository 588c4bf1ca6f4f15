#pragma once

#include <span>
#include <string_view>

#include "branch/write.h"

namespace omnigraph {

// The detail of an error that is a policy's denial: the action and what it was for. It is for the
// server's log, and no caller is shown it.
inline constexpr std::string_view kDeniedDetail = "denied";

// A denial unless the finished draft's changes are all within its options' `rights.writable`. Every
// commit and every dry run passes here, so no kind of write has to judge itself. A row with a
// property that is not writable must keep its value there, or if it is new get the default, and
// cannot be deleted.
Status check_write_rights(const Draft& draft);
// The same for a table that is given segments before there is a draft to hold them.
Status check_segment_rights(const WriteOptions& options, const Snapshot& before,
                            const Snapshot& after, TypeId type);

// A denial unless the caller may delete these live rows, and the edges that would go with them. To
// be asked before they go: a later step of the write could learn how many edges there were.
Status check_deletion_rights(const Draft& draft, const EntityType& type,
                             std::span<const Ordinal> rows);
// A denial if the size of the draft's changes would tell of hidden values. Those of a row are
// written again with it.
Status check_size_may_be_told(const Draft& draft);

// The denial of a write to this type. Its message names the type only if the caller can see it.
Failure unwritable(const WriteOptions& options, const SchemaPtr& schema, const EntityType& type);
// A denial for another cause. `type` is only for the log, and may be null.
Failure denied_write(const WriteOptions& options, const EntityType* type, std::string_view cause);

// The snapshot under the part of its schema that is visible, by which to parse the caller's rows.
Snapshot as_seen_by_caller(const Snapshot& snapshot, const WriteOptions& options);

}  // namespace omnigraph
