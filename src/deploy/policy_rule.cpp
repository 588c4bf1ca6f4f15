#include "deploy/policy_rule.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "base/strings.h"
#include "db/stored_queries.h"
#include "text/yaml_checks.h"

namespace omnigraph {
namespace {

constexpr std::string_view kBranchScope = "branch_scope";
constexpr std::string_view kTargetScope = "target_branch_scope";
constexpr std::array<std::string_view, 3> kBranchScopes = {"any", "protected", "unprotected"};

// How a rule's `types` and `hide` bear on an action.
enum class OnTypes : uint8_t {
  kNarrows,
  kNoBearing,  // so it may share a rule with an action that they narrow
  kRefused,    // it cannot be narrowed, and must not seem to be
};

struct ActionTraits {
  std::string_view name;
  std::string_view scope_key;  // of a rule, which narrows the action to some branches; may be empty
  OnTypes on_types = OnTypes::kRefused;
};

// In the order of Action.
constexpr auto kActions = std::to_array<ActionTraits>({
    {"read", kBranchScope, OnTypes::kNarrows},
    {"export", kBranchScope, OnTypes::kNarrows},
    {"change", kBranchScope, OnTypes::kNarrows},
    {"schema_apply", kTargetScope},
    {"branch_create", kTargetScope, OnTypes::kNoBearing},
    {"branch_delete", kTargetScope, OnTypes::kNoBearing},
    {"branch_merge", kTargetScope, OnTypes::kNarrows},
    {"admin"},
    {"invoke_query", "", OnTypes::kNoBearing},
    {"graph_list"},
    {"maintain", kBranchScope},
    {"reclaim"},
    {"commit_publish", kTargetScope, OnTypes::kNarrows},
    {"commit_drop", kTargetScope, OnTypes::kNoBearing},
    {"propose", kBranchScope, OnTypes::kNarrows},
    {"branch_claim", kTargetScope, OnTypes::kNoBearing},
    {"config_manage"},
});
static_assert(kActions.size() == static_cast<size_t>(Action::kConfigManage) + 1);

constexpr auto kActionNames = [] {
  std::array<std::string_view, kActions.size()> names;
  std::ranges::transform(kActions, names.begin(), &ActionTraits::name);
  return names;
}();

// Stored queries that are run by name alone stand in for `read` and `change`.
const ActionTraits& traits_of(Action action, bool names_queries) {
  return kActions[static_cast<size_t>(names_queries ? Action::kChange : action)];
}

bool covers(Action granted, Action wanted) {
  const bool is_upkeep = wanted == Action::kMaintain || wanted == Action::kReclaim;
  return granted == wanted || (granted == Action::kAdmin && is_upkeep);
}

Failure does_not_apply(std::string_view key, Action action) {
  return fail(Reason::kInvalidInput, "{} does not apply to the action '{}'", key,
              action_name(action));
}

// A key that is left without a value must not widen its rule.
Result<std::vector<std::string>> narrowing_list(const Json& allow, std::string_view key) {
  std::vector<std::string> words = OG_TRY(words_at(allow, key));
  if (!words.empty() || allow.find(key) == nullptr) return words;
  return fail(Reason::kInvalidInput, "{} is empty", in_quotes(key));
}

Status read_rule_actors(const Json& actors, PolicyRule& rule) {
  OG_TRY(located("actors", check_keys(actors, {"group", "issuer", "issuer_group"})));
  if (actors.find("issuer") != nullptr) rule.issuer = OG_TRY(word_at(actors, "issuer"));
  if (actors.find("issuer_group") != nullptr) {
    rule.issuer_group = OG_TRY(word_at(actors, "issuer_group"));
  }
  if (rule.issuer.empty() && rule.issuer_group.empty()) {
    rule.group = OG_TRY(word_at(actors, "group"));
  } else if (actors.find("group") != nullptr) {
    return fail(Reason::kInvalidInput, "actors: 'group' goes without 'issuer' and 'issuer_group'");
  }
  return {};
}

Status read_rule_actions(const Json& allow, PolicyRule& rule) {
  rule.queries = OG_TRY(narrowing_list(allow, "queries"));
  for (const std::string& name : OG_TRY(words_at(allow, "actions"))) {
    const Action action = rule.actions.emplace_back(OG_TRY(parse_action(name)));
    if (!rule.queries.empty() && action != Action::kInvokeQuery) {
      return does_not_apply("queries", action);
    }
  }
  return rule.actions.empty() ? fail(Reason::kInvalidInput, "it names no action") : Status();
}

Status read_rule_branches(const Json& allow, PolicyRule& rule) {
  const bool names_queries = !rule.queries.empty();
  for (const std::string_view key : {kBranchScope, kTargetScope}) {
    if (allow.find(key) == nullptr) continue;
    rule.scope =
        static_cast<PolicyRule::Scope>(OG_TRY(choose_word(plain(allow[key]), key, kBranchScopes)));
    for (const Action action : rule.actions) {
      if (traits_of(action, names_queries).scope_key != key) return does_not_apply(key, action);
    }
  }
  std::vector<std::string> patterns = OG_TRY(narrowing_list(allow, "branches"));
  if (names_queries && patterns.empty() && allow.find(kBranchScope) == nullptr) patterns = {"main"};
  for (const std::string& text : patterns) {
    rule.branches.push_back(OG_TRY(located("branches", BranchPattern::parse(text))));
  }
  for (const Action action : rule.actions) {
    if (!patterns.empty() && traits_of(action, names_queries).scope_key.empty()) {
      return does_not_apply("branches", action);
    }
  }
  return {};
}

Result<PropertyName> parse_hidden_name(const std::string& text, const Grant& grant) {
  const std::vector<std::string_view> parts = split(text, '.');
  if (parts.size() != 2 || parts[0].empty() || parts[1].empty()) {
    return fail(Reason::kInvalidInput, "expected Type.property, not {}", in_quotes(text));
  }
  if (grant.types && std::ranges::count(*grant.types, parts[0]) == 0) {
    return fail(Reason::kInvalidInput, "{} is not among the rule's types", in_quotes(parts[0]));
  }
  return PropertyName{std::string(parts[0]), std::string(parts[1])};
}

Status read_rule_grant(const Json& allow, PolicyRule& rule) {
  Grant& grant = rule.grant;
  if (allow.find("types") != nullptr) grant.types = OG_TRY(narrowing_list(allow, "types"));
  for (const std::string& text : OG_TRY(narrowing_list(allow, "hide"))) {
    grant.hidden.push_back(OG_TRY(located("hide", parse_hidden_name(text, grant))));
  }
  if (grant.is_everything()) return {};
  const std::string_view key = grant.types ? "types" : "hide";
  bool narrows_one = false;
  for (const Action action : rule.actions) {
    const OnTypes on_types = traits_of(action, !rule.queries.empty()).on_types;
    if (on_types == OnTypes::kRefused) return does_not_apply(key, action);
    narrows_one |= on_types == OnTypes::kNarrows;
  }
  if (!narrows_one) return does_not_apply(key, rule.actions.front());
  rule.visibility = Visibility::of_grants({grant});
  return {};
}

}  // namespace

std::span<const std::string_view> action_names() { return kActionNames; }

std::string_view action_name(Action action) { return kActionNames[static_cast<size_t>(action)]; }

Result<Action> parse_action(std::string_view name) {
  return static_cast<Action>(OG_TRY(choose_word(name, "action", kActionNames)));
}

bool is_server_action(Action action) {
  return action == Action::kGraphList || action == Action::kConfigManage;
}

bool needs_every_type(Action action) {
  return traits_of(action, false).on_types == OnTypes::kRefused;
}

std::string_view judged_branch(const Access& access) {
  const std::string_view key = traits_of(access.action, !access.query.empty()).scope_key;
  if (key.empty()) return {};
  return key == kBranchScope ? access.branch : access.target_branch;
}

Result<PolicyRule> PolicyRule::parse(const Json& rule) {
  OG_TRY(check_keys(rule, {"id", "allow"}));
  const Json& allow = rule["allow"];
  OG_TRY(located("allow", check_keys(allow, {"actors", "actions", kBranchScope, kTargetScope,
                                             "branches", "types", "hide", "queries"})));
  PolicyRule parsed;
  OG_TRY(read_rule_actors(allow["actors"], parsed));
  parsed.id = OG_TRY(word_at(rule, "id"));
  OG_TRY(read_rule_actions(allow, parsed));
  OG_TRY(read_rule_branches(allow, parsed));
  OG_TRY(read_rule_grant(allow, parsed));
  return parsed;
}

bool PolicyRule::matches_claims(const Actor& actor) const {
  return !actor.issuer.empty() && (issuer.empty() || issuer == actor.issuer) &&
         (issuer_group.empty() ||
          std::ranges::find(actor.groups, issuer_group) != actor.groups.end());
}

bool PolicyRule::allows(std::string_view actor, const Access& access, bool is_protected) const {
  const auto suffices = [&](Action granted) {
    return covers(granted, access.action) || (access.is_proposal && granted == Action::kPropose);
  };
  if (std::ranges::none_of(actions, suffices)) return false;
  if (access.query.empty() ? !queries.empty() : std::ranges::count(queries, access.query) == 0) {
    return false;
  }
  if (access.on_some_branch || (scope == Scope::kAny && branches.empty())) return true;
  if (access.on_named_branches) return !branches.empty();
  const std::string_view branch = judged_branch(access);
  if (branch.empty() || scope == (is_protected ? Scope::kUnprotected : Scope::kProtected)) {
    return false;
  }
  return branches.empty() || std::ranges::any_of(branches, [&](const BranchPattern& pattern) {
           return pattern.matches(branch, actor);
         });
}

Json PolicyRule::describe(std::string_view actor) const {
  Json shown = Json::object({{"id", id}});
  const auto add_list = [&](std::string_view key, const auto& items, const auto& text_of) {
    Json::Array texts;
    for (const auto& item : items) texts.emplace_back(text_of(item));
    if (!texts.empty()) shown.set(key, std::move(texts));
  };
  add_list("actions", actions, action_name);
  if (scope != Scope::kAny) shown.set("scope", kBranchScopes[static_cast<size_t>(scope)]);
  add_list("branches", branches, [&](const BranchPattern& each) { return each.text_for(actor); });
  if (grant.types) add_list("types", *grant.types, std::identity());
  add_list("hide", grant.hidden,
           [](const PropertyName& name) { return name.type + '.' + name.property; });
  add_list("queries", queries, std::identity());
  return shown;
}

std::vector<std::string> PolicyRule::warnings(const SchemaPtr& schema,
                                              const StoredQueries* stored) const {
  std::vector<std::string> found;
  for (const std::string& name : grant.types.value_or(std::vector<std::string>())) {
    if (schema->find_table(name) != nullptr) continue;
    found.push_back(fmt::format("main has no type {}", in_quotes(name)));
  }
  for (const auto& [type_name, property] : grant.hidden) {
    const EntityType* type = schema->find_table(type_name);
    const std::optional<size_t> place = type != nullptr ? type->index_of(property) : std::nullopt;
    if (place && std::ranges::count(type->key, type->properties[*place].column) == 0) continue;
    found.push_back(fmt::format(
        "{} {}, so the rule shows {}", in_quotes(fmt::format("{}.{}", type_name, property)),
        place ? "is part of each row's id" : "is not on main",
        type != nullptr || grant.types ? "no row of that type" : "nothing"));
  }
  for (const std::string& name : queries) {
    if (stored != nullptr && stored->entries().contains(name)) continue;
    found.push_back(fmt::format("there is no stored query {}", in_quotes(name)));
  }
  return found;
}

}  // namespace omnigraph
