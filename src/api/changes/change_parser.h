#pragma once

#include "base/error.h"
#include "base/json.h"
#include "branch/purge_record.h"
#include "transfer/replica/feed_step.h"

// The way back from what change_json.h prints, for a replica. Failures are kInvalidInput.
namespace omnigraph {

// `block` has a commit's `cause`, its schema and all its `changes`, and no other member.
Result<ReceivedChangeBlock> read_change_block(Json block);
Result<PurgeRecord> read_purge(const Json& json);

}  // namespace omnigraph
