// BM25 ranking. Statistics count live rows only and scores are summed in one order, so they are the
// same whichever segments have an index.

#include <algorithm>
#include <cmath>

#include "base/thread_pool.h"
#include "search/best_scores.h"
#include "search/search.h"
#include "search/text/max_score.h"
#include "search/text/text_layers.h"

namespace omnigraph {
namespace {

struct TextStatistics {
  uint64_t texts = 0;
  uint64_t total_length = 0;
  std::vector<uint64_t> texts_with_term;
};

// What one worker has found by scanning.
struct ScannedTexts {
  struct Match {
    Ordinal node;
    uint32_t length;
    size_t first_count;
    size_t term_count;
  };
  TermCounter counter;
  uint64_t texts = 0;
  uint64_t total_length = 0;
  std::vector<Match> matches;
  std::vector<TermCount> counts;

  void add(std::span<const Ordinal> ordinals, const Column& cells) {
    for (size_t row = 0; row < ordinals.size(); ++row) {
      if (cells.is_null(row)) continue;
      const std::span<const TermCount> found = counter.count(cells.bytes[row]);
      ++texts;
      total_length += counter.length();
      if (found.empty()) continue;
      matches.push_back({ordinals[row], counter.length(), counts.size(), found.size()});
      counts.insert(counts.end(), found.begin(), found.end());
    }
  }

  void count_into(TextStatistics& statistics) const {
    statistics.texts += texts;
    statistics.total_length += total_length;
    for (const TermCount& count : counts) ++statistics.texts_with_term[count.term];
  }
};

struct IndexedTexts {
  size_t layer = 0;
  const TextIndex* index = nullptr;
  std::vector<TermPostings> postings;
  std::shared_ptr<const TextIndex::Lengths> lengths;
  PositionFilter live;

  void count_into(TextStatistics& statistics) const {
    const std::vector<uint32_t> dead = list_positions(live.marked);
    statistics.texts += index->text_count();
    statistics.total_length += index->total_length();
    for (const uint32_t position : dead) {
      if ((*lengths)[position] == 0) continue;
      --statistics.texts;
      statistics.total_length -= (*lengths)[position] - 1;
    }
    for (size_t term = 0; term < postings.size(); ++term) {
      const std::span<const uint32_t> positions = postings[term].positions;
      const auto is_dead = [&](uint32_t position) { return !live.passes(position); };
      const auto has_term = [&](uint32_t position) {
        return std::ranges::binary_search(positions, position);
      };
      statistics.texts_with_term[term] +=
          positions.size() - (dead.size() * 32 < positions.size()
                                  ? std::ranges::count_if(dead, has_term)
                                  : std::ranges::count_if(positions, is_dead));
    }
  }
};

class Bm25Scorer {
 public:
  explicit Bm25Scorer(const TextStatistics& statistics)
      : average_length_(static_cast<double>(statistics.total_length) /
                        static_cast<double>(statistics.texts)) {
    for (const uint64_t texts : statistics.texts_with_term) {
      const double others = static_cast<double>(statistics.texts - texts);
      factors_.push_back(2.2 * std::log(1 + (others + 0.5) / (static_cast<double>(texts) + 0.5)));
    }
  }

  float score(std::span<const TermCount> counts, uint32_t length) const {
    double sum = 0;
    for (const auto [term, count] : counts) {
      sum += factors_[term] * term_weight(count, length, average_length_);
    }
    return static_cast<float>(sum);
  }

  // An index's weights assume its own average length. A longer average raises a weight by at most
  // the ratio of the two; the rest of the margin covers rounding.
  std::vector<float> ceilings(const TextIndex& index) const {
    const double margin = std::max(1.0, average_length_ / index.average_length()) *
                          (1.0001 + 1e-6 * static_cast<double>(factors_.size()));
    std::vector<float> bounds;
    for (const double factor : factors_) bounds.push_back(static_cast<float>(factor * margin));
    return bounds;
  }

 private:
  double average_length_;
  std::vector<double> factors_;
};

Status rank_indexed_texts(const SearchField& field, const IndexedTexts& texts,
                          const PositionFilter& filter, const Bm25Scorer& scorer,
                          BestScores& best) {
  const Segment& segment = field.table.segments()[texts.layer];
  return visit_competitive_rows(
      texts.postings, scorer.ceilings(*texts.index), filter, best, field.interrupt,
      [&](uint32_t position, std::span<const TermCount> counts) -> Status {
        const float score = scorer.score(counts, (*texts.lengths)[position] - 1);
        if (score >= best.threshold()) best.add(OG_TRY(segment.ordinal_at(position)), score);
        return {};
      });
}

Result<std::vector<ScoredNode>> rank_bm25_once(const SearchField& field, std::string_view text,
                                               const RankScope& scope) {
  const Analyzer analyzer = analyzer_of(field.property);
  const std::vector<std::string> terms = query_terms(text, analyzer);
  if (terms.empty()) return std::vector<ScoredNode>();
  const auto layers = OG_TRY(text_layers(field));
  TextStatistics statistics{.texts_with_term = std::vector<uint64_t>(terms.size())};

  std::vector<ScannedTexts> scanned(worker_count(), {TermCounter(terms, analyzer, 0)});
  OG_TRY(scan_row_groups(field, layers.unindexed_row_groups,
                         [&](size_t worker, std::span<const Ordinal> ordinals,
                             const Column& cells) { scanned[worker].add(ordinals, cells); }));
  for (const ScannedTexts& texts : scanned) texts.count_into(statistics);

  std::vector<IndexedTexts> indexed;
  for (const auto& [layer, index] : layers.indexed) {
    IndexedTexts& texts = indexed.emplace_back(IndexedTexts{layer, index.get()});
    texts.postings = OG_TRY(index->postings(terms));
    texts.lengths = OG_TRY(index->lengths());
    texts.live = OG_TRY(live_positions(field.table, layer));
    texts.count_into(statistics);
  }
  if (statistics.total_length == 0) return std::vector<ScoredNode>();

  const Bm25Scorer scorer(statistics);
  BestScores best(scope.count);
  for (const ScannedTexts& texts : scanned) {
    for (const ScannedTexts::Match& match : texts.matches) {
      if (scope.eligible && !std::ranges::binary_search(*scope.eligible, match.node)) continue;
      const auto counts = std::span(texts.counts).subspan(match.first_count, match.term_count);
      best.add(match.node, scorer.score(counts, match.length));
    }
  }
  std::vector<PositionFilter> eligible;
  if (scope.eligible && !indexed.empty()) {
    eligible = OG_TRY(positions_of_rows(field.table, *scope.eligible));
  }
  for (const IndexedTexts& texts : indexed) {
    const PositionFilter& filter = scope.eligible ? eligible[texts.layer] : texts.live;
    OG_TRY(rank_indexed_texts(field, texts, filter, scorer, best));
  }
  return best.take();
}

}  // namespace

Result<std::vector<ScoredNode>> rank_bm25(const SearchField& field, std::string_view text,
                                          const RankScope& scope) {
  return reopening_damaged_indexes<TextIndex>(field,
                                              [&] { return rank_bm25_once(field, text, scope); });
}

}  // namespace omnigraph
