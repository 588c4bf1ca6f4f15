#include "table/ordered_rows.h"

#include <algorithm>
#include <utility>

#include "table/row_place.h"
#include "table/segment_stack.h"

namespace omnigraph {
namespace {

// A few more than are wanted, so that the last row handed out costs no second round.
constexpr size_t kSpareRanks = 2;
constexpr size_t kMostRanksAtFirst = 32;
constexpr size_t kMostRanksAtOnce = size_t{32} * kRowsPerGroup;

}  // namespace

OrderedRows::OrderedRows(const Table& table, const OrderDefinition& order,
                         std::vector<SegmentOrder::Ptr> segments, OrderedRead read,
                         const Interrupt& interrupt)
    : table_(table),
      order_(order),
      memo_(table.segments().order_memo(order)),
      segments_(std::move(segments)),
      read_(std::move(read)),
      interrupt_(interrupt) {
  OG_ASSERT(read_.fixed_members + read_.levels.size() <= order.members.size());
  read_.range = read_.range.for_cut_keys();
  add_part({read_.range, read_.prefix});
}

Result<uint64_t> OrderedRows::estimate() const {
  uint64_t rows = 0;
  if (read_.range.empty()) return rows;
  for (const SegmentOrder::Ptr& segment : segments_) {
    const uint32_t first = OG_TRY(segment->seek(read_.range.first));
    rows += OG_TRY(segment->seek(read_.range.past)) - first;
  }
  return rows;
}

bool OrderedRows::is_indivisible(const Part& part) const {
  return part.prefix.size() >= kMostOrderKeyBytes ||
         part.level == read_.levels.size() + (read_.may_split_ties ? 1 : 0);
}

// After the levels, ties that may be split go by the whole key.
std::string_view OrderedRows::group_of(const Part& part, std::string_view key) const {
  if (part.level == read_.levels.size()) return key;
  const OrderMember& member = order_.members[read_.fixed_members + part.level];
  return key.substr(0, part.prefix.size() + member.size_in(key.substr(part.prefix.size())));
}

// Null is the least key, so nulls that belong at the other end become a part of their own.
void OrderedRows::add_part(Part part) {
  using enum OrderLevel::Nulls;
  const auto push = [&](Part one) {
    if (!one.range.empty()) unread_.push_back(std::move(one));
  };
  if (part.level >= read_.levels.size() || is_indivisible(part)) return push(std::move(part));
  const OrderLevel level = read_.levels[part.level];
  if (level.nulls == (level.descending ? kLast : kFirst)) return push(std::move(part));

  Part nulls = part;
  nulls.range.intersect(KeyRange::starting_with(part.prefix + kNullTag));
  part.range.intersect(KeyRange::starting_with(part.prefix + kValueTag));
  if (level.nulls == kLast) push(nulls);
  push(std::move(part));
  if (level.nulls == kFirst) push(std::move(nulls));
}

// The row after the wanted ones tells which of them are in complete groups. If none is, one group
// fills the batch, and is gone through by its next member, which may run the other way.
Result<std::optional<std::vector<Ordinal>>> OrderedRows::next(size_t wanted, size_t most) {
  batch_.clear();
  std::vector<KeyedOrdinal> rows;
  while (rows.empty() && !unread_.empty()) {
    Part& part = unread_.back();
    if (is_indivisible(part)) {
      rows = OG_TRY(take(part.range, false, std::max(most, most + 1)));
      unread_.pop_back();
      continue;
    }
    const bool backward = part.level < read_.levels.size() && read_.levels[part.level].descending;
    rows = OG_TRY(take(part.range, backward, wanted + 1));
    if (rows.size() <= wanted) {
      unread_.pop_back();
      continue;
    }
    const std::string_view group = group_of(part, rows.back().key);
    while (!rows.empty() && rows.back().key.starts_with(group)) rows.pop_back();
    KeyRange inside = KeyRange::starting_with(group);
    inside.intersect(part.range);
    if (rows.empty()) {
      backward ? part.range.past = inside.first : part.range.first = inside.past;
      add_part({std::move(inside), std::string(group), part.level + 1});
    } else {
      backward ? part.range.past = inside.past : part.range.first = inside.first;
    }
  }
  if (rows.size() > most) return std::nullopt;
  std::vector<Ordinal> ordinals(rows.size());
  std::ranges::transform(rows, ordinals.begin(), &KeyedOrdinal::ordinal);
  batch_ = std::move(rows);
  return std::optional(std::move(ordinals));
}

Result<std::vector<KeyedOrdinal>> OrderedRows::take(const KeyRange& range, bool backward,
                                                    size_t count) {
  held_pages_.clear();
  held_keys_.clear();
  std::vector<KeyedOrdinal> rows;
  if (range.empty()) return rows;
  rows.reserve(std::min(count, kMostRanksAtFirst));
  memo_.take_from_tail(table_.tail(), range, backward, count, rows, held_keys_);
  const auto is_before = [backward](const KeyedOrdinal& left, const KeyedOrdinal& right) {
    return backward ? left.key > right.key : left.key < right.key;
  };
  for (size_t layer = 0; layer < segments_.size(); ++layer) {
    const auto merged = std::ssize(rows);
    OG_TRY(take_from_segment(layer, range, backward, count, rows));
    std::inplace_merge(rows.begin(), rows.begin() + merged, rows.end(), is_before);
    rows.resize(std::min(rows.size(), count));
  }
  return rows;
}

Status OrderedRows::take_from_segment(size_t layer, const KeyRange& range, bool backward,
                                      size_t count, std::vector<KeyedOrdinal>& rows) {
  const SegmentOrder& segment = *segments_[layer];
  // A queue's newer segments hold little but the rows that have left its range.
  if (OG_TRY(segment.ends_before(range.first))) return {};
  // The far end is bounded only to its page, which takes no read.
  RankRange ranks;
  if (backward) {
    ranks.first = (std::max<size_t>(segment.first_page_from(range.first), 1) - 1) * kRowsPerGroup;
    ranks.past = OG_TRY(segment.seek(range.past));
  } else {
    ranks.past = std::min<uint64_t>(segment.first_page_from(range.past) * kRowsPerGroup,
                                    table_.segments()[layer].ref().row_count);
    if (ranks.past > 0) ranks.first = OG_TRY(segment.seek(range.first));
  }

  size_t batch = std::min(count, kMostRanksAtFirst) + kSpareRanks;
  for (; count > 0 && ranks.first < ranks.past; batch = std::min(4 * batch, kMostRanksAtOnce)) {
    const std::vector<uint32_t> taken =
        memo_.take_ranks(table_.tail(), layer, ranks, backward, batch);
    if (taken.size() >= kRowsPerGroup) OG_TRY(interrupt_.check());
    std::vector<size_t> numbers;
    for (const uint32_t rank : taken) {
      if (numbers.empty() || numbers.back() != rank / kRowsPerGroup) {
        numbers.push_back(rank / kRowsPerGroup);
      }
    }
    const std::vector<OrderPagePtr> pages = OG_TRY(segment.read(numbers));

    std::vector<std::string_view> keys;
    std::vector<Ordinal> ordinals;
    keys.reserve(taken.size());
    ordinals.reserve(taken.size());
    for (size_t page = 0; const uint32_t rank : taken) {
      if (numbers[page] != rank / kRowsPerGroup) ++page;
      const std::string_view key = pages[page]->keys.bytes[rank % kRowsPerGroup];
      if (backward ? key < range.first : key >= range.past) {
        ranks = {};
        break;
      }
      keys.push_back(key);
      ordinals.push_back(pages[page]->ordinals[rank % kRowsPerGroup]);
    }
    if (ordinals.empty()) break;

    const std::vector<RowPlace> places = OG_TRY(locate_rows(table_, ordinals));
    std::vector<OrderMemo::DeadRow> dead;
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i].layer != layer) {
        dead.push_back({taken[i], ordinals[i]});
      } else if (count > 0) {
        rows.push_back({keys[i], ordinals[i]});
        --count;
      }
    }
    if (!dead.empty()) memo_.note_dead(table_.tail(), layer, dead);
    if (dead.size() < places.size())
      held_pages_.insert(held_pages_.end(), pages.begin(), pages.end());
  }
  return {};
}

}  // namespace omnigraph
