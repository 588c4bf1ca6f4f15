#include "query/search/vector/vector_index.h"

#include <algorithm>
#include <cstring>
#include <queue>

namespace omnigraph {
namespace {

// A search stops once it has read twice as many lists as it took to find its results, and this many
// more. That is few lists for clustered data, and nearly all for data with no structure.
constexpr size_t kSpareProbes = 4;
constexpr size_t kFirstRemoteLists = 16;

template <typename T>
void read_array(ByteReader& in, size_t count, std::vector<T>& items) {
  const std::string_view bytes = in.raw(count * sizeof(T));
  items.resize(bytes.size() / sizeof(T));
  if (!items.empty()) std::memcpy(items.data(), bytes.data(), bytes.size());
}

// The candidates so far. Estimates err a little, so more are kept than are asked for.
class CandidatePool {
 public:
  explicit CandidatePool(size_t count) : count_(count), capacity_(count + count / 2 + 8) {}

  bool has_enough() const { return best_.size() == count_; }

  // Whether it is among the best `count`.
  bool offer(VectorIndex::Candidate candidate) {
    if (pool_.size() == capacity_) {
      if (candidate.distance >= pool_.front().distance) return false;
      std::ranges::pop_heap(pool_);
      pool_.pop_back();
    }
    pool_.push_back(candidate);
    std::ranges::push_heap(pool_);
    if (has_enough() && candidate.distance >= best_.top()) return false;
    if (has_enough()) best_.pop();
    best_.push(candidate.distance);
    return true;
  }

  std::vector<VectorIndex::Candidate> take() { return std::move(pool_); }

 private:
  size_t count_;
  size_t capacity_;
  std::vector<VectorIndex::Candidate> pool_;
  std::priority_queue<float> best_;
};

// Lists by the distance of their centroids, sorted only as far as they are asked for.
class ListOrder {
 public:
  explicit ListOrder(std::span<const float> distances) {
    lists_.reserve(distances.size());
    for (uint32_t list = 0; list < distances.size(); ++list)
      lists_.emplace_back(distances[list], list);
  }

  size_t size() const { return lists_.size(); }
  uint32_t at(size_t rank) {
    while (rank >= sorted_) {
      const size_t past = std::min(size(), std::max(kFirstRemoteLists, 4 * sorted_));
      std::partial_sort(lists_.begin() + sorted_, lists_.begin() + past, lists_.end());
      sorted_ = past;
    }
    return lists_[rank].second;
  }

 private:
  std::vector<std::pair<float, uint32_t>> lists_;
  size_t sorted_ = 0;
};

}  // namespace

Result<std::shared_ptr<const VectorIndex>> VectorIndex::open(std::unique_ptr<IndexFile> file,
                                                             const Segment& segment,
                                                             const Property& property) {
  auto index = std::make_shared<VectorIndex>();
  index->row_count_ = segment.ref().row_count;
  index->dimensions_ = property.type.dimensions;
  if (ByteReader(file->summary()).varint() != index->dimensions_ || file->chunk_count() == 1) {
    return file->malformed();
  }
  index->file_ = std::move(file);
  return index;
}

IndexFile::Decoded VectorIndex::decode(size_t chunk, std::string_view payload) const {
  ByteReader in(payload);
  if (chunk == 0) {
    std::vector<float> elements;
    read_array(in, (file_->chunk_count() - 1) * dimensions_, elements);
    if (!in.ok()) return {};
    return {std::make_shared<Centroids>(dimensions_, std::move(elements)), payload.size() * 5 / 4};
  }
  auto list = std::make_shared<VectorList>(VectorList{{}, CodeSet(dimensions_)});
  const size_t rows = in.count();
  read_array(in, rows, list->positions);
  read_array(in, rows, list->codes.factors);
  read_array(in, rows * list->codes.stride, list->codes.codes);
  if (!in.ok() || std::ranges::any_of(list->positions, [&](auto at) { return at >= row_count_; })) {
    return {};
  }
  return {list, payload.size()};
}

Result<std::vector<VectorIndex::Candidate>> VectorIndex::search(std::span<const float> query,
                                                                size_t count,
                                                                const PositionFilter& filter,
                                                                std::optional<uint32_t> probes,
                                                                const Interrupt& interrupt) const {
  CandidatePool pool(count);
  if (file_->chunk_count() == 0) return pool.take();
  const IndexFile::Decoder decoder = [this](size_t chunk, std::string_view payload) {
    return decode(chunk, payload);
  };
  const auto centroids = OG_TRY(file_->read_one<Centroids>(0, decoder));
  DistanceEstimator estimator;
  ListOrder order(centroids->distances(query, estimator));

  std::vector<uint32_t> rows;
  size_t useful_lists = 0;
  for (size_t rank = 0, fetched = 0; rank < order.size(); ++rank) {
    if (pool.has_enough() && rank >= probes.value_or(2 * useful_lists + kSpareProbes)) break;
    if (rank == fetched) {
      OG_TRY(interrupt.check());
      std::vector<size_t> chunks;
      const size_t past =
          std::min(order.size(), rank + std::clamp<size_t>(rank, kFirstRemoteLists, 128));
      for (; fetched < past; ++fetched) {
        if (file_->is_remote()) chunks.push_back(1 + order.at(fetched));
      }
      OG_TRY(file_->read(chunks, decoder));
    }
    const auto list = OG_TRY(file_->read_one<VectorList>(1 + order.at(rank), decoder));
    rows.resize(list->positions.size());
    size_t passing = 0;
    for (uint32_t row = 0; row < list->positions.size(); ++row) {
      rows[passing] = row;
      passing += filter.passes(list->positions[row]) ? 1 : 0;
    }
    if (passing == 0) continue;
    const std::span<const float> distances = estimator.to_rows(
        query, (*centroids)[order.at(rank)], list->codes, std::span(rows).first(passing));
    for (size_t i = 0; i < passing; ++i) {
      if (pool.offer({distances[i], list->positions[rows[i]]})) useful_lists = rank + 1;
    }
  }
  return pool.take();
}

}  // namespace omnigraph
