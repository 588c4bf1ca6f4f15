#pragma once

#include <string>
#include <string_view>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "base/hash.h"

namespace omnigraph {

// Open-addressing tables. Inserting invalidates references to elements.
template <typename Key, typename Mapped>
using HashMap = boost::unordered_flat_map<Key, Mapped>;
template <typename Key>
using HashSet = boost::unordered_flat_set<Key>;

struct StringHash {
  using is_transparent = void;
  using is_avalanching = void;
  size_t operator()(std::string_view text) const { return hash64(text); }
};

// Keyed by owned strings, searched by string_view.
template <typename Mapped>
using StringMap = boost::unordered_flat_map<std::string, Mapped, StringHash, std::equal_to<>>;
using StringSet = boost::unordered_flat_set<std::string, StringHash, std::equal_to<>>;

}  // namespace omnigraph
