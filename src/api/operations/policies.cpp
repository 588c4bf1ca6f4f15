#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "api/describe.h"
#include "api/operations/all.h"
#include "base/limits.h"
#include "base/strings.h"
#include "deploy/ledger.h"
#include "deploy/policy.h"
#include "text/text_input.h"
#include "text/yaml.h"
#include "text/yaml_checks.h"

namespace omnigraph {
namespace {

// The policies that a command is about: a file, as `--policy` of a server, or a cluster's.
class ChosenPolicies {
 public:
  static Result<ChosenPolicies> read(const Context& context, const Request& request) {
    ChosenPolicies chosen;
    if (request.has("policy")) {
      const std::string& file = request.text("policy");
      std::string text = OG_TRY(read_text_file(file, kMaxSourceBytes));
      OG_TRY(chosen.add({file, std::move(text)}));
      chosen.for_graph_ = chosen.for_server_ = chosen.all.front().second;
      return chosen;
    }
    if (!request.has("cluster")) return fail(Reason::kUsage, "give --policy FILE or --cluster DIR");
    const auto ledger = OG_TRY(ClusterLedger::open(request.text("cluster"), context.environment));
    OG_TRY(chosen.add_cluster(OG_TRY(ledger.applied()).definition, request.text("graph")));
    return chosen;
  }

  // Null if none applies.
  Result<std::shared_ptr<const Policy>> governing(Action action) const {
    return action == Action::kGraphList ? for_server_ : for_graph_;
  }

  std::vector<std::pair<std::string, std::shared_ptr<const Policy>>> all;

 private:
  Status add(const SourceFile& file) {
    all.emplace_back(file.name, OG_TRY(Policy::parse(file.text, file.name)));
    return {};
  }

  Status add_cluster(const ClusterDefinition& cluster, const std::string& graph) {
    if (!graph.empty() && !cluster.graphs.contains(graph)) {
      return fail(Reason::kNotFound, "graph {} not found", in_quotes(graph));
    }
    for_graph_ = Policy::missing();
    size_t graph_policies = 0;
    for (const auto& [name, policy] : cluster.policies) {
      const bool of_server = &policy == cluster.policy_for(kClusterScope);
      if (!of_server && !graph.empty() && &policy != cluster.policy_for(graph)) continue;
      OG_TRY(add(policy.file));
      (of_server ? for_server_ : for_graph_) = all.back().second;
      if (!of_server) ++graph_policies;
    }
    if (graph_policies > 1) for_graph_ = fail(Reason::kUsage, "choose the graph with --graph");
    return {};
  }

