// Nearest-vector ranking. An index only proposes rows: every distance returned is exact.

#include <algorithm>

#include "base/limits.h"
#include "base/thread_pool.h"
#include "search/best_scores.h"
#include "search/search.h"
#include "search/search_layers.h"
#include "search/vector/vector_index.h"
#include "table/row_place.h"

namespace omnigraph {
namespace {

// Comparing this many bytes of vectors takes about as long as a search of an index.
constexpr size_t kBytesWorthAnIndex = kMiB;

// Exact distances, gathered by several workers. Scores are negated, so the nearest are the highest.
class NearestRows {
 public:
  NearestRows(const SearchField& field, std::span<const float> query, const RankScope& scope)
      : field_(field), query_(query), best_(worker_count(), BestScores(scope.count)) {}

  Status measure_row_groups(std::span<const size_t> row_groups) {
    return scan_row_groups(field_, row_groups,
                           [&](size_t worker, std::span<const Ordinal> rows,
                               const Column& vectors) { measure(worker, rows, vectors); });
  }

  Status measure_rows(std::span<const Ordinal> rows) {
    const size_t step =
        std::clamp<size_t>(kBytesWorthAnIndex / query_.size_bytes(), 16, kRowsPerGroup);
    return field_.snapshot.store().threads().parallel_for(
        (rows.size() + step - 1) / step, [&](size_t task, size_t worker) -> Status {
          OG_TRY(field_.interrupt.check());
          const auto some = rows.subspan(task * step, std::min(step, rows.size() - task * step));
          measure(worker, some, OG_TRY(field_.table.gather(field_.property.column, some)));
          return {};
        });
  }

  std::vector<ScoredNode> take() {
    for (size_t worker = 1; worker < best_.size(); ++worker) {
      for (const ScoredNode& found : best_[worker].take()) {
        best_[0].add(found.node, static_cast<float>(found.score));
      }
    }
    std::vector<ScoredNode> nearest = best_[0].take();
    for (ScoredNode& found : nearest) found.score = -found.score;
    return nearest;
  }

 private:
  void measure(size_t worker, std::span<const Ordinal> rows, const Column& vectors) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (vectors.bytes[i].size() != query_.size_bytes()) continue;
      best_[worker].add(rows[i], -squared_distance(query_, vectors.bytes[i].data()));
    }
  }

  const SearchField& field_;
  std::span<const float> query_;
  std::vector<BestScores> best_;
};

// Marks the eligible rows of indexed segments in `filters`, and returns the other ones.
Result<std::vector<Ordinal>> split_eligible(const Table& table, std::span<const Ordinal> eligible,
                                            const SearchLayers<VectorIndex>& layers,
                                            std::vector<PositionFilter>& filters) {
  const SegmentStack& segments = table.segments();
  for (const auto& indexed : layers.indexed) filters[indexed.layer].marked_pass = true;
  const std::vector<RowPlace> places = OG_TRY(locate_rows(table, eligible));
  std::vector<Ordinal> unindexed;
  for (size_t i = 0; i < places.size(); ++i) {
    const auto [layer, position] = places[i];
    if (layer < segments.size() && filters[layer].marked_pass) {
      mark_position(filters[layer].marked, segments[layer], position);
    } else {
      unindexed.push_back(eligible[i]);
    }
  }
  return unindexed;
}

Result<std::vector<ScoredNode>> rank_nearest_once(const SearchField& field,
                                                  std::span<const float> query,
                                                  const RankScope& scope, bool exact) {
  if (scope.count == 0) return std::vector<ScoredNode>();
  const Table& table = field.table;
  const uint64_t rows = scope.eligible ? scope.eligible->size() : table.row_count();
  const bool use_indexes = !exact && scope.count && *scope.count < rows / 4 &&
                           rows * query.size_bytes() > kBytesWorthAnIndex;
  const auto layers = OG_TRY(search_layers<VectorIndex>(field, use_indexes));

  NearestRows nearest(field, query, scope);
  std::vector<PositionFilter> filters(table.segments().size());
  std::vector<Ordinal> candidates;
  if (scope.eligible) {
    candidates = OG_TRY(split_eligible(table, *scope.eligible, layers, filters));
  } else {
    OG_TRY(nearest.measure_row_groups(layers.unindexed_row_groups));
  }
  for (const auto& [layer, index] : layers.indexed) {
    if (!scope.eligible) filters[layer] = OG_TRY(live_positions(table, layer));
    if (scope.eligible && filters[layer].marked.empty()) continue;
    if (field.on_approximation) field.on_approximation();
    const std::vector<VectorIndex::Candidate> found = OG_TRY(
        index->search(query, *scope.count, filters[layer], field.ann_nprobes, field.interrupt));
    for (const VectorIndex::Candidate& candidate : found) {
      candidates.push_back(OG_TRY(table.segments()[layer].ordinal_at(candidate.position)));
    }
  }
  OG_TRY(nearest.measure_rows(candidates));
  return nearest.take();
}

}  // namespace

Result<std::vector<ScoredNode>> rank_nearest(const SearchField& field, std::span<const float> query,
                                             const RankScope& scope, bool exact) {
  return reopening_damaged_indexes<VectorIndex>(
      field, [&] { return rank_nearest_once(field, query, scope, exact); });
}

}  // namespace omnigraph
