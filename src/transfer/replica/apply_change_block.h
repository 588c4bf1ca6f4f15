#pragma once

#include <span>

#include "base/error.h"
#include "branch/graph.h"
#include "branch/purge_record.h"
#include "transfer/replica/feed_step.h"

namespace omnigraph {

// Writes the step's block to one draft, its schema and its rows together: a merge or a revert may
// leave no order in which each would be valid alone. Every constraint is checked on the result.
// `desired` is its schema's source, parsed, or null. Only what one of `purges` can have broken is
// let through, since a purge answers only for the heads. Their digests must be sorted.
Status apply_change_block(const FeedStep& step, const Schema* desired,
                          std::span<const PurgeRecord> purges, Draft& draft);

}  // namespace omnigraph
