#pragma once

#include <cstddef>

namespace omnigraph {

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr size_t kGiB = 1024 * kMiB;

// Input past one of these is refused with kResourceLimit.
inline constexpr size_t kMaxSourceBytes = 4 * kMiB;
inline constexpr size_t kMaxNesting = 128;
inline constexpr size_t kMaxLineBytes = 64 * kMiB;
inline constexpr size_t kMaxVectorDimensions = 65536;
inline constexpr size_t kMaxNameBytes = 255;

inline constexpr size_t kDefaultQueryMemoryBytes = 2 * kGiB;

}  // namespace omnigraph
