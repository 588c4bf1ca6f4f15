#include "search/vector/rotation.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "search/vector/kernels.h"

namespace omnigraph {
namespace {

// Keeps every sum of squares finite.
constexpr float kLargestElement = 1e15F;

// SplitMix64, as docs/formats/search-index.md has it.
uint64_t sign_pattern(uint64_t number) {
  uint64_t bits = (number + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// Flips the signs that `flips` marks, then applies the Hadamard transform. All six of its stages
// have one shape, which lets them be vectorised.
void mix_part(float* part, uint64_t flips) {
  constexpr size_t kHalf = kCodeAlignment / 2;
  float from[kCodeAlignment];
  float to[kCodeAlignment];
  for (size_t i = 0; i < kCodeAlignment; ++i) {
    const auto flip = static_cast<uint32_t>(flips >> i) << 31;
    from[i] = std::bit_cast<float>(std::bit_cast<uint32_t>(part[i]) ^ flip);
  }
  const auto stage = [](const float* in, float* out) {
    for (size_t i = 0; i < kHalf; ++i) {
      out[i] = in[2 * i] + in[2 * i + 1];
      out[kHalf + i] = in[2 * i] - in[2 * i + 1];
    }
  };
  for (int pair = 0; pair < 3; ++pair) {
    stage(from, to);
    stage(to, from);
  }
  for (size_t i = 0; i < kCodeAlignment; ++i) part[i] = from[i] / 8;
}

}  // namespace

Rotation::Rotation(size_t dimensions)
    : dimensions_(dimensions), first_(code_size(dimensions)), second_(first_.size()) {}

std::span<const float> Rotation::of(const void* vector) {
  std::memcpy(first_.data(), vector, dimensions_ * sizeof(float));
  std::ranges::fill(std::span(first_).subspan(dimensions_), 0.0F);
  for (float& element : first_) element = std::clamp(element, -kLargestElement, kLargestElement);

  const size_t parts = first_.size() / kCodeAlignment;
  for (size_t part = 0; part < parts; ++part) {
    float* elements = &first_[part * kCodeAlignment];
    mix_part(elements, sign_pattern(part));
    for (size_t i = 0; i < kCodeAlignment; ++i) second_[i * parts + part] = elements[i];
  }
  for (size_t part = 0; part < parts; ++part) {
    mix_part(&second_[part * kCodeAlignment], sign_pattern(parts + part));
  }
  return second_;
}

}  // namespace omnigraph
