#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "segment/index_file.h"
#include "segment/segment_store.h"
#include "table/order_pages.h"

namespace omnigraph {

using OrderPagePtr = std::shared_ptr<const OrderPage>;

// All the rows of one segment, dead or alive, in one order. A row's rank is its place in that
// order. Safe to share between threads; the segment must outlive it.
class SegmentOrder {
 public:
  using Ptr = std::shared_ptr<const SegmentOrder>;

  // The order that storage has, in the segment itself or beside it; null if it has none.
  static Result<Ptr> open(const OrderedSegment& rows);
  static Result<Ptr> sort_in_memory(const OrderedSegment& rows, const Interrupt& interrupt);
  // Writes the order beside the segment, where open() finds it.
  static Status store(const OrderedSegment& rows, Ulid id, const Interrupt& interrupt);
  // The key of that object.
  static std::string key_of(const OrderedSegment& rows);

  explicit SegmentOrder(const OrderedSegment& rows);

  // Of the pages that it holds by itself.
  size_t size_bytes() const;
  Status verify() const { return file_ ? file_->verify() : Status(); }

  // The first page that has only keys from `key` on. Reads nothing.
  size_t first_page_from(std::string_view key) const;
  // Whether every key is less. Reads the last page at most once.
  Result<bool> ends_before(std::string_view key) const;
  // The rank of the first row whose key is not less.
  Result<uint32_t> seek(std::string_view key) const;
  // From a remote store, in one round trip.
  Result<std::vector<OrderPagePtr>> read(std::span<const size_t> pages) const;

 private:
  OrderedSegment rows() const { return {segment_, id_ranges_, order_}; }

  const Segment& segment_;
  std::vector<IdRange> id_ranges_;
  OrderDefinition order_;
  std::vector<std::string> fences_;  // the first key of each page
  mutable std::once_flag last_key_once_;
  mutable std::string last_key_;
  mutable std::atomic<bool> has_last_key_ = false;

  // The pages are in one of these.
  std::vector<OrderPagePtr> sorted_;
  std::unique_ptr<IndexFile> file_;
  std::unique_ptr<PageSlot[]> row_groups_;  // if the segment is in order, and they are made from it
};

}  // namespace omnigraph
