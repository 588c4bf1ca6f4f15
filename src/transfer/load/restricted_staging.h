#pragma once

#include <functional>

#include "branch/write.h"
#include "transfer/load/staging.h"

namespace omnigraph {

// As stage_input(), for the caller of `write`. The input is read as if what is hidden from that
// caller did not exist. A type is denied if loading it would change hidden data, or test it.
Result<StagedInput> stage_within_rights(ChunkReader& reader, const Snapshot& snapshot,
                                        const LoadOptions& options, const WriteOptions& write,
                                        const std::function<void()>& on_chunk = {});

}  // namespace omnigraph