  Result<std::shared_ptr<const Policy>> for_graph_;
  Result<std::shared_ptr<const Policy>> for_server_;
};

Result<Actor> actor_in_question(const Json& question) {
  Actor actor;
  actor.name = OG_TRY(word_at(question, "actor"));
  actor.issuer = OG_TRY(optional_word_at(question, "issuer"));
  actor.groups = OG_TRY(words_at(question, "issuer_groups"));
  if (actor.groups.empty() || !actor.issuer.empty()) return actor;
  return fail(Reason::kInvalidInput, "'issuer_groups' needs 'issuer'");
}

// With no schema at hand, this goes by the names in the rules.
Status check_type_in_question(const Visibility& visibility, const Actor& actor,
                              const Access& access, std::string_view type,
                              std::string_view property) {
  if (type.empty() || visibility.grants(type, property)) return {};
  return fail(Reason::kForbidden, "policy denied action '{}' on {} for actor {}",
              action_name(access.action),
              in_quotes(fmt::format("{}{}{}", type, property.empty() ? "" : ".", property)),
              in_quotes(actor.name));
}

// The rights of which any one lets the actor run a stored query. A policy does not say whether that
// is a read, a mutation or a proposal, so the action invoke_query stands for any of them.
std::vector<Access> rights_to_run(const Policy* policy, const Actor& actor, Action action,
                                  std::string_view branch, std::string_view query) {
  std::vector<Access> rights = {{.action = Action::kInvokeQuery, .branch = branch, .query = query}};
  const Access by_name{.action = Action::kInvokeQuery, .on_some_branch = true, .query = query};
  if (!authorize(policy, actor, {Action::kInvokeQuery}) && !authorize(policy, actor, by_name)) {
    return rights;
  }
  const auto asks_for = [&](Action own) { return action == own || action == Action::kInvokeQuery; };
  if (asks_for(Action::kChange)) rights.push_back({Action::kChange, branch});
  if (asks_for(Action::kPropose)) {
    rights.push_back({.action = Action::kChange, .branch = branch, .is_proposal = true});
  }
  if (asks_for(Action::kRead)) rights.push_back({Action::kRead, branch});
  return rights;
}

// Empty if the actor may run every kind of stored query.
std::string_view kind_of_query_allowed(const std::vector<Action>& allowed) {
  const auto has = [&](Action action) { return std::ranges::count(allowed, action) > 0; };
  const bool reads = has(Action::kRead);
  if (has(Action::kInvokeQuery)) return "";
  if (has(Action::kChange)) return reads ? "" : ", if the query is a mutation";
  if (!has(Action::kPropose)) return ", if the query is a read";
  return reads ? ", if the query is a read or a proposal" : ", if the query is a proposal";
}

// `question` has the fields of `policy explain`.
Result<Json> decide_by_policy(const ChosenPolicies& policies, const Json& question) {
  const Actor actor = OG_TRY(actor_in_question(question));
  const Action action = OG_TRY(parse_action(OG_TRY(word_at(question, "action"))));
  const std::string query = OG_TRY(optional_word_at(question, "query"));
  const std::string type = OG_TRY(optional_word_at(question, "type"));
  const std::string property = OG_TRY(optional_word_at(question, "property"));
  std::string branch = OG_TRY(optional_word_at(question, "branch"));
  const std::string target = OG_TRY(optional_word_at(question, "target_branch"));
  const bool is_invocation = action == Action::kInvokeQuery;
  if (!query.empty() && !is_invocation && action != Action::kRead && action != Action::kChange &&
      action != Action::kPropose) {
    return fail(Reason::kInvalidInput,
                "'query' needs the action 'invoke_query', 'read', 'change' or 'propose'");
  }
  if (!property.empty() && type.empty()) {
    return fail(Reason::kInvalidInput, "'property' needs 'type'");
  }
  if (!query.empty() && branch.empty()) branch = "main";

  const std::shared_ptr<const Policy> policy = OG_TRY(policies.governing(action));
  const std::vector<Access> rights =
      query.empty() ? std::vector<Access>{Access{action, branch, target}}
                    : rights_to_run(policy.get(), actor, action, branch, query);
  std::vector<Action> allowed;
  std::string message;
  Json matched;
  Policy::Rules bearing;
  if (policy && !query.empty()) bearing = policy->allowing_rules(actor, {Action::kInvokeQuery});
  for (const Access& access : rights) {
    const Result<Visibility> visibility = authorize(policy.get(), actor, access);
    const Status verdict = visibility
                               ? check_type_in_question(*visibility, actor, access, type, property)
                               : Status(Failure(visibility.error()));
    if (verdict) {
      allowed.push_back(access.is_proposal ? Action::kPropose : access.action);
    } else {
      message = verdict.error().message();
    }
    if (!policy) continue;
    for (const PolicyRule* rule : policy->allowing_rules(actor, access)) {
      if (std::ranges::count(bearing, rule) == 0) bearing.push_back(rule);
      const bool grants_it = type.empty() || rule->visibility.grants(type, property);
      if (verdict && grants_it && matched.is_null()) matched = rule->id;
    }
  }
  if (!allowed.empty()) {
    message =
        fmt::format("policy allowed action '{}' for actor {}{}", action_name(action),
                    in_quotes(actor.name), is_invocation ? kind_of_query_allowed(allowed) : "");
  }
  Json rules = Json::array();
  for (const PolicyRule* rule : bearing) rules.push(rule->describe(actor.name));
  return Json::object({{"decision", allowed.empty() ? "deny" : "allow"},
                       {"matched_rule", std::move(matched)},
                       {"message", std::move(message)},
                       {"rules", std::move(rules)}});
}

Result<Json> validate_policies(Context& context, const Request& request) {
  const ChosenPolicies chosen = OG_TRY(ChosenPolicies::read(context, request));
  if (chosen.all.empty()) return fail(Reason::kNotFound, "no policy has been applied");
  Json policies = Json::array();
  for (const auto& [file, policy] : chosen.all) {
    const std::vector<std::string>& warnings = policy->warnings();
    policies.push(Json::object({{"file", file},
                                {"actors", policy->actor_count()},
                                {"rules", policy->rules().size()},
                                {"warnings", Json::Array(warnings.begin(), warnings.end())}}));
  }
  return Json::object({{"ok", true}, {"policies", std::move(policies)}});
}

std::string describe_valid_policies(const Json& result) {
  std::string lines;
  for (const Json& policy : items_of(result["policies"])) {
    lines += fmt::format("policy valid: {} [{}]\n", plain(policy["file"]),
                         counted(policy["actors"], "actor"));
    for (const Json& warning : items_of(policy["warnings"])) {
      lines += fmt::format("warning: {}: {}\n", plain(policy["file"]), plain(warning));
    }
  }
  return lines;
}

Result<Json> run_policy_case(const ChosenPolicies& policies, const Json& test) {
  constexpr std::array<std::string_view, 2> kDecisions = {"allow", "deny"};
  OG_TRY(check_keys(test, {"id", "actor", "issuer", "issuer_groups", "action", "branch",
                           "target_branch", "query", "type", "property", "expect"}));
  const std::string id = OG_TRY(word_at(test, "id"));
  OG_TRY(choose_word(plain(test["expect"]), "expectation", kDecisions));
  return OG_TRY(decide_by_policy(policies, test)).set("id", id).set("expect", test["expect"]);
}

Result<Json> run_policy_cases(const ChosenPolicies& policies, const Json& document) {
  OG_TRY(check_keys(document, {"version", "cases"}));
  OG_TRY(check_version(document));
  size_t count = 0;
  Json::Array failures;
  for (const Json& test : OG_TRY(items_at(document, "cases"))) {
    Json outcome =
        OG_TRY(located(fmt::format("case {}", ++count), run_policy_case(policies, test)));
    if (outcome["decision"] != outcome["expect"]) failures.push_back(std::move(outcome));
  }
  return Json::object({{"ok", failures.empty()}, {"cases", count}, {"failures", failures}});
}

Result<Json> test_policies(Context& context, const Request& request) {
  const ChosenPolicies policies = OG_TRY(ChosenPolicies::read(context, request));
  const std::string& file = request.text("tests_file");
  return located(file, run_policy_cases(policies, OG_TRY(parse_yaml(request.text("tests"), file))));
}

std::string describe_policy_tests(const Json& result) {
  std::string lines;
  for (const Json& failure : items_of(result["failures"])) {
    lines += fmt::format("{}: expected {} but got {}\n", plain(failure["id"]),
                         plain(failure["expect"]), plain(failure["decision"]));
  }
  if (!lines.empty()) return "policy tests failed:\n" + lines;
  return fmt::format("policy tests passed: {}\n", counted(result["cases"], "case"));
}

Result<Json> explain_policy(Context& context, const Request& request) {
  return decide_by_policy(OG_TRY(ChosenPolicies::read(context, request)), request.given());
}

std::vector<Field> policy_source_fields() {
  return {
      {.name = "policy",
       .help = "A policy file.",
       .excludes = {"cluster", "graph"},
       .value_name = "FILE"},
      {.name = "cluster", .help = "A cluster, for its applied policies.", .value_name = "DIR"},
      {.name = "graph", .help = "The cluster's graph, if there are several.", .value_name = "ID"}};
}

}  // namespace

void add_policy_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "policy_validate",
      .command = "policy validate",
      .summary = "Check a policy",
      .example = "omnigraph policy validate --policy tasks.policy.yaml",
      .scope = Scope::kNone,
      .fields = policy_source_fields(),
      .result = "{ok: boolean, policies: [{file: string, actors: integer, rules: integer,"
                " warnings: [string]}]}",
      .run = validate_policies,
      .describe = describe_valid_policies,
  });
  table.push_back({
      .name = "policy_test",
      .command = "policy test",
      .summary = "Compare a policy's decisions with those that a file expects",
      .details = "The file has 'version: 1' and 'cases', each with an id, an actor, an action, "
                 "'expect: allow' or 'expect: deny', and perhaps a branch, target_branch, query, "
                 "type, property, issuer and issuer_groups, as 'policy explain' has them.",
      .example = "omnigraph policy test --cluster company-brain --tests policy.tests.yaml",
      .scope = Scope::kNone,
      .fields = join_fields({policy_source_fields(),
                             {{.name = "tests",
                               .type = FieldType::kText,
                               .help = "The cases.",
                               .required = true,
                               .flag = kNoFlag,
                               .file_flag = "tests",
                               .path_field = "tests_file"}}}),
      .result = "{ok: boolean, cases: integer, failures: [object]}",
      .run = test_policies,
      .describe = describe_policy_tests,
      .exit_code = [](const Json& result) { return result["ok"] == Json(true) ? 0 : 1; },
  });
  table.push_back({
      .name = "policy_explain",
      .command = "policy explain",
      .summary = "Show whether an actor may do something, and by which rule",
      .example = "omnigraph policy explain --policy tasks.policy.yaml --actor ada --action change "
                 "--branch main",
      .scope = Scope::kNone,
      .fields = join_fields(
          {policy_source_fields(),
           {{.name = "actor", .help = "Who asks.", .required = true},
            {.name = "action",
             .help = "What for.",
             .required = true,
             .choices = {action_names().begin(), action_names().end()}},
            {.name = "branch", .help = "The branch that is read or changed."},
            {.name = "target_branch",
             .help = "The branch that is created, deleted, merged into or migrated."},
            {.name = "query",
             .help = "A stored query: a read, a mutation, a proposal or any, as the action says.",
             .value_name = "NAME"},
            {.name = "type", .help = "The type that is read or changed.", .value_name = "TYPE"},
            {.name = "property", .help = "And this property of it.", .value_name = "NAME"},
            {.name = "issuer", .help = "The issuer of the actor's token.", .value_name = "URL"},
            {.name = "issuer_groups",
             .type = FieldType::kStrings,
             .help = "A group in that token's claims.",
             .flag = "issuer-group",
             .value_name = "GROUP"}}}),
      .result =
          "{decision: 'allow'|'deny', matched_rule: string?, message: string, rules: [PolicyRule]}",
      .run = explain_policy,
  });
}

}  // namespace omnigraph
