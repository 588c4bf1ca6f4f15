#include "query/exec/collect.h"

#include <algorithm>
#include <iterator>

namespace omnigraph {
namespace {

// Places in a batch have 32 bits.
constexpr uint64_t kMostRowsHeld = UINT32_MAX / 2;
// Under a small limit, rows are thinned out only once there are this many more.
constexpr uint64_t kSpareRows = 256;
// What a row costs once it is projected, so that rows which bind nothing are not free.
constexpr uint64_t kLeastRowBytes = 8;
// A worker packs the rows that it holds beyond so many.
constexpr uint64_t kRowsHeldUnpacked = 65536;
// A packed row counts for at least this, so that a runaway product is still refused in seconds.
constexpr uint64_t kLeastPackedRowBytes = 4;

// Rows then come in the same order however the work was shared out.
std::vector<HeldBatch> in_lane_order(std::vector<HeldBatch> batches) {
  if (batches.size() > 1) std::ranges::stable_sort(batches, {}, &HeldBatch::position);
  return batches;
}

}  // namespace

Result<Batch> CollectSink::without_weights(Batch batch) const {
  if (batch.weights.empty()) return batch;
  std::vector<uint64_t> weights = std::exchange(batch.weights, {});
  uint64_t total = 0;
  for (uint64_t& weight : weights) {
    const uint64_t room = takes_first_rows() ? choice_.limit - taken_ - total : choice_.limit;
    weight = std::min({weight, room, kMostRowsHeld + 1});
    total += weight;
  }
  if (total > kMostRowsHeld) return over_limit("query_rows", kMostRowsHeld, total);
  OG_TRY(execution_.check_room(total * (kLeastRowBytes + batch.size_bytes() / batch.size)));
  Selection rows;
  rows.reserve(total);
  for (uint32_t row = 0; row < batch.size; ++row) rows.resize(rows.size() + weights[row], row);
  return batch.select(rows);
}

Status CollectSink::consume(Batch batch, Lane lane) {
  Held& held = held_.of(lane.worker, execution_);
  if (held.cutoff) batch = batch.select(OG_TRY(held.cutoff->rows_before(execution_, batch)));
  if (batch.size == 0) return {};
  batch = OG_TRY(without_weights(std::move(batch)));
  if (takes_first_rows()) taken_ += batch.size;
  for (Binding& binding : batch.bindings) {
    binding.row_group.reset();
    binding.group_rows = Selection();
  }
  held.rows += batch.size;
  if (held.rows > kMostRowsHeld) return over_limit("query_rows", kMostRowsHeld, held.rows);
  HeldBatch& added = held.batches.emplace_back(HeldBatch{lane.position, std::move(batch)});
  if (choice_.packs && choice_.order.empty() && held.rows > kRowsHeldUnpacked) {
    added.pack();
    return held.charge.add(std::max(added.rows.size_bytes() + added.packed_ordinals.size(),
                                    added.rows.size * kLeastPackedRowBytes));
  }
  OG_TRY(held.charge.add(added.rows.size_bytes() + added.rows.size * kLeastRowBytes));

  if (choice_.order.empty() || held.rows < kSpareRows ||
      (held.rows - kSpareRows) / 2 < choice_.limit) {
    return {};
  }
  Batch best = OG_TRY(choose(std::exchange(held.batches, {})));
  held.cutoff.emplace(best.select(row_range(best.size - 1, 1)), choice_.order);
  held.rows = best.size;
  OG_TRY(held.charge.set(best.size_bytes()));
  held.batches.push_back({0, std::move(best)});
  return {};
}

Result<Batch> CollectSink::choose(std::vector<HeldBatch> batches) const {
  std::vector<Batch> parts;
  parts.reserve(batches.size());
  for (HeldBatch& batch : in_lane_order(std::move(batches))) parts.push_back(std::move(batch.rows));
  Batch rows = concatenate(std::move(parts));
  if ((choice_.order.empty() || rows.size <= 1) && rows.size <= choice_.limit) return rows;
  const Selection chosen = OG_TRY(sort_rows(execution_, rows, choice_.order, choice_.limit));
  if (chosen.size() == rows.size && std::ranges::is_sorted(chosen)) return rows;
  return rows.select(chosen);
}

Result<RowQueue> CollectSink::finish() {
  std::vector<HeldBatch> batches;
  uint64_t rows = 0;
  for (Held* held : held_.all()) {
    if (batches.empty()) {
      batches.swap(held->batches);
    } else {
      std::ranges::move(held->batches, std::back_inserter(batches));
    }
    rows += held->rows;
  }
  if (rows > kMostRowsHeld) return over_limit("query_rows", kMostRowsHeld, rows);
  if (!choice_.order.empty() && rows > 1) {
    Batch sorted = OG_TRY(choose(std::exchange(batches, {})));
    batches.push_back({0, std::move(sorted)});
  }
  return RowQueue(in_lane_order(std::move(batches)), std::min(rows, choice_.limit));
}

Result<Batch> collect_rows(Execution& execution, const Pipeline& pipeline, Batch input,
                           RowChoice choice) {
  CollectSink sink(execution, choice);
  OG_TRY(run_pipeline(execution, pipeline, std::move(input), sink));
  return OG_TRY(sink.finish()).take_all();
}

}  // namespace omnigraph
