#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "branch/view.h"

// The stored forms of a commit, and of a branch's state.
namespace omnigraph {

void write_commit(ByteWriter& out, const Commit& commit);
Commit read_commit(ByteReader& in);

// The view's state with `snapshot` for its tables. See docs/formats/checkpoint.md.
std::string encode_checkpoint(const View& view, const Snapshot& snapshot);
// A view of `position` that has no tail and knows no hash.
Result<View> decode_checkpoint(std::shared_ptr<SegmentStore> segments, std::string_view bytes,
                               CommitPosition position, std::string_view object,
                               uint64_t rewrite = 0);

}  // namespace omnigraph
