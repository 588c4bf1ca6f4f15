#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace omnigraph {

// XXH3-64: the checksum of stored bytes and the hash of stored indexes.
uint64_t hash64(std::string_view bytes, uint64_t seed = 0);

using Sha256 = std::array<uint8_t, 32>;
Sha256 sha256(std::string_view bytes);

inline std::string_view bytes_of(const Sha256& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

}  // namespace omnigraph
