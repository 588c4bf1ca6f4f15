#include "table/segment_order.h"

#include <algorithm>
#include <utility>

#include "segment/order_watcher.h"

namespace omnigraph {
namespace {

// As std::lower_bound. Each step of that waits for a view and then for its text, and a page is
// seldom in the processor's cache. So the keys of the next few steps are all asked for at once.
size_t first_key_from(std::span<const std::string_view> keys, std::string_view key) {
  constexpr size_t kWays = 16;
  size_t first = 0;
  size_t past = keys.size();
  while (past - first >= kWays) {
    const size_t step = (past - first) / kWays;
    for (size_t way = 1; way < kWays; ++way) __builtin_prefetch(keys[first + way * step].data());
    size_t way = 0;
    for (size_t half = kWays / 2; half > 0; half /= 2) {
      if (keys[first + (way + half) * step] < key) way += half;
    }
    if (way + 1 < kWays) past = first + (way + 1) * step;
    first += way * step;
  }
  const auto last_few = keys.subspan(first, past - first);
  return first + (std::ranges::lower_bound(last_few, key) - last_few.begin());
}

}  // namespace

SegmentOrder::SegmentOrder(const OrderedSegment& rows)
    : segment_(rows.segment),
      id_ranges_(rows.id_ranges.begin(), rows.id_ranges.end()),
      order_(rows.order) {}

std::string SegmentOrder::key_of(const OrderedSegment& rows) {
  return fmt::format("{}{}-{:016x}.order", kIndexesPrefix, rows.segment.ref().id.text(),
                     rows.order.id);
}

Result<SegmentOrder::Ptr> SegmentOrder::open(const OrderedSegment& rows) {
  auto order = std::make_shared<SegmentOrder>(rows);
  if (auto fences = OG_TRY(read_fences(rows.segment, rows.order))) {
    order->fences_ = *std::move(fences);
    order->row_groups_ = std::make_unique<PageSlot[]>(rows.page_count());
    return Ptr(std::move(order));
  }
  order->file_ = OG_TRY(IndexFile::open(rows.segment, key_of(rows)));
  if (!order->file_) return nullptr;
  ByteReader in(order->file_->summary());
  while (!in.at_end()) order->fences_.emplace_back(in.sized());
  if (!in.ok() || order->fences_.size() != rows.page_count() ||
      order->file_->chunk_count() != rows.page_count()) {
    return order->file_->malformed();
  }
  return Ptr(std::move(order));
}

Result<SegmentOrder::Ptr> SegmentOrder::sort_in_memory(const OrderedSegment& rows,
                                                       const Interrupt& interrupt) {
  auto order = std::make_shared<SegmentOrder>(rows);
  OG_TRY(rows.sort(interrupt, [&](OrderPage page) {
    order->fences_.emplace_back(page.keys.bytes.front());
    order->sorted_.push_back(std::make_shared<const OrderPage>(std::move(page)));
    return Status();
  }));
  return Ptr(std::move(order));
}

Status SegmentOrder::store(const OrderedSegment& rows, Ulid id, const Interrupt& interrupt) {
  IndexFileWriter file(rows.segment.objects(), key_of(rows), id);
  std::string fences;
  OG_TRY(rows.sort(interrupt, [&](const OrderPage& page) {
    ByteWriter(fences).sized(page.keys.bytes.front());
    return file.add_chunk(page.encode());
  }));
  return file.finish(fences);
}

size_t SegmentOrder::size_bytes() const {
  size_t bytes = sizeof(SegmentOrder);
  for (const OrderPagePtr& page : sorted_) bytes += page->size_bytes();
  return bytes;
}

size_t SegmentOrder::first_page_from(std::string_view key) const {
  return std::lower_bound(fences_.begin(), fences_.end(), key) - fences_.begin();
}

Result<bool> SegmentOrder::ends_before(std::string_view key) const {
  if (!has_last_key_) {
    if (key <= fences_.back()) return false;
    const size_t number = fences_.size() - 1;
    const OrderPagePtr page = OG_TRY(read({&number, 1}))[0];
    std::call_once(last_key_once_, [&] { last_key_ = page->keys.bytes.back(); });
    has_last_key_ = true;
  }
  return last_key_ < key;
}

Result<uint32_t> SegmentOrder::seek(std::string_view key) const {
  const size_t after = first_page_from(key);
  if (after == 0) return 0;
  const size_t number = after - 1;
  const OrderPagePtr page = OG_TRY(read({&number, 1}))[0];
  return static_cast<uint32_t>(number * kRowsPerGroup + first_key_from(page->keys.bytes, key));
}

Result<std::vector<OrderPagePtr>> SegmentOrder::read(std::span<const size_t> pages) const {
  std::vector<OrderPagePtr> found;
  found.reserve(pages.size());
  if (!sorted_.empty()) {
    for (const size_t page : pages) found.push_back(sorted_[page]);
    return found;
  }
  if (file_) {
    const auto decode = [&](size_t page, std::string_view bytes) -> Result<IndexFile::Decoded> {
      std::optional<OrderPage> decoded = OrderPage::decode(bytes, rows().rows_of_page(page));
      if (!decoded) return IndexFile::Decoded{};
      const size_t size_bytes = decoded->size_bytes();
      return IndexFile::Decoded{std::make_shared<const OrderPage>(*std::move(decoded)), size_bytes};
    };
    const auto chunks = OG_TRY(file_->read(pages, decode));
    for (const auto& chunk : chunks) {
      found.push_back(std::static_pointer_cast<const OrderPage>(chunk));
    }
    return found;
  }
  std::vector<size_t> missing;
  for (const size_t page : pages) {
    found.push_back(std::static_pointer_cast<const OrderPage>(row_groups_[page].get()));
    if (!found.back()) missing.push_back(page);
  }
  if (missing.empty()) return found;
  OG_TRY(rows().prefetch(missing));
  for (size_t i = 0; i < pages.size(); ++i) {
    if (found[i]) continue;
    found[i] = std::make_shared<const OrderPage>(OG_TRY(rows().keys_of(pages[i])));
    segment_.cache().insert(row_groups_[pages[i]], found[i], found[i]->size_bytes());
  }
  return found;
}

}  // namespace omnigraph
