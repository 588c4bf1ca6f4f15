#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Entity tags and ranges, as RFC 9110 has them.
namespace omnigraph {

enum class TagComparison : uint8_t { kStrong, kWeak };

// Whether the value of If-Match or If-None-Match is "*" or lists `etag`, which is strong.
bool lists_entity_tag(std::string_view header, std::string_view etag, TagComparison comparison);

// Half-open, and not yet cut to the content.
struct WantedRange {
  uint64_t start = 0;
  uint64_t end = 0;
};
// None for a header that is to be ignored: malformed, in another unit, or with several ranges.
std::optional<WantedRange> parse_range_header(std::string_view header, uint64_t content_size);

}  // namespace omnigraph
