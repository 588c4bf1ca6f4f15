#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "query/search/vector/kernels.h"

namespace omnigraph {

// Vectors quantised to a byte per dimension, relative to one origin, which the caller keeps.
struct CodeSet {
  explicit CodeSet(size_t dimensions) : stride(code_size(dimensions)) {}

  size_t size() const { return factors.size(); }
  void add(std::span<const float> vector, const float* origin) {
    codes.resize(codes.size() + stride);
    factors.push_back(quantize(vector, origin, codes.data() + codes.size() - stride));
  }

  size_t stride;
  std::vector<Quantized> factors;
  std::vector<int8_t> codes;
};

// Estimates the squared distances from one vector to members of code sets. For one thread.
class DistanceEstimator {
 public:
  // Each result is valid until the next call.
  std::span<const float> to_rows(std::span<const float> vector, const float* origin,
                                 const CodeSet& set, std::span<const uint32_t> rows);
  std::span<const float> to_all(std::span<const float> vector, const float* origin,
                                const CodeSet& set);

 private:
  std::vector<int8_t> code_;
  std::vector<uint32_t> all_rows_;
  std::vector<int32_t> products_;
  std::vector<float> distances_;
};

}  // namespace omnigraph
