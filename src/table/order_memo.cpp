#include "table/order_memo.h"

#include <algorithm>
#include <bit>

#include "table/row_codec.h"
#include "table/segment_stack.h"

namespace omnigraph {

void OrderMemo::DeadRanks::set(uint32_t rank, bool is_dead) {
  if (bits.empty()) {
    per_page.resize(rank_count / kRowsPerGroup + 1);
    bits.resize(rank_count / 64 + 1);
  }
  const uint64_t bit = uint64_t{1} << (rank % 64);
  if (((bits[rank / 64] & bit) != 0) == is_dead) return;
  bits[rank / 64] ^= bit;
  is_dead ? ++per_page[rank / kRowsPerGroup] : --per_page[rank / kRowsPerGroup];
}

uint32_t OrderMemo::DeadRanks::dead_run(uint32_t rank, bool backward) const {
  if (bits.empty()) return 0;
  if (per_page[rank / kRowsPerGroup] == kRowsPerGroup) {
    return backward ? rank % kRowsPerGroup + 1 : kRowsPerGroup - rank % kRowsPerGroup;
  }
  const uint64_t word = bits[rank / 64];
  return backward ? std::countl_one(word << (63 - rank % 64))
                  : std::countr_one(word >> (rank % 64));
}

OrderMemo::OrderMemo(OrderDefinition order, const SegmentStack& segments)
    : order_(std::move(order)) {
  for (const SegmentPtr& segment : segments.all()) dead_.push_back({segment->ref().row_count});
}

OrderMemo::TailKey OrderMemo::key_of(uint64_t ordinal, const TailRow& row) const {
  TailKey key{{}, static_cast<Ordinal>(ordinal)};
  const auto cell_of = [&](size_t member) -> Cell {
    const ColumnId column = order_.members[member].column;
    if (column == kOrdinalMember) return {.is_null = false, .word = key.second};
    return find_cell(*row.bytes, column);
  };
  order_.make_key(cell_of, key.first);
  return key;
}

void OrderMemo::follow(const Tail& tail) {
  if (tail_.is_same_as(tail.rows())) return;
  // It stays unset if an allocation fails below.
  const bool is_sorted = std::exchange(is_tail_sorted_, false);
  tail_.visit_unshared(tail.rows(), [&](uint64_t ordinal, const TailRow* was, const TailRow* is) {
    if (is == nullptr) {
      const auto [first, past] = hidden_by_tail_.equal_range(static_cast<Ordinal>(ordinal));
      for (auto row = first; row != past; ++row) {
        dead_[row->second.layer].set(row->second.rank, false);
      }
      hidden_by_tail_.erase(first, past);
    }
    if (!is_sorted || (was != nullptr && is != nullptr && was->bytes == is->bytes)) return;
    if (was != nullptr && was->is_live()) sorted_tail_.erase(key_of(ordinal, *was));
    if (is != nullptr && is->is_live()) sorted_tail_.insert(key_of(ordinal, *is));
  });
  tail_ = tail.rows();
  is_tail_sorted_ = is_sorted;
}

void OrderMemo::take_from_tail(const Tail& tail, const KeyRange& range, bool backward, size_t count,
                               std::vector<KeyedOrdinal>& rows, Column& keys) {
  if (tail.empty()) return;
  const std::lock_guard guard(mutex_);
  follow(tail);
  if (!is_tail_sorted_) {
    sorted_tail_.clear();
    tail_.visit(0, kNoOrdinal, [&](uint64_t ordinal, const TailRow& row) {
      if (row.is_live()) sorted_tail_.insert(key_of(ordinal, row));
      return true;
    });
    is_tail_sorted_ = true;
  }
  auto next = sorted_tail_.lower_bound({backward ? range.past : range.first, 0});
  for (; count > 0 && next != (backward ? sorted_tail_.begin() : sorted_tail_.end()); --count) {
    const auto& [key, ordinal] = backward ? *--next : *next++;
    if (backward ? key < range.first : key >= range.past) break;
    rows.push_back({keys.store(key), ordinal});
  }
}

std::vector<uint32_t> OrderMemo::take_ranks(const Tail& tail, size_t layer, RankRange& ranks,
                                            bool backward, size_t count) {
  std::vector<uint32_t> taken;
  taken.reserve(std::min<size_t>(count, ranks.past - ranks.first));
  const std::lock_guard guard(mutex_);
  follow(tail);
  while (ranks.first < ranks.past && taken.size() < count) {
    const uint32_t rank = backward ? ranks.past - 1 : ranks.first;
    const uint32_t dead = dead_[layer].dead_run(rank, backward);
    if (dead == 0) taken.push_back(rank);
    const uint32_t passed = std::clamp(dead, 1U, ranks.past - ranks.first);
    backward ? ranks.past -= passed : ranks.first += passed;
  }
  return taken;
}

void OrderMemo::note_dead(const Tail& tail, size_t layer, std::span<const DeadRow> rows) {
  const std::lock_guard guard(mutex_);
  follow(tail);
  for (const auto [rank, ordinal] : rows) {
    if (dead_[layer].dead_run(rank, false) > 0) continue;
    if (tail.find(ordinal) != nullptr) {
      hidden_by_tail_.emplace(ordinal, Place{static_cast<uint32_t>(layer), rank});
    }
    dead_[layer].set(rank, true);
  }
}

std::unique_ptr<OrderMemo> OrderMemo::carry_over(const SegmentStack& from, const SegmentStack& to,
                                                 const Tail& tail, bool is_tail_folded) {
  auto memo = std::make_unique<OrderMemo>(order_, to);
  if (!is_tail_folded) memo->tail_ = tail.rows();
  std::vector<uint32_t> new_layers;
  const std::lock_guard guard(mutex_);
  for (size_t layer = 0; layer < from.size(); ++layer) {
    new_layers.push_back(std::ranges::find(to.all(), from.all()[layer]) - to.all().begin());
    if (new_layers.back() < to.size()) memo->dead_[new_layers.back()] = dead_[layer];
  }
  for (const auto& [ordinal, place] : hidden_by_tail_) {
    const uint32_t layer = new_layers[place.layer];
    if (layer == to.size()) continue;
    if (tail.find(ordinal) == nullptr) {
      memo->dead_[layer].set(place.rank, false);
    } else if (!is_tail_folded) {
      memo->hidden_by_tail_.emplace(ordinal, Place{layer, place.rank});
    }
  }
  return memo;
}

}  // namespace omnigraph
