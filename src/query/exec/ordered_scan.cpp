#include "query/exec/ordered_scan.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "query/exec/collect.h"
#include "query/exec/evaluate.h"
#include "query/exec/indexed_cells.h"
#include "query/exec/operators.h"
#include "query/expr/cells.h"
#include "query/expr/convert.h"
#include "table/order_upkeep.h"
#include "table/ordered_rows.h"

namespace omnigraph {
namespace {

// Each round that does not reach the limit reads this many times more rows.
constexpr size_t kOrderedBatchGrowth = 4;
constexpr size_t kLargestOrderedBatch = 16 * kBatchRows;
// Tied rows are held all at once, with their keys and outside the memory budget.
constexpr size_t kMostTiedRows = 4 * kLargestOrderedBatch;
// Another way that costs less than reading so many rows is not worth sorting a table to avoid.
constexpr uint64_t kFewestRowsWorthAnOrder = 512;

// Holds rows back until there are `limit`, so that a scan which gives up before has passed on none.
// It counts rows, or the distinct nodes or edges of the scan's variable.
class LimitGate : public Sink {
 public:
  LimitGate(Execution& execution, const OrderedScan& scan, uint64_t limit, Sink& next)
      : scan_(scan), limit_(limit), next_(next), charge_(execution) {}

  Status consume(Batch batch, Lane) override {
    if (scan_.stop == OrderedScan::Stop::kAtLimitOfTargets) {
      const std::vector<Ordinal>& targets = batch.at(scan_.variable).ordinals;
      targets_.insert(targets.begin(), targets.end());
      count_ = targets_.size();
    } else {
      for (size_t row = 0; row < batch.size; ++row) {
        count_ += std::min(batch.weight(row), kNoLimit - count_);
      }
    }
    held_.push_back(std::move(batch));
    return missing() == 0 ? open() : charge_.add(held_.back().size_bytes());
  }
  bool is_full() const override { return next_.is_full(); }

  uint64_t missing() const { return limit_ - std::min(limit_, count_); }
  Status open() {
    for (Batch& batch : std::exchange(held_, {})) {
      if (!next_.is_full()) OG_TRY(next_.consume(std::move(batch), {}));
    }
    return charge_.set(0);
  }

 private:
  const OrderedScan& scan_;
  uint64_t limit_;
  Sink& next_;
  MemoryCharge charge_;
  std::vector<Batch> held_;
  HashSet<Ordinal> targets_;
  uint64_t count_ = 0;
};

// The value as a cell that compares with the member's cells as the value does, if there is one.
std::optional<Cell> comparable_cell(const Value& value, const Type& type, const Type& member) {
  if (domain_of(member) == Domain::kText) return Cell{false, 0, value.as_string()};
  if (domain_of(type) == domain_of(member)) return Cell{false, word_of(value), {}};
  const std::optional<Value> exact = exactly_as(value, member);
  return exact ? std::optional(Cell{false, word_of(*exact), {}}) : std::nullopt;
}

class OrderedScanRun {
 public:
  OrderedScanRun(Execution& execution, const OrderedScan& scan, const Pipeline& usual)
      : execution_(execution),
        scan_(scan),
        table_(execution.table_of(scan.variable)),
        start_(std::ranges::find_if(usual.steps, [](const Step& step) {
                 return !step.binds.empty();
               })->action) {}

  // False if it has given up, and has then given the sink nothing.
  Result<bool> feed(uint64_t limit, Sink& sink) {
    Result<bool> fed = feed_once(limit, sink);
    // A repair may have replaced the objects of an order since it was opened.
    if (is_damage(fed) && !may_have_fed_) fed = feed_once(limit, sink);
    return fed;
  }

 private:
  static bool is_damage(const Result<bool>& fed) {
    return !fed && fed.error().reason() == Reason::kCorrupt;
  }

  Result<bool> feed_once(uint64_t limit, Sink& sink) {
    using enum OrderedScan::Stop;
    Result<bool> fed = scan_.stop == kNever
                           ? feed_range(sink)
                           : feed_first(scan_.stop == kAtFirstValue ? 1 : limit, sink);
    if (is_damage(fed)) forget_stored_orders(table_, scan_.order);
    return fed;
  }

