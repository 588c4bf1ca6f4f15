#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "deploy/access.h"
#include "deploy/actor.h"
#include "deploy/branch_pattern.h"
#include "lang/schema/visibility.h"

namespace omnigraph {

class StoredQueries;

// As policies spell them, in the order of Action.
std::span<const std::string_view> action_names();
std::string_view action_name(Action action);
Result<Action> parse_action(std::string_view name);
bool is_server_action(Action action);
// Whether it is denied to an actor from whom something is hidden.
bool needs_every_type(Action action);
// The branch by which rules judge it; empty if there is none.
std::string_view judged_branch(const Access& access);

// One of a policy's `rules`.
struct PolicyRule {
  enum class Scope : uint8_t { kAny, kProtected, kUnprotected };

  // Anything unknown or without effect in it is kInvalidInput.
  static Result<PolicyRule> parse(const Json& rule);

  // For a rule that has no `group`.
  bool matches_claims(const Actor& actor) const;
  // For one of its actors. `is_protected` is of the judged branch.
  bool allows(std::string_view actor, const Access& access, bool is_protected) const;
  // As that actor is shown it.
  Json describe(std::string_view actor) const;
  // A sentence for each name in it that does not do what its author will have meant, on a graph
  // with this schema and these queries, which may be null.
  std::vector<std::string> warnings(const SchemaPtr& schema, const StoredQueries* stored) const;

  std::string id;
  // Either the first is set, or one or both of the others.
  std::string group;
  std::string issuer;
  std::string issuer_group;

  std::vector<Action> actions;
  Scope scope = Scope::kAny;
  std::vector<BranchPattern> branches;  // empty means all
  std::vector<std::string> queries;
  Grant grant;
  Visibility visibility;  // of that grant alone
};

}  // namespace omnigraph
