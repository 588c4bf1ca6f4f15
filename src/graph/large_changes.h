#pragma once

#include "base/error.h"
#include "graph/write.h"

namespace omnigraph {

// If the draft has written many rows since its editor was `without_rows`, puts them into segments,
// so that every reader of the log need not replay them.
Status fold_large_changes(const SnapshotEditor& without_rows, Draft& draft);

}  // namespace omnigraph
