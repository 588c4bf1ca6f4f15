#pragma once

#include <functional>
#include <span>

#include "base/json.h"
#include "history/feed/feed.h"
#include "transfer/replica/carried_blobs.h"

// A change shows a large Blob as {size, etag}. For a replica, its content goes ahead of the page,
// in lines {"blob": {etag, size, offset, data}}, so that neither side holds it in memory.
namespace omnigraph {

// Writes those lines for the Blobs that the blocks of a page bring in.
Status write_blob_lines(Graph& graph, std::span<const ChangeBlock> blocks, ByteSink& out,
                        const Interrupt& interrupt);

// Stores the Blob that starts with this line. `next_line` gives each further one.
Status read_blob_lines(Json first_line, const std::function<Result<Json>()>& next_line,
                       CarriedBlobs& into);

}  // namespace omnigraph
