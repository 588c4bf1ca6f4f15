#include "query/search/vector/code_set.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>

namespace omnigraph {
namespace {

// A row is wrongly ruled out only if its estimate is this many deviations off, and then only if it
// is about as far as the last result.
constexpr float kBoundDeviations = 2;

// The given bit of each of 64 elements.
uint64_t gather_bits(const int8_t* elements, int bit) {
  uint64_t gathered = 0;
  for (size_t at = 0; at < kCodeAlignment; at += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, elements + at, sizeof eight);
    gathered |= ((eight >> bit & 0x0101010101010101) * 0x0102040810204080 >> 56) << at;
  }
  return gathered;
}

// A damaged or overflowing estimate must not upset whatever sorts them.
float ordered(float distance) {
  return std::isnan(distance) ? std::numeric_limits<float>::infinity() : distance;
}

}  // namespace

// The estimate and its error are RaBitQ's (Gao and Long, 2024).
void CodeSet::derive_signs() {
  signs.resize(codes.size() / kCodeAlignment);
  for (size_t word = 0; word < signs.size(); ++word) {
    signs[word] = gather_bits(&codes[word * kCodeAlignment], 7);
  }
  sign_factors.resize(size());
  const auto dimensions = static_cast<float>(stride);
  for (size_t row = 0; row < size(); ++row) {
    int32_t sum = 0;
    for (const int8_t element : std::span(codes).subspan(row * stride, stride)) {
      sum += std::abs(element);
    }
    const float squared_norm = factors[row].squared_norm;
    const float scale =
        sum == 0 ? 0 : squared_norm / (factors[row].scale * static_cast<float>(sum));
    const float variance = (scale * scale * dimensions - squared_norm) / (dimensions - 1);
    sign_factors[row] = {squared_norm, scale, std::sqrt(std::max(0.0F, variance))};
  }
}

void DistanceEstimator::aim(std::span<const float> vector, const float* origin,
                            const CodeSet& set) {
  set_ = &set;
  code_.resize(set.stride);
  query_ = quantize(vector, origin, code_.data());
}

std::span<const float> DistanceEstimator::lower_bounds() {
  // The top three bits of each element, as the signs of 16, 32 and 64, which add up to about it.
  planes_.clear();
  for (size_t at = 0; at < code_.size(); at += kCodeAlignment) {
    planes_.insert(planes_.end(), {~gather_bits(&code_[at], 5), ~gather_bits(&code_[at], 6),
                                   gather_bits(&code_[at], 7)});
  }
  products_.resize(set_->size());
  bounds_.resize(set_->size());
  sign_dot_products(planes_, set_->signs, products_.data());

  const float squared_norm = query_.squared_norm;
  const float scale = 2 * 16 * query_.scale;
  const float spread = 2 * kBoundDeviations * std::sqrt(squared_norm);
  for (size_t row = 0; row < bounds_.size(); ++row) {
    const CodeSet::SignFactors member = set_->sign_factors[row];
    const float product = scale * member.scale * static_cast<float>(products_[row]);
    bounds_[row] = ordered(squared_norm + member.squared_norm - product - spread * member.error);
  }
  return bounds_;
}

std::span<const float> DistanceEstimator::distances(std::span<const uint32_t> rows) {
  for (const uint32_t row : rows) {
    for (size_t at = 0; at < std::min<size_t>(code_.size(), 512); at += 64) {
      __builtin_prefetch(&set_->codes[row * code_.size() + at]);
    }
  }
  products_.resize(rows.size());
  distances_.resize(rows.size());
  code_dot_products(code_, set_->codes.data(), rows, products_.data());
  for (size_t i = 0; i < rows.size(); ++i) {
    const Quantized member = set_->factors[rows[i]];
    distances_[i] = ordered(query_.squared_norm + member.squared_norm -
                            2 * query_.scale * member.scale * static_cast<float>(products_[i]));
  }
  return distances_;
}

// Rounding to a code errs by 0.29 of its scale in each element, so this is over five deviations.
float DistanceEstimator::error(uint32_t row) const {
  const Quantized member = set_->factors[row];
  return ordered(3 * (std::sqrt(query_.squared_norm) * member.scale +
                      std::sqrt(member.squared_norm) * query_.scale));
}

}  // namespace omnigraph
