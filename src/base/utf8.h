#pragma once

#include <cstddef>
#include <string_view>

namespace omnigraph {

// The bytes in the code point that `text` starts with, or 0 if it does not start with valid UTF-8.
size_t utf8_sequence_size(std::string_view text);

}  // namespace omnigraph
