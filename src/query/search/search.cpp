#include "query/search/search.h"

namespace omnigraph {
namespace {

Failure search_unavailable(const Property& property) {
  return fail(Reason::kInvalidQuery, "cannot search '{}': this build does not run search calls",
              property.name);
}

}  // namespace

Result<std::vector<uint8_t>> match_texts(const Property& property, const Column&,
                                         const TextQuery&) {
  return search_unavailable(property);
}

Result<std::vector<Ordinal>> find_text(const SearchField& field, const TextQuery&) {
  return search_unavailable(field.property);
}

Result<std::vector<ScoredNode>> rank_bm25(const SearchField& field, std::string_view,
                                          const RankScope&) {
  return search_unavailable(field.property);
}

Result<std::vector<ScoredNode>> rank_nearest(const SearchField& field, std::span<const float>,
                                             const RankScope&, bool) {
  return search_unavailable(field.property);
}

}  // namespace omnigraph
