#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "query/search/vector/kernels.h"

namespace omnigraph {

// Rotated vectors quantised to a byte per dimension, relative to one origin, which the caller
// keeps.
struct CodeSet {
  // What a row's signs say of its dot product with a vector of length 1.
  struct SignFactors {
    float squared_norm = 0;
    float scale = 0;  // times the dot product with the signs, the estimate
    float error = 0;  // its standard deviation
  };

  explicit CodeSet(size_t dimensions) : stride(code_size(dimensions)) {}

  size_t size() const { return factors.size(); }
  void add(std::span<const float> vector, const float* origin) {
    codes.resize(codes.size() + stride);
    factors.push_back(quantize(vector, origin, codes.data() + codes.size() - stride));
  }
  // Needed before lower_bounds(), once all rows are there.
  void derive_signs();

  size_t stride;
  std::vector<Quantized> factors;
  std::vector<int8_t> codes;
  std::vector<uint64_t> signs;  // a bit for each element of the codes, set if it is negative
  std::vector<SignFactors> sign_factors;
};

// Estimates the squared distances from one vector to rows of a code set, in two steps: the signs,
// an eighth of the bytes, rule most rows out, and the codes rank the rest. For one thread.
class DistanceEstimator {
 public:
  // The set must outlive the calls below, each of whose results is valid until it is called again.
  void aim(std::span<const float> vector, const float* origin, const CodeSet& set);

  // For every row, a distance that its own is very unlikely to be under.
  std::span<const float> lower_bounds();
  std::span<const float> distances(std::span<const uint32_t> rows);
  // More than distances() is likely to be off for this row.
  float error(uint32_t row) const;

 private:
  const CodeSet* set_ = nullptr;
  Quantized query_;
  std::vector<int8_t> code_;
  std::vector<uint64_t> planes_;
  std::vector<int32_t> products_;
  std::vector<float> bounds_;
  std::vector<float> distances_;
};

}  // namespace omnigraph
