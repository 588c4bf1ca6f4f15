#include "base/ids.h"

namespace omnigraph {
namespace {

constexpr std::string_view kCrockfordDigits = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

}  // namespace

std::optional<Ulid> Ulid::parse(std::string_view text) {
  // 26 digits hold 130 bits, so the first may use only three of its five.
  if (text.size() != kTextSize || text.front() > '7') return std::nullopt;
  Ulid id;
  for (const char letter : text) {
    const size_t digit = kCrockfordDigits.find(letter);
    if (digit == std::string_view::npos) return std::nullopt;
    id = {(id.high << 5) | (id.low >> 59), (id.low << 5) | digit};
  }
  return id;
}

std::string Ulid::text() const {
  std::string out(kTextSize, '0');
  Ulid rest = *this;
  for (size_t at = kTextSize; at-- > 0;) {
    out[at] = kCrockfordDigits[rest.low & 31];
    rest = {rest.high >> 5, (rest.low >> 5) | (rest.high << 59)};
  }
  return out;
}

}  // namespace omnigraph
