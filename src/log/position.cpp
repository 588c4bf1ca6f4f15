#include "log/position.h"

#include <array>
#include <charconv>
#include <utility>

#include <fmt/compile.h>

#include "base/strings.h"

namespace omnigraph {
namespace {

std::optional<CommitPosition> checked_position(uint64_t branch, uint64_t slot, uint64_t index) {
  if (branch > std::to_underlying(kCatalogLog) || slot >= kSlotLimit || index > kWholeEntry) {
    return std::nullopt;
  }
  return CommitPosition{static_cast<BranchId>(branch), slot, static_cast<uint32_t>(index)};
}

}  // namespace

void CommitPosition::encode(ByteWriter& out) const {
  out.varint(std::to_underlying(branch));
  out.varint(slot);
  out.varint(index);
}

CommitPosition CommitPosition::decode(ByteReader& in) {
  const uint64_t branch = in.varint();
  const uint64_t slot = in.varint();
  const auto position = checked_position(branch, slot, in.varint());
  if (!position) in.fail();
  return position.value_or(CommitPosition{});
}

// From the top: 48 bits of milliseconds, 28 of branch, 38 of slot and 14 of index.
CommitPosition position_of(Ulid commit_id) {
  return {static_cast<BranchId>((commit_id.high & 0xffff) << 12 | commit_id.low >> 52),
          (commit_id.low >> 14) % kSlotLimit, static_cast<uint32_t>(commit_id.low & kWholeEntry)};
}

Ulid make_commit_id(CommitPosition position, Microseconds time) {
  const uint64_t branch = std::to_underlying(position.branch);
  const auto milliseconds = static_cast<uint64_t>(time.count() / 1000);
  return {milliseconds << 16 | branch >> 12, branch << 52 | position.slot << 14 | position.index};
}

std::optional<OperationId> OperationId::parse(std::string_view text) {
  const auto parts = split(text, '-');
  std::array<uint64_t, 4> numbers{};
  if (parts.size() != numbers.size()) return std::nullopt;
  for (size_t i = 0; i < numbers.size(); ++i) {
    std::from_chars(parts[i].data(), parts[i].data() + parts[i].size(), numbers[i], 16);
  }
  const auto position = checked_position(numbers[1], numbers[2], numbers[3]);
  if (!position || position->slot == 0) return std::nullopt;
  const OperationId id{*position, numbers[0]};
  if (id.text() != text) return std::nullopt;
  return id;
}

std::string OperationId::text() const {
  // The committer spells one for each write, and fmt is quicker into an array than into a string.
  std::array<char, 4 * sizeof("0123456789abcdef")> text{};
  char* end = fmt::format_to(text.data(), FMT_COMPILE("{:016x}-{:x}-{:x}-{:x}"), nonce,
                             std::to_underlying(position.branch), position.slot, position.index);
  return {text.data(), end};
}

}  // namespace omnigraph
