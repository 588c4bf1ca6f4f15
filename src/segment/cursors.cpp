#include "segment/cursors.h"

#include <limits>

namespace omnigraph {
namespace {

constexpr int64_t kHighestKey = std::numeric_limits<uint32_t>::max();

}  // namespace

Result<ColumnPtr> read_cells(const Section* section, Layout layout, uint32_t first_position,
                             uint32_t count) {
  std::shared_ptr<Column> cells;
  if (section == nullptr || count == 0) {
    size_t size_bytes = 0;
    return std::make_shared<const Column>(*decode_column_page({}, layout, count, size_bytes));
  }
  for (size_t page = OG_TRY(section->page_of_position(first_position)); count > 0; ++page) {
    ColumnPtr source = OG_TRY(section->column_page(page));
    const uint32_t skipped = first_position - OG_TRY(section->extent(page))->first;
    if (!cells && skipped == 0 && source->size() == count) return source;
    if (!cells) cells = std::make_shared<Column>(layout);
    const auto taken = std::min<uint32_t>(count, source->size() - skipped);
    cells->append_range(*source, skipped, taken);
    first_position += taken;
    count -= taken;
  }
  return cells;
}

Status CellCursor::seek(uint32_t position) {
  const size_t page = OG_TRY(section_->page_of_position(position));
  const Extent& extent = *OG_TRY(section_->extent(page));
  page_ = OG_TRY(section_->column_page(page));
  first_ = extent.first;
  count_ = extent.count;
  return {};
}

PostingsCursor::PostingsCursor(const Section* section, Reuse reuse)
    : section_(section), reuse_(reuse) {
  if (section_ == nullptr) highest_ = kHighestKey;
}

Result<std::span<const uint32_t>> PostingsCursor::seek(uint32_t key) {
  page_ = nullptr;
  hint_ = 0;
  lowest_ = key;
  highest_ = -1;
  size_t page = OG_TRY(section_->first_page_reaching(key));
  if (page == section_->page_count()) {
    highest_ = kHighestKey;
    return {};
  }
  const Extent& extent = *OG_TRY(section_->extent(page));
  if (key < extent.minimum) {
    highest_ = extent.minimum - 1;
    return {};
  }
  page_ = OG_TRY(section_->postings_page(page, reuse_));
  const auto continues = [&](int64_t last_key) -> Result<bool> {
    return page + 1 < section_->page_count() &&
           OG_TRY(section_->extent(page + 1))->minimum == last_key;
  };
  if (key < extent.maximum || !OG_TRY(continues(key))) {
    // The keys at either end may have values in a neighbouring page too.
    lowest_ = std::min<int64_t>(key, extent.minimum + 1);
    highest_ = std::max<int64_t>(key, extent.maximum - 1);
    return in_page(key);
  }

  joined_.clear();
  while (true) {
    const std::span<const uint32_t> part = in_page(key);
    joined_.insert(joined_.end(), part.begin(), part.end());
    if (!OG_TRY(continues(key))) return joined_;
    page_ = OG_TRY(section_->postings_page(++page, reuse_));
    hint_ = 0;
  }
}

// Hashes are spread evenly, so two guesses by proportion land within a cache line or two of the
// key, where bisecting would miss the cache ten times. Other keys are bisected.
size_t PostingsCursor::search_key(uint32_t key) const {
  const std::span<const uint32_t> keys = page_->keys;
  constexpr int64_t kReach = 12;
  const auto count = std::ssize(keys);
  const float density =
      static_cast<float>(count) / (static_cast<float>(page_->last_key - page_->first_key) + 1);
  const auto step = [&](int64_t from, uint32_t key_there) {
    const auto distance = static_cast<float>(int64_t{key} - key_there) * density;
    return std::clamp<int64_t>(from + static_cast<int64_t>(distance), 0, count - 1);
  };
  int64_t guess = step(0, page_->first_key);
  guess = step(guess, keys[guess]);
  // In an index of unique values, a key's value has the key's own place.
  __builtin_prefetch(&page_->offsets[guess]);
  __builtin_prefetch(page_->values.data() + std::min<size_t>(guess, page_->values.size()));

  size_t below = std::max<int64_t>(guess - kReach, 0);
  size_t left = std::min(guess + kReach + 1, count) - below;
  if (keys[below] > key || keys[below + left - 1] < key) {
    below = 0;
    left = keys.size();
  }
  for (; left > 1; left -= left / 2) below += keys[below + left / 2 - 1] < key ? left / 2 : 0;
  return below + (keys[below] < key ? 1 : 0);
}

Result<const PostingsPage*> PostingsCursor::expect(size_t reads) {
  if (lowest_ == 0 && highest_ == kHighestKey) return page_.get();
  PostingsPtr whole = OG_TRY(section_->whole_postings(reads));
  if (!whole) return nullptr;
  page_ = std::move(whole);
  lowest_ = 0;
  highest_ = kHighestKey;
  hint_ = 0;
  return page_.get();
}

Result<uint64_t> PostingsCursor::count(uint32_t key, bool may_read) {
  if (section_ == nullptr) return 0;
  const size_t first = OG_TRY(section_->first_page_reaching(key));
  const size_t past = OG_TRY(section_->first_page_reaching(int64_t{key} + 1));
  if (past > first) {
    const Extent& last = *OG_TRY(section_->extent(past - 1));
    const uint64_t spanned = last.first + last.count - OG_TRY(section_->extent(first))->first;
    if (spanned > kMaxPageItems / 8) return spanned;
  }
  return may_read ? OG_TRY(find(key)).size() : 1;
}

Status PostingsCursor::want(uint32_t key, PageFetch& fetch) const {
  if (section_ == nullptr) return {};
  for (size_t page = OG_TRY(section_->first_page_reaching(key));
       page < section_->page_count() && OG_TRY(section_->extent(page))->minimum <= key; ++page) {
    OG_TRY(fetch.want(*section_, page));
  }
  return {};
}

}  // namespace omnigraph
