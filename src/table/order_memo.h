#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "segment/order_key.h"
#include "table/tail.h"

namespace omnigraph {

class SegmentStack;

struct KeyedOrdinal {
  std::string_view key;
  Ordinal ordinal = 0;
};

// The ranks from `first` up to, but without, `past`.
struct RankRange {
  uint32_t first = 0;
  uint32_t past = 0;
};

// What reads in one order have learned about a table: the order of its tail, and which rows of its
// segments are dead. So a queue does not walk again over the rows that it has handed out.
//
// All the versions of a table that have the same segments share one memo. Each call first brings it
// to the caller's tail, at the cost of how that differs from the last caller's, so writes do
// nothing for it and any version may ask. Safe to share between threads.
class OrderMemo {
 public:
  OrderMemo(OrderDefinition order, const SegmentStack& segments);

  // Adds up to `count` live rows from one end of the range. `keys` backs their keys.
  void take_from_tail(const Tail& tail, const KeyRange& range, bool backward, size_t count,
                      std::vector<KeyedOrdinal>& rows, Column& keys);

  // Takes ranks off one end of `ranks`, and returns up to `count` that are not known to be dead.
  std::vector<uint32_t> take_ranks(const Tail& tail, size_t layer, RankRange& ranks, bool backward,
                                   size_t count);
  struct DeadRow {
    uint32_t rank = 0;
    Ordinal ordinal = 0;
  };
  void note_dead(const Tail& tail, size_t layer, std::span<const DeadRow> rows);

  // The memo for the stack `to`, which holds the rows of `from` under `tail`, either with that tail
  // still above it or folded into it.
  std::unique_ptr<OrderMemo> carry_over(const SegmentStack& from, const SegmentStack& to,
                                        const Tail& tail, bool is_tail_folded);

 private:
  // The ranks of one segment that are known to be dead.
  struct DeadRanks {
    uint32_t rank_count = 0;
    std::vector<uint64_t> bits;      // empty until there is one
    std::vector<uint16_t> per_page;  // how many there are, so that dead pages are passed at once

    void set(uint32_t rank, bool is_dead);
    // How many ranks can be passed as dead, starting with this one: 0 if it is not dead.
    uint32_t dead_run(uint32_t rank, bool backward) const;
  };
  struct Place {
    uint32_t layer = 0;
    uint32_t rank = 0;
  };
  using TailKey = std::pair<std::string, Ordinal>;

  void follow(const Tail& tail);
  TailKey key_of(uint64_t ordinal, const TailRow& row) const;

  const OrderDefinition order_;
  std::mutex mutex_;
  SharedMap<TailRow> tail_;  // of the last caller
  std::set<TailKey> sorted_tail_;
  bool is_tail_sorted_ = false;
  std::vector<DeadRanks> dead_;  // by layer
  // The dead rows that the tail hides, and that are alive under a tail without their ordinal.
  std::multimap<Ordinal, Place> hidden_by_tail_;
};

}  // namespace omnigraph
