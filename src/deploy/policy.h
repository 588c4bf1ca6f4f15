#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/hash_map.h"
#include "deploy/policy_rule.h"

namespace omnigraph {

// Who may do what, on one graph or on a server as a whole. What no rule allows is denied. Safe to
// share between threads.
class Policy {
 public:
  using Rules = std::vector<const PolicyRule*>;

  // Omnigraph's YAML. Anything unknown in it is kInvalidInput, naming `file` and the place.
  static Result<std::shared_ptr<const Policy>> parse(std::string_view text, std::string_view file);

  // Stands in where a cluster's graph has no policy. It allows nothing, since tokens are not tied
  // to graphs: those of every other graph would reach this one.
  static const std::shared_ptr<const Policy>& missing();

  // Both in the file's order.
  Rules rules_of(const Actor& actor) const;
  Rules allowing_rules(const Actor& actor, const Access& access) const;
  // What these rules show together.
  Visibility visibility_of(const Rules& rules) const;

  bool knows(const Actor& actor) const;
  size_t actor_count() const { return rules_by_member_.size(); }
  std::span<const PolicyRule> rules() const { return rules_; }
  // What is valid but can hardly be meant, whatever the graph. Each names its place in the file.
  const std::vector<std::string>& warnings() const { return warnings_; }
  // Whether some rule has `types`, `hide` or `queries`.
  bool narrows() const { return narrows_; }
  // Of its text; the same for all policies that do not narrow.
  uint64_t narrowing_fingerprint() const { return narrowing_fingerprint_; }

  bool has_graph_rules() const { return has_graph_rules_; }
  bool has_server_rules() const { return has_server_rules_; }

 private:
  Status read(const Json& document);
  Status add_rule(const Json& text, const Json& groups);
  Rules rules_where(const Actor& actor, const auto& is_wanted) const;

  std::vector<PolicyRule> rules_;
  StringMap<std::vector<size_t>> rules_by_member_;
  std::vector<size_t> rules_by_claims_;
  StringSet protected_branches_;
  std::vector<std::string> warnings_;
  bool has_graph_rules_ = false;
  bool has_server_rules_ = false;
  bool narrows_ = false;
  uint64_t narrowing_fingerprint_ = 0;

  // A Visibility remembers the schemas that it has narrowed, so each is made once.
  mutable std::mutex mutex_;
  mutable std::map<Rules, Visibility> visibility_by_rules_;
};

// The types and properties to which the actor may do this, or else a denial. What its `read` rules
// hide on a branch is hidden from its other actions there too, except from the stored queries that
// a rule names. With no policy, an actor may only read.
Result<Visibility> authorize(const Policy* policy, const Actor& actor, const Access& access);

// The error with the detail kDeniedDetail, which says what was asked for.
Failure denial(const Error& error, const Access& access);

}  // namespace omnigraph
