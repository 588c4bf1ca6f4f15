#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/json.h"

// Cuts a JSON value of any shape into slices of bounded size, each of which has that shape.
namespace omnigraph {

// Where a slice starts: an index for each array or object on the way, and in a string a byte.
using JsonPlace = std::vector<size_t>;

struct JsonSlice {
  Json value;
  JsonPlace next;   // empty for the last slice
  Json::Array cut;  // the names and indexes that lead to the innermost value that is unfinished
  bool cut_is_json_text = false;  // that value could not keep its shape, and is given as its text
};

// The part of `value` from `start` on whose text takes at most `bytes`, which must be 24 KiB or
// more. An item that would fit in a slice of its own is not cut. Each part of an object repeats its
// short members, so that a part of a row still says which row it is. Any `start` is safe.
JsonSlice slice_json(const Json& value, std::span<const size_t> start, size_t bytes);

}  // namespace omnigraph