  // Gives the sink every match in the range.
  Result<bool> feed_range(Sink& sink) {
    if (!are_orders_at_hand(table_, scan_.order) &&
        OG_TRY(affordable_rows()) < kFewestRowsWorthAnOrder) {
      return false;
    }
    if (!OG_TRY(open())) return false;
    const uint64_t estimate = OG_TRY(rows_->estimate());
    if (estimate > kFewestRowsWorthAnOrder && estimate > OG_TRY(affordable_rows())) return false;
    std::vector<Ordinal> ordinals;
    for (size_t wanted = kBatchRows; !rows_->is_at_end(); wanted = kLargestOrderedBatch) {
      const auto batch = OG_TRY(rows_->next(wanted, kMostTiedRows));
      if (!batch) return false;
      ordinals.insert(ordinals.end(), batch->begin(), batch->end());
    }
    // A few rows that will be sorted stay in the index's order, which is often the one wanted.
    if (!sink.sorts() || ordinals.size() > IndexedCells::kMostRows) std::ranges::sort(ordinals);
    may_have_fed_ = true;
    OG_TRY(send(std::move(ordinals), sink));
    return true;
  }

  // Gives the sink at least the first `limit` matches.
  Result<bool> feed_first(uint64_t limit, Sink& sink) {
    size_t rows_left = as_count(scan_.most_rows);
    if (limit > rows_left || !OG_TRY(open())) return false;
    LimitGate gate(execution_, scan_, limit, sink);
    for (size_t batch = 0; gate.missing() > 0;) {
      batch = std::min(std::max(gate.missing(), batch * kOrderedBatchGrowth), kLargestOrderedBatch);
      std::optional<std::vector<Ordinal>> ordinals =
          OG_TRY(rows_->next(batch, std::min(rows_left, kMostTiedRows)));
      if (!ordinals) return false;
      if (ordinals->empty()) break;
      rows_left -= ordinals->size();
      const Status sent = send(*std::move(ordinals), gate);
      may_have_fed_ = gate.missing() == 0;
      if (!sent) return Failure(sent.error());
    }
    may_have_fed_ = true;
    OG_TRY(gate.open());
    return true;
  }

  static size_t as_count(double rows) {
    return static_cast<size_t>(std::min<double>(rows, std::numeric_limits<Ordinal>::max()));
  }

  // Fewer than planned, if the usual scan can skip row groups.
  Result<size_t> affordable_rows() const {
    const auto* usual = std::get_if<ScanStep>(&start_);
    return as_count(scan_.most_rows * (usual ? OG_TRY(share_scanned(execution_, *usual)) : 1));
  }

  const Type& type_of(ColumnId column) const {
    return table_.type().properties[*table_.type().index_of(column)].type;
  }

  Result<bool> open() {
    std::optional<OrderedRead> read = describe_read();
    if (!read || OG_TRY(is_lookup_enough())) return false;
    const Interrupt& interrupt = execution_.invocation.interrupt;
    auto segments =
        OG_TRY(find_orders(execution_.snapshot.store(), table_, scan_.order, interrupt));
    if (!segments) return false;
    rows_.emplace(table_, scan_.order, *std::move(segments), *std::move(read), interrupt);
    return true;
  }

