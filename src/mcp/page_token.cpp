#include "mcp/page_token.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <span>
#include <vector>

#include <fmt/ranges.h>

#include "base/strings.h"

// The place, the digest, and each pin after its letter: "0-100.8731…042.s01JF3Z…".
namespace omnigraph {
namespace {

// Its pins are repeated in the next page's notice.
constexpr size_t kLongestToken = 400;

struct PinLetter {
  char letter;
  std::string_view field;
};

constexpr PinLetter kPinLetters[] = {
    {'s', "snapshot"},        {'a', "start"},   {'l', "limit"}, {'t', "transaction_id"},
    {'k', "idempotency_key"}, {'d', "dry_run"}, {'n', "now_ms"}};

Json pin_value(std::string_view field, std::string_view text) {
  if (field == "dry_run") return true;
  const bool is_count = field == "limit" || field == "now_ms";
  return is_count ? Json(parse_integer<uint64_t>(text)) : Json(text);
}

}  // namespace

Result<PageToken> PageToken::parse(std::string_view text) {
  const Failure rejected =
      fail(Reason::kInvalidInput, "field 'page' takes the page.next of an earlier result");
  if (text.size() > kLongestToken) return rejected;
  const std::vector<std::string_view> parts = split(text, '.');
  const auto digest = parts.size() < 2 ? std::nullopt : parse_integer<uint64_t>(parts[1]);
  if (!digest) return rejected;
  PageToken token{.digest = *digest};
  for (const std::string_view step : split(parts[0], '-')) {
    const std::optional<size_t> index = parse_integer<size_t>(step);
    if (!index) return rejected;
    token.place.push_back(*index);
  }
  if (token.place.empty()) return rejected;
  for (const std::string_view pin : std::span(parts).subspan(2)) {
    if (pin.empty()) return rejected;
    const auto* known = std::ranges::find(kPinLetters, pin.front(), &PinLetter::letter);
    if (known == std::end(kPinLetters)) return rejected;
    token.pins.set(known->field, pin_value(known->field, pin.substr(1)));
  }
  return token;
}

std::string PageToken::text() const {
  std::string text = fmt::format("{}.{}", fmt::join(place, "-"), digest);
  for (const auto& [letter, field] : kPinLetters) {
    if (const Json* value = pins.find(field)) {
      text += fmt::format(".{}{}", letter, value->as_bool() ? "" : plain(*value));
    }
  }
  return text;
}

}  // namespace omnigraph
