// Text filters: search, match_text, fuzzy, match_terms and phrase.

#include <algorithm>
#include <optional>

#include "base/thread_pool.h"
#include "search/search.h"
#include "search/text/phrase_matcher.h"
#include "search/text/term_counter.h"
#include "search/text/text_layers.h"

namespace omnigraph {
namespace {

// Each is compared with every distinct term of the column.
constexpr size_t kMostFuzzyTerms = 256;

Result<std::vector<std::string>> filter_terms(const Property& property, const TextQuery& query) {
  std::vector<std::string> terms = query_terms(query.text, analyzer_of(property));
  if (query.max_edits > 0 && terms.size() > kMostFuzzyTerms) {
    return over_limit("terms in a fuzzy search", kMostFuzzyTerms, terms.size());
  }
  return terms;
}

// Tests texts one by one. For one thread; `terms` are the query's, and must outlive it.
class TextFilter {
 public:
  TextFilter(const Property& property, const TextQuery& query, std::span<const std::string> terms)
      : counter_(terms, analyzer_of(property), query.max_edits),
        needed_terms_(query.needs == TextQuery::Needs::kAllTerms ? terms.size() : 1),
        matches_nothing_(terms.empty()) {
    if (query.needs != TextQuery::Needs::kPhrase) return;
    matches_nothing_ = phrase_.emplace(query.text, analyzer_of(property)).has_no_words();
  }

  bool matches_nothing() const { return matches_nothing_; }
  bool passes(const Column& texts, size_t row) {
    if (matches_nothing_ || texts.is_null(row)) return false;
    if (phrase_) return phrase_->matches(texts.bytes[row]);
    return counter_.count(texts.bytes[row]).size() >= needed_terms_;
  }

 private:
  TermCounter counter_;
  std::optional<PhraseMatcher> phrase_;
  size_t needed_terms_;
  bool matches_nothing_;
};

Result<PositionSet> positions_holding(const Segment& segment, const TextIndex& index,
                                      std::span<const std::string> terms, const TextQuery& query,
                                      const Interrupt& interrupt) {
  const bool needs_all = query.needs != TextQuery::Needs::kAnyTerm;
  PositionSet found;
  for (size_t i = 0; i < terms.size(); ++i) {
    OG_TRY(interrupt.check());
    PositionSet before;
    if (needs_all) before.swap(found);
    const std::vector<TermPostings> near =
        OG_TRY(index.postings(OG_TRY(index.terms_near(terms[i], query.max_edits))));
    for (const TermPostings& postings : near) {
      for (const uint32_t position : postings.positions) mark_position(found, segment, position);
    }
    if (needs_all && found.empty()) break;
    for (size_t word = 0; word < before.size(); ++word) found[word] &= before[word];
  }
  return found;
}

// The live rows of indexed segments that hold the terms.
Result<std::vector<Ordinal>> rows_holding(const SearchField& field,
                                          const SearchLayers<TextIndex>& layers,
                                          std::span<const std::string> terms,
                                          const TextQuery& query) {
  std::vector<Ordinal> rows;
  for (const auto& [layer, index] : layers.indexed) {
    const Segment& segment = field.table.segments()[layer];
    const PositionFilter live = OG_TRY(live_positions(field.table, layer));
    const PositionSet found =
        OG_TRY(positions_holding(segment, *index, terms, query, field.interrupt));
    for (const uint32_t position : list_positions(found)) {
      if (live.passes(position)) rows.push_back(OG_TRY(segment.ordinal_at(position)));
    }
  }
  return rows;
}

// As scan_row_groups(), for these rows only.
Status scan_rows(const SearchField& field, std::span<const Ordinal> rows,
                 const RowGroupVisitor& visit) {
  const size_t groups = (rows.size() + kRowsPerGroup - 1) / kRowsPerGroup;
  auto& threads = field.snapshot.store().threads();
  return threads.parallel_for(groups, [&](size_t group, size_t worker) -> Status {
    OG_TRY(field.interrupt.check());
    const size_t first = group * kRowsPerGroup;
    const auto some = rows.subspan(first, std::min<size_t>(kRowsPerGroup, rows.size() - first));
    visit(worker, some, OG_TRY(field.table.gather(field.property.column, some)));
    return {};
  });
}

Result<std::vector<Ordinal>> find_text_once(const SearchField& field, const TextQuery& query) {
  const std::vector<std::string> terms = OG_TRY(filter_terms(field.property, query));
  std::vector<TextFilter> filters(worker_count(), TextFilter(field.property, query, terms));
  if (filters.front().matches_nothing()) return std::vector<Ordinal>();
  // No index knows of a phrase that has only stop words.
  const auto layers =
      OG_TRY(terms.empty() ? search_layers<TextIndex>(field, false) : text_layers(field));

  std::vector<std::vector<Ordinal>> passed(worker_count());
  const auto test = [&](size_t worker, std::span<const Ordinal> ordinals, const Column& texts) {
    for (size_t row = 0; row < ordinals.size(); ++row) {
      if (filters[worker].passes(texts, row)) passed[worker].push_back(ordinals[row]);
    }
  };
  OG_TRY(scan_row_groups(field, layers.unindexed_row_groups, test));
  std::vector<Ordinal> rows = OG_TRY(rows_holding(field, layers, terms, query));
  if (query.needs == TextQuery::Needs::kPhrase) {
    // An index does not say where in a text its terms are.
    OG_TRY(scan_rows(field, rows, test));
    rows.clear();
  }
  for (const std::vector<Ordinal>& some : passed) rows.insert(rows.end(), some.begin(), some.end());
  if (!std::ranges::is_sorted(rows)) std::ranges::sort(rows);
  return rows;
}

}  // namespace

Result<std::vector<uint8_t>> match_texts(const Property& property, const Column& texts,
                                         const TextQuery& query) {
  const std::vector<std::string> terms = OG_TRY(filter_terms(property, query));
  TextFilter filter(property, query, terms);
  std::vector<uint8_t> matches(texts.size());
  for (size_t row = 0; row < texts.size(); ++row) matches[row] = filter.passes(texts, row) ? 1 : 0;
  return matches;
}

Result<std::vector<Ordinal>> find_text(const SearchField& field, const TextQuery& query) {
  return reopening_damaged_indexes<TextIndex>(field, [&] { return find_text_once(field, query); });
}

}  // namespace omnigraph
