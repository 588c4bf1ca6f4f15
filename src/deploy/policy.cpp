#include "deploy/policy.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/hash.h"
#include "base/strings.h"
#include "branch/graph.h"
#include "branch/write_rights.h"
#include "text/yaml.h"
#include "text/yaml_checks.h"

namespace omnigraph {
namespace {

// Tokens choose their groups, and so could bring about any combination of rules.
constexpr size_t kRememberedRuleSets = 1024;

Error why_denied(const Policy* policy, const Actor& actor, const Access& access) {
  const std::string_view action = action_name(access.action);
  if (policy == nullptr && access.action == Action::kGraphList) {
    return make_error(Reason::kForbidden,
                      "'graph_list' needs a policy for the server: --policy, or in cluster.yaml "
                      "one with applies_to: [cluster]");
  }
  if (policy == nullptr) {
    return make_error(Reason::kForbidden,
                      "with tokens and no policy the server allows only 'read', so '{}' is denied",
                      action);
  }
  if (policy == Policy::missing().get()) {
    return make_error(Reason::kForbidden,
                      "the graph has no policy, so '{}' is denied; name the graph in the "
                      "applies_to of a policy in cluster.yaml",
                      action);
  }
  return make_error(
      Reason::kForbidden, "policy denied action '{}'{}{}{} for {}actor {}", action,
      access.query.empty() ? "" : " of " + in_quotes(access.query),
      access.branch.empty() ? "" : " on branch " + in_quotes(access.branch),
      access.target_branch.empty() ? "" : " targeting branch " + in_quotes(access.target_branch),
      policy->knows(actor) ? "" : "unknown ", in_quotes(actor.name));
}

// The actor's `read` rules whose limits hold for another action too; empty if none do.
Policy::Rules limiting_reads(const Policy& policy, const Actor& actor, const Access& access) {
  const std::string_view branch = judged_branch(access);
  Policy::Rules rules =
      policy.allowing_rules(actor, {Action::kRead, branch, "", access.on_some_branch});
  if (!rules.empty() || (branch.empty() && !needs_every_type(access.action))) return rules;
  // A branch that the actor may not read started with main's rows.
  if (!branch.empty()) rules = policy.allowing_rules(actor, {Action::kRead, "main"});
  if (!rules.empty()) return rules;
  // The action reaches every branch, or one that may have been made from any other.
  rules = policy.allowing_rules(actor, {.action = Action::kRead, .on_some_branch = true});
  std::erase_if(rules, [](const PolicyRule* rule) { return rule->grant.is_everything(); });
  return rules;
}

// This is no error, since a branch's name may hold '*' and braces, and such policies are in use.
// Nor is it read as a pattern, which would widen the rules that have the scope `protected`.
std::optional<std::string> why_protects_too_little(std::string_view branch) {
  if (const Status valid = check_branch_name(branch); !valid) {
    return fmt::format("{}, so it protects nothing", valid.error().message());
  }
  if (!branch.contains('*') && !branch.contains("{actor}")) return std::nullopt;
  return fmt::format(
      "{} is no pattern here, so it protects only a branch of that very name; list each branch, or "
      "limit the rules with 'branches'",
      in_quotes(branch));
}

}  // namespace

Result<std::shared_ptr<const Policy>> Policy::parse(std::string_view text, std::string_view file) {
  auto policy = std::make_shared<Policy>();
  OG_TRY(located(file, policy->read(OG_TRY(parse_yaml(text, file)))));
  if (policy->narrows_) policy->narrowing_fingerprint_ = hash64(text);
  return policy;
}

const std::shared_ptr<const Policy>& Policy::missing() {
  static const std::shared_ptr<const Policy> policy = std::make_shared<Policy>();
  return policy;
}

Status Policy::read(const Json& document) {
  OG_TRY(check_keys(document, {"version", "kind", "groups", "protected_branches", "rules"}));
  OG_TRY(check_version(document));
  for (const auto& [group, members] : OG_TRY(entries_at(document, "groups"))) {
    const auto actors = OG_TRY(located("groups", words_at(document["groups"], group)));
    if (actors.empty()) return fail(Reason::kInvalidInput, "group {} is empty", in_quotes(group));
    for (const std::string& actor : actors) rules_by_member_.try_emplace(actor);
  }
  for (std::string& branch : OG_TRY(words_at(document, "protected_branches"))) {
    if (const auto why = why_protects_too_little(branch)) {
      warnings_.push_back("protected_branches: " + *why);
    }
    protected_branches_.insert(std::move(branch));
  }
  StringSet ids;
  for (const Json& rule : OG_TRY(items_at(document, "rules"))) {
    const std::string place = rule["id"].is_null() ? fmt::format("rule {}", rules_.size() + 1)
                                                   : "rule " + in_quotes(plain(rule["id"]));
    OG_TRY(located(place, add_rule(rule, document["groups"])));
    if (!ids.insert(rules_.back().id).second) {
      return fail(Reason::kInvalidInput, "{}: an earlier rule has this id", place);
    }
  }
  if (document["kind"].is_null()) return {};
  constexpr std::array<std::string_view, 2> kKinds = {"graph", "server"};
  const bool of_server = OG_TRY(choose_word(plain(document["kind"]), "kind", kKinds)) == 1;
  if (of_server ? !has_graph_rules_ : !has_server_rules_) return {};
  return fail(Reason::kInvalidInput,
              "graph_list and config_manage are the only actions of kind 'server'");
}

Status Policy::add_rule(const Json& text, const Json& groups) {
  PolicyRule rule = OG_TRY(PolicyRule::parse(text));
  if (rule.group.empty()) {
    rules_by_claims_.push_back(rules_.size());
  } else if (groups.find(rule.group) == nullptr) {
    return fail(Reason::kInvalidInput, "unknown group {}", in_quotes(rule.group));
  } else {
    for (const std::string& member : OG_TRY(words_at(groups, rule.group))) {
      std::vector<size_t>& own = rules_by_member_[member];
      if (own.empty() || own.back() != rules_.size()) own.push_back(rules_.size());
    }
  }
  for (const Action action : rule.actions) {
    (is_server_action(action) ? has_server_rules_ : has_graph_rules_) = true;
  }
  narrows_ = narrows_ || !rule.grant.is_everything() || !rule.queries.empty();
  rules_.push_back(std::move(rule));
  return {};
}

Policy::Rules Policy::rules_where(const Actor& actor, const auto& is_wanted) const {
  Rules rules;
  if (const auto found = rules_by_member_.find(actor.name); found != rules_by_member_.end()) {
    for (const size_t index : found->second) {
      if (is_wanted(rules_[index])) rules.push_back(&rules_[index]);
    }
  }
  const bool has_rules_by_name = !rules.empty();
  // A token may have hundreds of groups, so they are searched last.
  for (const size_t index : rules_by_claims_) {
    const PolicyRule& rule = rules_[index];
    if (is_wanted(rule) && rule.matches_claims(actor)) rules.push_back(&rule);
  }
  if (has_rules_by_name && rules.size() > 1) std::ranges::sort(rules);
  return rules;
}

Policy::Rules Policy::rules_of(const Actor& actor) const {
  return rules_where(actor, [](const PolicyRule&) { return true; });
}

Policy::Rules Policy::allowing_rules(const Actor& actor, const Access& access) const {
  const bool is_protected =
      !protected_branches_.empty() && protected_branches_.contains(judged_branch(access));
  return rules_where(
      actor, [&](const PolicyRule& rule) { return rule.allows(actor.name, access, is_protected); });
}

Visibility Policy::visibility_of(const Rules& rules) const {
  for (const PolicyRule* rule : rules) {
    if (rules.size() == 1 || rule->visibility.is_everything()) return rule->visibility;
  }
  const std::lock_guard lock(mutex_);
  if (const auto known = visibility_by_rules_.find(rules); known != visibility_by_rules_.end()) {
    return known->second;
  }
  if (visibility_by_rules_.size() >= kRememberedRuleSets) visibility_by_rules_.clear();
  std::vector<Grant> grants;
  for (const PolicyRule* rule : rules) grants.push_back(rule->grant);
  return visibility_by_rules_[rules] = Visibility::of_grants(std::move(grants));
}

bool Policy::knows(const Actor& actor) const {
  return rules_by_member_.contains(actor.name) || !rules_of(actor).empty();
}

Result<Visibility> authorize(const Policy* policy, const Actor& actor, const Access& access) {
  if (policy == nullptr && access.action == Action::kRead) return Visibility();
  const Policy::Rules rules =
      policy != nullptr ? policy->allowing_rules(actor, access) : Policy::Rules();
  if (rules.empty() && access.is_probe) return Failure(Error(Reason::kForbidden, {}));
  if (rules.empty()) return denial(why_denied(policy, actor, access), access);
  if (!policy->narrows() || is_server_action(access.action)) return Visibility();

  Visibility granted = policy->visibility_of(rules);
  if (access.action == Action::kRead || !access.query.empty()) return granted;
  const Policy::Rules reading = limiting_reads(*policy, actor, access);
  if (!reading.empty()) granted = granted.within(policy->visibility_of(reading));
  if (granted.is_everything() || !needs_every_type(access.action)) return granted;
  return denial(
      make_error(Reason::kForbidden,
                 "policy denied action '{}' for actor {}, whose right to read covers only "
                 "some types or properties",
                 action_name(access.action), in_quotes(actor.name)),
      access);
}

Failure denial(const Error& error, const Access& access) {
  Json asked = Json::object({{"action", action_name(access.action)}});
  if (!access.branch.empty()) asked.set("branch", access.branch);
  if (!access.target_branch.empty()) asked.set("target_branch", access.target_branch);
  if (!access.query.empty()) asked.set("query", access.query);
  return Failure(error.with(kDeniedDetail, std::move(asked)));
}

}  // namespace omnigraph
