#pragma once

#include <cstddef>
#include <cstdint>

#include "base/ids.h"
#include "base/limits.h"
#include "segment/row.h"

namespace omnigraph {

// How a column or an index is cut into pages on a local disk. On an object store, where a request
// costs more than its bytes, everything is laid out for scans.
enum class PageLayout : uint8_t {
  kForScans,  // large pages, which stay in the cache
  // For cells that are read one at a time, at random and about once. Small pages are cheap to read
  // again, so such reads need little of the cache and do not push out what scans use.
  kForPointReads,
};

// The layout that a column has in every segment. A writer chooses that of the ids and their index.
inline PageLayout page_layout_of(ColumnId column) {
  return column == kProbedNotesColumn ? PageLayout::kForPointReads : PageLayout::kForScans;
}

inline constexpr size_t kPointReadPageBytes = 4 * kKiB;
inline constexpr size_t kPointReadIdPageBytes = 2 * kKiB;
inline constexpr size_t kPointReadPagePostings = 128;

// From this size on, a segment's small pages are not cached for point reads. Sizes grow up a stack,
// so the smaller segments hold little between them.
inline constexpr uint32_t kRowsOfUncachedSegment = 400'000;

}  // namespace omnigraph
