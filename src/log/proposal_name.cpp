#include "log/proposal_name.h"

#include <utility>
#include <vector>

#include <fmt/core.h>

#include "base/strings.h"

namespace omnigraph {

std::string ProposalName::text() const {
  return fmt::format("~{}-{}-{}-{}{}~{}", kind == ProposalKind::kUnpublished ? 'p' : 'u',
                     std::to_underlying(target_id), is_keyed ? 'k' : 'r', nonce.text(),
                     chain ? fmt::format("-{}-{}", chain->root.text(), chain->start.text()) : "",
                     target);
}

std::optional<ProposalName> ProposalName::parse(std::string_view text) {
  if (!is_hidden_name(text)) return std::nullopt;
  const std::vector<std::string_view> parts = split(text.substr(1, text.find('~', 1) - 1), '-');
  if (parts.size() != 4 && parts.size() != 6) return std::nullopt;
  const auto id = [&](size_t place) { return Ulid::parse(parts[place]).value_or(Ulid{}); };
  ProposalName name{
      .kind = parts[0] == "p" ? ProposalKind::kUnpublished : ProposalKind::kUnattached,
      .target = std::string(public_name(text)),
      .target_id = BranchId{parse_integer<uint32_t>(parts[1]).value_or(0)},
      .is_keyed = parts[2] == "k",
      .nonce = id(3)};
  if (parts.size() == 6) name.chain = Chain{id(4), id(5)};
  // This finds every part that was malformed.
  if (name.text() != text) return std::nullopt;
  return name;
}

}  // namespace omnigraph
