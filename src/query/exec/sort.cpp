#include "query/exec/sort.h"

#include <algorithm>
#include <bit>
#include <compare>
#include <cstring>
#include <utility>

#include "query/exec/evaluate.h"
#include "query/expr/cells.h"

namespace omnigraph {
namespace {

// One row's place under one key. Most comparisons need nothing else.
struct SortEntry {
  int64_t prefix = 0;
  uint32_t cell = 0;
  int32_t null_rank = 0;  // -1 or 1 for a null, as it comes first or last
};

// Orders the cells of columns of one key.
class KeyOrder {
 public:
  explicit KeyOrder(const SortKey& key) : key_(key), domain_(domain_of(key.value->type)) {}

  SortEntry entry(const Column& cells, size_t cell) const {
    const auto place = static_cast<uint32_t>(cell);
    if (cells.is_null(cell)) return {0, place, key_.nulls_first ? -1 : 1};
    int64_t prefix = 0;
    if (domain_ == Domain::kText) {
      prefix = text_prefix(cells.bytes[cell]);
    } else if (domain_ != Domain::kComposite) {
      prefix = ordered_word(cells.words[cell], domain_);
    }
    return {key_.descending ? ~prefix : prefix, place, 0};
  }

  std::weak_ordering compare(const Column& left_cells, const SortEntry& left,
                             const Column& right_cells, const SortEntry& right) const {
    if (left.null_rank != right.null_rank) return left.null_rank <=> right.null_rank;
    if (left.prefix != right.prefix) return left.prefix <=> right.prefix;
    if (domain_ < Domain::kText || left.null_rank != 0) return std::weak_ordering::equivalent;
    const std::weak_ordering order =
        domain_ == Domain::kText
            ? left_cells.bytes[left.cell] <=> right_cells.bytes[right.cell]
            : compare_cells(left_cells, left.cell, right_cells, right.cell, key_.value->type);
    return key_.descending ? 0 <=> order : order;
  }

  // At least the cells that do not sort after `last`. Most are ruled out by their word alone.
  Selection cells_up_to(const Column& cells, const SortEntry& last) const {
    if (domain_ != Domain::kSigned || !cells.nulls.empty() || last.null_rank != 0) {
      return row_range(0, cells.size());
    }
    const int64_t flip = key_.descending ? -1 : 0;
    const int64_t bound = last.prefix;
    Selection places(cells.size());
    size_t count = 0;
    for (uint32_t i = 0; i < cells.words.size(); ++i) {
      places[count] = i;
      count += (cells.words[i] ^ flip) <= bound ? 1 : 0;
    }
    places.resize(count);
    return places;
  }

 private:
  static int64_t text_prefix(std::string_view text) {
    uint64_t prefix = 0;
    if (text.size() >= sizeof prefix) {
      std::memcpy(&prefix, text.data(), sizeof prefix);
    } else {
      for (size_t i = 0; i < text.size(); ++i)
        prefix |= uint64_t{static_cast<uint8_t>(text[i])} << (8 * i);
    }
    return ordered_word(static_cast<int64_t>(std::byteswap(prefix)), Domain::kUnsigned);
  }

  const SortKey& key_;
  Domain domain_;
};

// Neighbours in the order so far that are still tied.
struct TiedRun {
  size_t first = 0;
  size_t count = 0;
};

// Sorts at least the first `wanted` entries and all that tie with them, and returns how many.
size_t sort_entries(std::vector<SortEntry>& entries, size_t wanted, const KeyOrder& order,
                    const Column& cells) {
  const auto is_before = [&](const SortEntry& left, const SortEntry& right) {
    const std::weak_ordering result = order.compare(cells, left, cells, right);
    return result != 0 ? result < 0 : left.cell < right.cell;
  };
  auto end = entries.end();
  if (wanted < entries.size()) {
    const auto last = entries.begin() + static_cast<ptrdiff_t>(wanted - 1);
    std::nth_element(entries.begin(), last, end, is_before);
    end = std::partition(last + 1, end, [&](const SortEntry& entry) {
      return order.compare(cells, entry, cells, *last) == 0;
    });
  }
  std::sort(entries.begin(), end, is_before);
  return static_cast<size_t>(end - entries.begin());
}

}  // namespace

Result<Selection> sort_rows(Execution& execution, const Batch& rows, std::span<const SortKey> keys,
                            uint64_t limit) {
  Selection sorted = row_range(0, rows.size);
  std::vector<TiedRun> runs;
  if (rows.size > 1 && limit > 0) runs.push_back({0, rows.size});
  MemoryCharge charge(execution);
  std::vector<SortEntry> entries;
  for (size_t level = 0; level < keys.size() && !runs.empty(); ++level) {
    OG_TRY(execution.check());
    Selection tied;
    for (const TiedRun& run : runs) {
      const auto first = sorted.begin() + static_cast<ptrdiff_t>(run.first);
      tied.insert(tied.end(), first, first + static_cast<ptrdiff_t>(run.count));
    }
    OG_TRY(charge.set(tied.size() * (sizeof(SortEntry) + sizeof(std::string_view))));
    const ir::Expr& key = *keys[level].value;
    const ColumnPtr cells = OG_TRY(level == 0 ? evaluate_each(execution, key, rows)
                                              : evaluate_each(execution, key, rows.select(tied)));
    const KeyOrder order(keys[level]);
    size_t cell = 0;
    for (const TiedRun& run : std::exchange(runs, {})) {
      entries.resize(run.count);
      for (SortEntry& entry : entries) entry = order.entry(*cells, cell++);
      // An ordered scan mostly gives them in order already, and with no ties.
      const auto is_not_before = [&](const SortEntry& left, const SortEntry& right) {
        return order.compare(*cells, left, *cells, right) >= 0;
      };
      if (std::ranges::adjacent_find(entries, is_not_before) == entries.end()) continue;
      const size_t count = sort_entries(entries, limit - run.first, order, *cells);
      for (size_t i = 0, start = 0; i < count; ++i) {
        sorted[run.first + i] = tied[entries[i].cell];
        if (i + 1 < count && order.compare(*cells, entries[i], *cells, entries[i + 1]) == 0)
          continue;
        if (i > start) runs.push_back({run.first + start, i + 1 - start});
        start = i + 1;
      }
    }
  }
  sorted.resize(std::min<uint64_t>(sorted.size(), limit));
  return sorted;
}

Result<Selection> Cutoff::rows_before(Execution& execution, const Batch& rows) {
  Selection before;
  Selection tied;
  for (size_t level = 0; level < keys_.size() && (level == 0 || !tied.empty()); ++level) {
    const ir::Expr& key = *keys_[level].value;
    if (!values_[level]) values_[level] = OG_TRY(evaluate(execution, key, row_));
    const ColumnPtr cells = OG_TRY(level == 0 ? evaluate_each(execution, key, rows)
                                              : evaluate_each(execution, key, rows.select(tied)));
    const KeyOrder order(keys_[level]);
    const Column& own = *values_[level];
    const SortEntry last = order.entry(own, 0);
    const Selection tested = std::exchange(tied, {});
    for (const uint32_t i : order.cells_up_to(*cells, last)) {
      const std::weak_ordering result = order.compare(*cells, order.entry(*cells, i), own, last);
      if (result <= 0) (result < 0 ? before : tied).push_back(level == 0 ? i : tested[i]);
    }
  }
  return before;
}

}  // namespace omnigraph
