#include "table/segment/section.h"

#include <algorithm>

#include "base/limits.h"
#include "table/row.h"
#include "table/segment/page_fetch.h"
#include "table/segment/segment.h"
#include "table/table.h"

namespace omnigraph {
namespace {

constexpr size_t kReadAheadPages = 64;
constexpr size_t kReadAheadBytes = 4 * kMiB;
constexpr size_t kPageOverheadBytes = 192;

size_t extent_holding(std::span<const Extent> extents, uint32_t position) {
  return std::ranges::upper_bound(extents, position, {}, &Extent::first) - extents.begin() - 1;
}

}  // namespace

Section::Section(const Segment& segment, SectionHeader header)
    : segment_(segment), header_(std::move(header)), directories_(header_.blocks.size()) {}

uint32_t Section::item_count() const {
  return header_.blocks.empty() ? 0 : header_.blocks.back().first + header_.blocks.back().count;
}

Result<Section::Directory*> Section::directory(size_t block) const {
  if (Directory* loaded = directories_[block].get()) return loaded;
  return directories_[block].set(OG_TRY(read_directory(block, true)));
}

Result<std::unique_ptr<Section::Directory>> Section::read_directory(size_t block,
                                                                    bool from_cache) const {
  const Extent& whole = header_.blocks[block];
  std::string buffer;
  ByteReader in(OG_TRY(segment_.read_chunk(whole, buffer, from_cache)));
  auto directory = std::make_unique<Directory>();
  directory->extents = decode_extents(in, whole.first);

  const std::vector<Extent>& extents = directory->extents;
  size_t page = block * kPagesPerBlock;
  bool fits = in.ok() && extents.size() == std::min(kPagesPerBlock, page_count() - page) &&
              extents.back().first + extents.back().count == whole.first + whole.count &&
              extents.back().maximum == whole.maximum;
  for (const Extent& extent : extents) {
    fits = fits && extent.count <= kMaxPageItems &&
           (!is_uniform() || (extent.first == page++ * kBlockRows && extent.count <= kBlockRows));
    directory->maxima.push_back(extent.maximum);
  }
  if (!fits) return segment_.damage("a page directory contradicts the footer");
  directory->slots = std::make_unique<PageSlot[]>(extents.size());
  return directory;
}

Result<const Extent*> Section::extent(size_t page) const {
  return &OG_TRY(directory(page / kPagesPerBlock))->extents[page % kPagesPerBlock];
}

Result<size_t> Section::page_of_position(uint32_t position) const {
  OG_ASSERT(position < item_count());
  if (is_uniform()) return std::min<size_t>(position / kBlockRows, page_count() - 1);
  const size_t block = extent_holding(header_.blocks, position);
  return block * kPagesPerBlock + extent_holding(OG_TRY(directory(block))->extents, position);
}

Result<size_t> Section::first_page_reaching(int64_t key) const {
  const auto& blocks = header_.blocks;
  const size_t block = std::ranges::lower_bound(blocks, key, {}, &Extent::maximum) - blocks.begin();
  if (block == blocks.size()) return page_count();
  const std::vector<int64_t>& maxima = OG_TRY(directory(block))->maxima;
  return block * kPagesPerBlock + (std::ranges::lower_bound(maxima, key) - maxima.begin());
}

Result<ColumnPtr> Section::column_page(size_t page_index) const {
  OG_ASSERT(page_type() != PageType::kPostings);
  return std::static_pointer_cast<const Column>(OG_TRY(page(page_index)));
}

Result<PostingsPtr> Section::postings_page(size_t page_index) const {
  OG_ASSERT(page_type() == PageType::kPostings);
  return std::static_pointer_cast<const PostingsPage>(OG_TRY(page(page_index)));
}

Result<Section::PagePtr> Section::page(size_t page) const {
  Directory& listing = *OG_TRY(directory(page / kPagesPerBlock));
  PageSlot& slot = listing.slots[page % kPagesPerBlock];
  if (PagePtr cached = slot.get()) return cached;
  if (segment_.is_remote()) {
    OG_TRY(read_ahead(page));
    if (PagePtr cached = slot.get()) return cached;
  }
  std::string buffer;
  return install(page, OG_TRY(segment_.read_chunk(listing.extents[page % kPagesPerBlock], buffer)));
}

// A miss just after the last one suggests a scan, which should not pay a round trip for each page.
Status Section::read_ahead(size_t page) const {
  const size_t expected = next_in_sequence_.exchange(page + 1, std::memory_order_relaxed);
  if (page < expected || page > expected + 2) return {};
  PageFetch fetch;
  size_t bytes = 0;
  const size_t end = std::min(page + kReadAheadPages, page_count());
  for (; page < end && bytes < kReadAheadBytes; ++page) {
    bytes += OG_TRY(extent(page))->size;
    OG_TRY(fetch.want(*this, page));
  }
  next_in_sequence_.store(page, std::memory_order_relaxed);
  return fetch.run();
}

Result<Section::PagePtr> Section::decode(const Extent& extent, std::string_view payload,
                                         size_t& size_bytes) const {
  if (page_type() == PageType::kPostings) {
    if (auto postings = decode_postings_page(payload, extent.count)) {
      size_bytes += postings->size_bytes();
      return std::make_shared<const PostingsPage>(*std::move(postings));
    }
  } else {
    const Layout layout = page_type() == PageType::kWords ? Layout::kWords : Layout::kBytes;
    if (auto column = decode_column_page(payload, layout, extent.count, size_bytes)) {
      return std::make_shared<const Column>(*std::move(column));
    }
  }
  return segment_.damage(fmt::format("the page at byte {} is malformed", extent.offset));
}

Result<Section::PagePtr> Section::install(size_t page, std::string_view payload) const {
  Directory& listing = *directories_[page / kPagesPerBlock].get();
  size_t size_bytes = kPageOverheadBytes;
  PagePtr decoded = OG_TRY(decode(listing.extents[page % kPagesPerBlock], payload, size_bytes));
  const bool is_passing = id() == SectionId::column(kStreamColumn) && !segment_.is_remote() &&
                          payload.size() < 2 * kPassingPageBytes;
  PageCache& cache = is_passing ? segment_.cache().for_passing_pages() : segment_.cache();
  cache.insert(listing.slots[page % kPagesPerBlock], decoded, size_bytes);
  return decoded;
}

}  // namespace omnigraph
