#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "query/search/vector/code_set.h"

namespace omnigraph {

// The centres of a vector index's lists.
class Centroids {
 public:
  // `elements` holds the centres one after another.
  Centroids(size_t dimensions, std::vector<float> elements);

  // Runs k-means on `sample`, which holds at least `count` vectors, in random order.
  static Result<Centroids> train(size_t dimensions, std::span<const float> sample, size_t count,
                                 const Interrupt& interrupt);

  size_t size() const { return codes_.size(); }
  std::span<const float> elements() const { return elements_; }
  const float* operator[](size_t index) const { return &elements_[index * dimensions_]; }

  // Estimates, valid until the estimator is used again.
  std::span<const float> distances(std::span<const float> vector,
                                   DistanceEstimator& estimator) const {
    return estimator.to_all(vector, mean_.data(), codes_);
  }
  uint32_t nearest(std::span<const float> vector, DistanceEstimator& estimator) const;

 private:
  size_t dimensions_;
  std::vector<float> elements_;
  std::vector<float> mean_;
  CodeSet codes_;
};

}  // namespace omnigraph
