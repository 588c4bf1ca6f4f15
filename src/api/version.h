#pragma once

#include <cstdint>
#include <string_view>

namespace omnigraph {

// "1.0.0"
std::string_view release_version();

// Of the stored format: what results call `internal_schema_version`.
uint32_t stored_format_version();

}  // namespace omnigraph
