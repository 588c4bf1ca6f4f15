#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "table/order_memo.h"
#include "table/segment_order.h"
#include "table/table.h"

namespace omnigraph {

// Which way to go through the values of one member.
struct OrderLevel {
  enum class Nulls : uint8_t { kFirst, kLast, kLeftOut };
  bool descending = false;
  Nulls nulls = Nulls::kFirst;
};

// Which rows to read, and in what order.
struct OrderedRead {
  // The first members have one value, with which all keys start.
  size_t fixed_members = 0;
  std::string prefix;
  KeyRange range;
  // For the members that follow those. Rows that agree on these are tied.
  std::vector<OrderLevel> levels;
  bool may_split_ties = false;
};

// Reads a table's live rows in the order of an index, in batches. Each batch comes wholly before
// the next in that order, but is not sorted itself. It may also give rows that are just outside the
// range, if their keys were cut off. For one thread; its arguments must outlive it.
class OrderedRows {
 public:
  // `segments` are from find_orders().
  OrderedRows(const Table& table, const OrderDefinition& order,
              std::vector<SegmentOrder::Ptr> segments, OrderedRead read,
              const Interrupt& interrupt);

  // The rows that the segments have in the range, dead or alive.
  Result<uint64_t> estimate() const;

  // Up to `wanted` rows, or more if they are tied and may not be split; none at the end. Null if
  // they would be more than `most`, which ends its use.
  Result<std::optional<std::vector<Ordinal>>> next(size_t wanted, size_t most);
  // The rows that next() has just given, with their keys. They last until it is called again.
  std::span<const KeyedOrdinal> last_batch() const { return batch_; }
  // If so, next() would give no more.
  bool is_at_end() const { return unread_.empty(); }

 private:
  // Keys that start with `prefix`, which holds the members of all levels before `level`.
  struct Part {
    KeyRange range;
    std::string prefix;
    size_t level = 0;
  };

  void add_part(Part part);
  bool is_indivisible(const Part& part) const;
  std::string_view group_of(const Part& part, std::string_view key) const;

  // The first `count` live rows from one end of the range, in order. They last until the next call.
  Result<std::vector<KeyedOrdinal>> take(const KeyRange& range, bool backward, size_t count);
  Status take_from_segment(size_t layer, const KeyRange& range, bool backward, size_t count,
                           std::vector<KeyedOrdinal>& rows);

  const Table& table_;
  const OrderDefinition& order_;
  OrderMemo& memo_;
  std::vector<SegmentOrder::Ptr> segments_;
  OrderedRead read_;
  const Interrupt& interrupt_;
  std::vector<Part> unread_;  // the next one last

  std::vector<KeyedOrdinal> batch_;
  std::vector<OrderPagePtr> held_pages_;
  Column held_keys_{Layout::kBytes};
};

}  // namespace omnigraph
