#include "query/search/vector/centroids.h"

#include <algorithm>

#include "base/parallel.h"

namespace omnigraph {
namespace {

constexpr int kTrainingRounds = 8;
constexpr size_t kVectorsPerTask = 512;

std::vector<float> cluster_means(size_t dimensions, std::span<const float> sample,
                                 std::span<const uint32_t> clusters, size_t count) {
  std::vector<float> sizes(count);
  for (const uint32_t cluster : clusters) ++sizes[cluster];
  std::vector<float> means(count * dimensions);
  for (size_t i = 0; i < clusters.size(); ++i) {
    // Dividing first keeps the sum of huge elements finite.
    const float share = 1 / sizes[clusters[i]];
    float* mean = &means[clusters[i] * dimensions];
    for (size_t at = 0; at < dimensions; ++at) mean[at] += sample[i * dimensions + at] * share;
  }
  // An empty cluster starts again at a member of the largest, which it then splits.
  for (size_t cluster = 0; cluster < count; ++cluster) {
    if (sizes[cluster] > 0) continue;
    const auto largest = std::ranges::max_element(sizes);
    size_t member = cluster * clusters.size() / count;
    for (size_t tried = 0; tried < clusters.size() && clusters[member] != largest - sizes.begin();
         ++tried) {
      member = (member + 1) % clusters.size();
    }
    std::ranges::copy(sample.subspan(member * dimensions, dimensions),
                      &means[cluster * dimensions]);
    *largest /= 2;
  }
  return means;
}

}  // namespace

Centroids::Centroids(size_t dimensions, std::vector<float> elements)
    : dimensions_(dimensions), elements_(std::move(elements)), codes_(dimensions) {
  const size_t count = elements_.size() / dimensions;
  mean_ = cluster_means(dimensions, elements_, std::vector<uint32_t>(count), 1);
  for (size_t i = 0; i < count; ++i) codes_.add({(*this)[i], dimensions}, mean_.data());
}

uint32_t Centroids::nearest(std::span<const float> vector, DistanceEstimator& estimator) const {
  const std::span<const float> all = distances(vector, estimator);
  return std::ranges::min_element(all) - all.begin();
}

Result<Centroids> Centroids::train(size_t dimensions, std::span<const float> sample, size_t count,
                                   const Interrupt& interrupt) {
  Centroids centroids(dimensions, {sample.begin(), sample.begin() + count * dimensions});
  std::vector<uint32_t> clusters(sample.size() / dimensions);
  std::vector<DistanceEstimator> estimators(worker_count());
  for (int round = 0; round < kTrainingRounds; ++round) {
    OG_TRY(parallel_for(clusters.size() / kVectorsPerTask + 1, [&](size_t task, size_t worker) {
      const size_t past = std::min(clusters.size(), (task + 1) * kVectorsPerTask);
      for (size_t i = task * kVectorsPerTask; i < past; ++i) {
        clusters[i] =
            centroids.nearest(sample.subspan(i * dimensions, dimensions), estimators[worker]);
      }
      return interrupt.check();
    }));
    centroids = Centroids(dimensions, cluster_means(dimensions, sample, clusters, count));
  }
  return centroids;
}

}  // namespace omnigraph
