#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/ids.h"

namespace omnigraph {

enum class ProposalKind : uint8_t {
  kUnpublished,  // may be published on its target
  kUnattached,   // never is, but may be built on
};

// A proposal is the only commit of a hidden branch, whose name says all else about it. See
// docs/formats/catalog.md.
struct ProposalName {
  // Of an unattached commit that is built on another.
  struct Chain {
    Ulid root;   // the first unattached commit
    Ulid start;  // the head of the target that the root follows
  };

  ProposalKind kind = ProposalKind::kUnpublished;
  std::string target;
  BranchId target_id{};
  bool is_keyed = false;  // `nonce` comes from an idempotency key, so that a retry finds the branch
  Ulid nonce;
  std::optional<Chain> chain;

  std::string text() const;
  // None for the name of any other branch.
  static std::optional<ProposalName> parse(std::string_view text);
};

// No name that a user gives to a branch can hold a '~'.
inline bool is_hidden_name(std::string_view name) { return name.starts_with('~'); }

// The name by which users know a branch: for a hidden one, its target's.
inline std::string_view public_name(std::string_view name) {
  return is_hidden_name(name) ? name.substr(name.rfind('~') + 1) : name;
}

}  // namespace omnigraph
