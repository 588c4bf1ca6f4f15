#pragma once

#include <atomic>
#include <memory>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "table/column.h"
#include "table/segment/format.h"
#include "table/segment/lazy.h"
#include "table/segment/page_cache.h"
#include "table/segment/page_codec.h"

namespace omnigraph {

class Segment;
using PostingsPtr = std::shared_ptr<const PostingsPage>;

// Stream states are large, and each is read about once, by the write that replaces it. So on a
// local disk they lie in pages of this size, which are cheap to read again and get little of the
// cache.
inline constexpr size_t kPassingPageBytes = 4 * kKiB;

// The pages of one column, index or adjacency list of a segment. Safe to share between threads.
class Section {
 public:
  Section(const Segment& segment, SectionHeader header);

  SectionId id() const { return header_.id; }
  PageType page_type() const { return header_.page_type; }
  bool is_uniform() const { return header_.is_uniform; }
  size_t page_count() const { return header_.page_count; }
  uint32_t item_count() const;

  Result<const Extent*> extent(size_t page) const;
  Result<size_t> page_of_position(uint32_t position) const;
  // In a section that ascends: the first page with a key of at least `key`, or page_count().
  Result<size_t> first_page_reaching(int64_t key) const;

  Result<ColumnPtr> column_page(size_t page) const;
  Result<PostingsPtr> postings_page(size_t page) const;

  // All the pages as one, or null until batches have announced enough scattered `reads` to pay for
  // joining them. Never for a section that is large beside the cache, or that would be downloaded.
  Result<ColumnPtr> whole_column(size_t reads) const;
  Result<PostingsPtr> whole_postings(size_t reads) const;

 private:
  friend class PageFetch;
  friend class Segment;

  struct Directory {
    std::vector<Extent> extents;
    std::vector<int64_t> maxima;  // apart, so that a search touches few cache lines
    std::unique_ptr<PageSlot[]> slots;
  };
  using PagePtr = std::shared_ptr<const void>;

  Result<Directory*> directory(size_t block) const;
  Result<std::unique_ptr<Directory>> read_directory(size_t block, bool from_cache) const;
  Result<PagePtr> page(size_t page) const;
  Status read_ahead(size_t page) const;
  Result<PagePtr> decode(const Extent& extent, std::string_view payload, size_t& size_bytes) const;
  // The page's directory must have been loaded.
  Result<PagePtr> install(size_t page, std::string_view payload) const;

  Result<PagePtr> whole(size_t reads) const;
  bool are_all_pages_cached() const;
  // Gives up once `size_bytes` has passed `room`.
  Result<PagePtr> join_cells(size_t room, size_t& size_bytes) const;
  Result<PagePtr> join_postings(size_t& size_bytes) const;

  const Segment& segment_;
  SectionHeader header_;
  std::vector<Lazy<Directory>> directories_;
  mutable std::atomic<size_t> next_in_sequence_ = 1;
  mutable std::atomic<int64_t> scattered_reads_ = 0;
  mutable PageSlot whole_;
};

}  // namespace omnigraph
