#include "graph/blob/blob_value.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/text.h"

namespace omnigraph {
namespace {

// The first byte of a reference. Stored.
constexpr char kInlineBlobTag = 'b';
constexpr char kExternalBlobTag = 'u';

constexpr std::string_view kBase64Prefix = "base64:";

bool has_uri_scheme(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos || colon < 2) return false;
  return std::ranges::all_of(text.substr(0, colon), [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '+' || letter == '-' || letter == '.';
  });
}

}  // namespace

Result<Value> blob_from_text(SegmentStore& /*store*/, std::string_view text) {
  if (text.starts_with(kBase64Prefix)) {
    const std::optional<std::string> bytes = from_base64(text.substr(kBase64Prefix.size()));
    if (!bytes) return fail(Reason::kInvalidInput, "invalid base64 in a Blob");
    return Value(kInlineBlobTag + *bytes);
  }
  if (!has_uri_scheme(text)) {
    return fail(Reason::kInvalidInput, "a Blob is \"base64:…\" or a URI, not {}", in_quotes(text));
  }
  return Value(kExternalBlobTag + std::string(text));
}

Result<std::string> blob_to_text(SegmentStore& /*store*/, std::string_view reference) {
  if (reference.starts_with(kInlineBlobTag)) {
    return std::string(kBase64Prefix) + to_base64(reference.substr(1));
  }
  if (reference.starts_with(kExternalBlobTag)) return std::string(reference.substr(1));
  return fail(Reason::kCorrupt, "a Blob reference has an unknown tag");
}

}  // namespace omnigraph
