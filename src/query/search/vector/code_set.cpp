#include "query/search/vector/code_set.h"

#include <cmath>
#include <limits>

namespace omnigraph {

std::span<const float> DistanceEstimator::to_rows(std::span<const float> vector,
                                                  const float* origin, const CodeSet& set,
                                                  std::span<const uint32_t> rows) {
  code_.resize(set.stride);
  products_.resize(rows.size());
  distances_.resize(rows.size());
  const Quantized query = quantize(vector, origin, code_.data());
  code_dot_products(code_, set.codes.data(), rows, products_.data());
  for (size_t i = 0; i < rows.size(); ++i) {
    const Quantized member = set.factors[rows[i]];
    const float distance = query.squared_norm + member.squared_norm -
                           2 * query.scale * member.scale * static_cast<float>(products_[i]);
    // Huge elements overflow, and a NaN would upset whatever sorts these.
    distances_[i] = std::isnan(distance) ? std::numeric_limits<float>::infinity() : distance;
  }
  return distances_;
}

std::span<const float> DistanceEstimator::to_all(std::span<const float> vector, const float* origin,
                                                 const CodeSet& set) {
  while (all_rows_.size() < set.size()) all_rows_.push_back(all_rows_.size());
  return to_rows(vector, origin, set, std::span(all_rows_).first(set.size()));
}

}  // namespace omnigraph