  // None if a value cannot be computed, which is left to its filter to report, or no key equals it.
  std::optional<OrderedRead> describe_read() const {
    OrderedRead read{.fixed_members = scan_.equal.size(),
                     .levels = scan_.levels,
                     .may_split_ties = scan_.may_split_ties};
    bool has_null = false;  // with which no comparison is true
    for (size_t member = 0; member < scan_.equal.size(); ++member) {
      const ColumnBound& bound = scan_.equal[member];
      Result<Value> value = Value();
      if (bound.value != nullptr) value = evaluate_one(execution_, *bound.value, Batch::unit());
      if (!value) return std::nullopt;
      has_null = has_null || (bound.value != nullptr && value->is_null());
      const std::optional<Cell> cell =
          value->is_null() ? Cell{}
                           : comparable_cell(*value, bound.value->type, type_of(bound.column));
      if (!cell) return std::nullopt;
      scan_.order.members[member].append(*cell, read.prefix);
    }
    read.range = KeyRange::starting_with(read.prefix);
    for (const ColumnBound& bound : scan_.bounds) {
      const Result<Value> value = evaluate_one(execution_, *bound.value, Batch::unit());
      if (!value) return std::nullopt;
      has_null = has_null || value->is_null();
      if (!value->is_null()) read.range.intersect(keys_within(bound, *value, read.prefix));
    }
    if (has_null) read.range = {"", ""};
    return read;
  }

  // At least the keys that pass the bound, which is on the member after `prefix`.
  KeyRange keys_within(const ColumnBound& bound, const Value& value, std::string key) const {
    using enum ir::Op;
    KeyRange values = KeyRange::starting_with(key + kValueTag);
    const std::optional<Cell> cell =
        comparable_cell(value, bound.value->type, type_of(bound.column));
    if (!cell) return values;
    if (bound.op == kStartsWith) {
      append_text_prefix(cell->bytes, key);
      return KeyRange::starting_with(key);
    }
    scan_.order.members[scan_.equal.size()].append(*cell, key);
    // A key that is cut off may equal those of other values, so they have to stay in.
    const bool is_strict =
        (bound.op == kLess || bound.op == kGreater) && key.size() <= kMostOrderKeyBytes;
    KeyRange equal = KeyRange::starting_with(std::string_view(key).substr(0, kMostOrderKeyBytes));
    if (bound.op == kLess || bound.op == kLessEqual) {
      values.past = std::move(is_strict ? equal.first : equal.past);
    } else {
      values.first = std::move(is_strict ? equal.past : equal.first);
    }
    return values;
  }

  Result<bool> is_lookup_enough() const {
    if (!scan_.replaces_lookup || are_orders_at_hand(table_, scan_.order)) return false;
    const auto& lookup = std::get<LookupStep>(start_);
    std::vector<Value> keys;
    for (size_t i = 0; i < lookup.keys.size(); ++i) {
      const Result<Value> key = evaluate_one(execution_, *lookup.keys[i], Batch::unit());
      std::optional<Value> exact =
          key ? exactly_as(*key, type_of((*lookup.members)[i])) : std::nullopt;
      if (!exact) return true;
      keys.push_back(*std::move(exact));
    }
    return OG_TRY(table_.estimate_equal(*lookup.members, keys)) < kFewestRowsWorthAnOrder;
  }

  Status send(std::vector<Ordinal> ordinals, Sink& sink) const {
    const std::span<const KeyedOrdinal> keyed = rows_->last_batch();
    if (keyed.size() == ordinals.size() && keyed.size() <= IndexedCells::kMostRows) {
      execution_.remember(table_, std::make_shared<const IndexedCells>(scan_.order, keyed));
    }
    Batch batch{.size = ordinals.size()};
    batch.bind({.variable = scan_.variable, .ordinals = std::move(ordinals)});
    return run_pipeline(execution_, scan_.rest, std::move(batch), sink);
  }

  Execution& execution_;
  const OrderedScan& scan_;
  const Table& table_;
  const decltype(Step::action)& start_;  // the first step of the usual pipeline to bind anything
  std::optional<OrderedRows> rows_;
  bool may_have_fed_ = false;
};

}  // namespace

Status run_match(Execution& execution, const Pipeline& usual, std::span<const OrderedScan> scans,
                 Batch input, uint64_t limit, Sink& sink) {
  bool is_done = !scans.empty();
  for (size_t i = 0; i < scans.size() && is_done; ++i) {
    OrderedScanRun run(execution, scans[i], usual);
    // Only extremes have several scans, and are none the worse for rows that come twice.
    is_done = OG_TRY(run.feed(limit, sink));
  }
  return is_done ? Status() : run_pipeline(execution, usual, std::move(input), sink);
}

}  // namespace omnigraph
