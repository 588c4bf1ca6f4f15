#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/value.h"
#include "table/segment_store.h"

// Between a Blob as users spell it, "base64:…" or an external URI, and the reference that a row
// holds. Both are safe from any thread.
namespace omnigraph {

// kInvalidInput names only the cause.
Result<Value> blob_from_text(SegmentStore& store, std::string_view text);
Result<std::string> blob_to_text(SegmentStore& store, std::string_view reference);

}  // namespace omnigraph
