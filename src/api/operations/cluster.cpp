#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "api/change_listing.h"
#include "api/describe.h"
#include "api/operations/all.h"
#include "base/strings.h"
#include "branch/graph.h"
#include "deploy/config_file.h"
#include "deploy/ledger.h"
#include "deploy/plan.h"
#include "deploy/policy.h"
#include "text/yaml_checks.h"

namespace omnigraph {
namespace {

Result<Json> cluster_resources_json(const ClusterDefinition& cluster) {
  Json::Array listed;
  Json::Object by_address;
  for (const auto& [address, digest] : OG_TRY(cluster.resources())) {
    listed.push_back(Json::object({{"address", address},
                                   {"kind", address.substr(0, address.find('.'))},
                                   {"digest", digest}}));
    by_address.emplace_back(address, digest);
  }
  return Json::object({{"ok", true},
                       {"name", cluster.name},
                       {"resources", std::move(listed)},
                       {"resource_digests", std::move(by_address)}});
}

// Scripts written for Omnigraph look here for a lock to remove. Nothing ever takes one.
Json state_observations_json(uint64_t revision) {
  return Json::object(
      {{"state_found", revision > 0}, {"state_revision", revision}, {"locked", false}});
}

// The directory of `config`, once its storage has proved to be the `target` that was named.
Result<std::string> config_for_target(const Request& request) {
  const std::string& config = request.text("config");
  if (!request.has("target")) return config;
  const auto spelling = [](const std::string& place) {
    std::error_code unknown;
    const std::filesystem::path path =
        place.contains("://")
            ? std::filesystem::path(place)
            : std::filesystem::weakly_canonical(std::filesystem::absolute(place, unknown), unknown);
    return path / "";
  };
  const std::string root = OG_TRY(cluster_root(config));
  if (spelling(root) == spelling(request.text("target"))) return config;
  return fail(Reason::kInvalidInput, "the cluster's storage is {}, not the target {}",
              in_quotes(root), in_quotes(request.text("target")));
}

Result<Json> validate_cluster(Context& context, const Request& request) {
  const ClusterDefinition cluster =
      OG_TRY(read_cluster_config(request.text("config"), *context.environment));
  Json warnings = Json::array();
  for (const auto& [id, definition] : cluster.policies) {
    const auto policy = OG_TRY(Policy::parse(definition.file.text, definition.file.name));
    for (const std::string& warning : policy->warnings()) {
      warnings.push(fmt::format("{}: {}", definition.file.name, warning));
    }
  }
  Json result = OG_TRY(cluster_resources_json(cluster));
  return result.set("warnings", std::move(warnings));
}

std::string describe_valid_cluster(const Json& result) {
  std::string lines = fmt::format("cluster config valid: {}\n",
                                  counted(items_of(result["resources"]).size(), "resource"));
  for (const Json& warning : items_of(result["warnings"])) {
    lines += fmt::format("warning: {}\n", plain(warning));
  }
  return lines;
}

Result<Json> show_cluster_status(Context& context, const Request& request) {
  const auto ledger = OG_TRY(ClusterLedger::open(request.text("config"), context.environment));
  const ClusterRevision revision = OG_TRY(ledger.latest());
  Json graphs = Json::array();
  for (const auto& [id, graph] : revision.definition.graphs) {
    graphs.push(Json::object({{"graph_id", id}, {"uri", ledger.graph_uri(id)}}));
  }
  Json result = OG_TRY(cluster_resources_json(revision.definition));
  result.set("storage", ledger.root()).set("state_revision", revision.number);
  result.set("applied_at", revision.number > 0 ? Json(revision.applied_at) : Json());
  result.set("state_observations", state_observations_json(revision.number));
  return result.set("actor_id", revision.actor).set("graphs", std::move(graphs));
}

Result<size_t> check_applied_queries(const Context& context, const std::string& uri,
                                     const GraphDefinition& graph) {
  const auto queries = OG_TRY(stored_queries_of(graph));
  const auto opened = OG_TRY(Database::open(uri, {.graph = {context.environment}}));
  OG_TRY(queries->check(OG_TRY(opened->graph().head("main"))->snapshot.shared_schema()));
  return queries->entries().size();
}

Result<Json> validate_applied_queries(Context& context, const Request& request) {
  const auto ledger = OG_TRY(ClusterLedger::open(request.text("cluster"), context.environment));
  const ClusterRevision revision = OG_TRY(ledger.applied());
  const std::string& only = request.text("graph");
  if (!only.empty() && !revision.definition.graphs.contains(only)) {
    return fail(Reason::kNotFound, "graph {} not found", in_quotes(only));
  }
  size_t count = 0;
  for (const auto& [id, graph] : revision.definition.graphs) {
    if (!only.empty() && id != only) continue;
    count += OG_TRY(located("graph " + in_quotes(id),
                            check_applied_queries(context, ledger.graph_uri(id), graph)));
  }
  return Json::object({{"ok", true}, {"queries_checked", count}});
}

std::string describe_cluster_status(const Json& result) {
  if (result["applied_at"].is_null()) return "nothing has been applied yet\n";
  std::string lines = fmt::format(
      "revision {}, applied {}{}{}\n", plain(result["state_revision"]), plain(result["applied_at"]),
      result["actor_id"].is_null() ? "" : " by ", plain(result["actor_id"]));
  for (const Json& each : items_of(result["resources"]))
    lines += "  " + plain(each["address"]) + '\n';
  return lines;
}

std::string describe_cluster_changes(const Json& result) {
  std::string lines;
  for (const Json& change : items_of(result["changes"])) {
    lines += fmt::format("{} {}\n", plain(change["operation"]), plain(change["resource"]));
    if (const Json* migration = change.find("migration")) {
      lines += describe_schema_steps((*migration)["steps"]);
    }
    if (const Json* reason = change.find("reason")) lines += "  blocked: " + plain(*reason) + '\n';
  }
  if (result["converged"] != Json(true)) {
    return lines + counted(items_of(result["changes"]).size(), "change") + " to apply\n";
  }
  return lines + fmt::format("{}converged at revision {}\n", lines.empty() ? "no changes; " : "",
                             plain(result["state_revision"]));
}

Field cluster_config_field(std::string_view help = "The directory that holds cluster.yaml.") {
  return {.name = "config", .help = help, .fallback = ".", .value_name = "DIR"};
}

std::vector<Field> cluster_change_fields() {
  return {
      cluster_config_field(),
      {.name = "target", .help = "Fail unless this is the cluster's storage.", .value_name = "URI"},
      {.name = "allow_data_loss",
       .type = FieldType::kBool,
       .help = "Needed to drop a type that has rows, or a property that has values."}};
}

template <auto change>
Result<ClusterChanges> run_cluster_change(const Context& context, const Request& request) {
  const std::string directory = OG_TRY(config_for_target(request));
  return change({context.environment, context.actor}, directory,
                request.flag("allow_data_loss") ? DataLoss::kAllow : DataLoss::kRefuse);
}

Json cluster_changes_json(const ClusterChanges& changes, bool converged) {
  constexpr std::array kOperations = {"create", "update", "delete"};
  Json listed = Json::array();
  for (const auto& [address, change] : changes.resources) {
    Json one = Json::object({{"resource", address},
                             {"operation", kOperations.at(std::to_underlying(change.kind))},
                             {"disposition", change.is_possible ? "applied" : "blocked"}});
    if (change.migration) {
      one.set("migration", Json::object({{"supported", change.migration->is_supported()},
                                         {"steps", steps_json(change.migration->steps)}}));
    }
    if (!change.is_possible) one.set("reason", change.is_possible.error().message());
    listed.push(std::move(one));
  }
  return Json::object({{"ok", true},
                       {"storage", changes.storage},
                       {"state_revision", changes.revision},
                       {"converged", converged},
                       {"changes", std::move(listed)},
                       {"notices", Json::Array(changes.notices.begin(), changes.notices.end())}});
}

Result<Json> apply_cluster_config(Context& context, const Request& request) {
  const ClusterChanges changes = OG_TRY(run_cluster_change<apply_cluster>(context, request));
  return cluster_changes_json(changes, true).set("state_written", !changes.resources.empty());
}

// A deployment that is gated on `ok` must stop here, and not at the apply.
Result<Json> show_cluster_plan(Context& context, const Request& request) {
  const ClusterChanges changes = OG_TRY(run_cluster_change<plan_cluster>(context, request));
  Json diagnostics = Json::array();
  for (const auto& [address, change] : changes.resources) {
    if (change.is_possible) continue;
    diagnostics.push(Json::object({{"severity", "error"},
                                   {"code", "change_blocked"},
                                   {"path", address},
                                   {"message", change.is_possible.error().message()}}));
  }
  Json plan = cluster_changes_json(changes, changes.resources.empty());
  plan.set("state_observations", state_observations_json(changes.revision));
  plan.set("ok", items_of(diagnostics).empty());
  return plan.set("diagnostics", std::move(diagnostics));
}

}  // namespace

void add_cluster_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "cluster_validate",
      .command = "cluster validate",
      .summary = "Check cluster.yaml and every schema, query and policy that it names",
      .example = "omnigraph cluster validate --config company-brain",
      .scope = Scope::kNone,
      .fields = {cluster_config_field()},
      .result = "{ok: boolean, name: string, resources: [object], resource_digests: object,"
                " warnings: [string]}",
      .run = validate_cluster,
      .describe = describe_valid_cluster,
      .listing = {.member = "resources", .described = true},
  });
  table.push_back({
      .name = "cluster_plan",
      .command = "cluster plan",
      .summary = "Show what applying cluster.yaml would change",
      .example = "omnigraph cluster plan --config company-brain",
      .scope = Scope::kNone,
      .fields =
          join_fields({cluster_change_fields(),
                       {{.name = "as",
                         .help = "The actor who would apply it. The plan is the same for all.",
                         .value_name = "ACTOR"}}}),
      .result = "{ok: boolean, storage: string, state_revision: integer, converged: boolean,"
                " changes: [object], notices: [string], diagnostics: [object],"
                " state_observations: object}",
      .run = show_cluster_plan,
      .describe = describe_cluster_changes,
      .listing = {"changes", {"operation", "resource", "disposition"}, true},
  });
  table.push_back({
      .name = "cluster_apply",
      .command = "cluster apply",
      .summary =
          "Create and migrate the graphs of cluster.yaml, and publish its queries and policies",
      .details = "Running servers take up the change by themselves. A graph that is no longer "
                 "declared stops being served, and keeps its data.",
      .example = "omnigraph cluster apply --config company-brain --as ada",
      .scope = Scope::kNone,
      .writes = true,
      .fields = cluster_change_fields(),
      .result = "{ok: boolean, storage: string, state_revision: integer, converged: boolean,"
                " changes: [object], notices: [string], state_written: boolean}",
      .run = apply_cluster_config,
      .describe = describe_cluster_changes,
      .listing = {"changes", {"operation", "resource", "disposition"}, true},
  });
  table.push_back({
      .name = "cluster_status",
      .command = "cluster status",
      // Omnigraph's scripts run these to fill in its ledger. Here a plan looks at the graphs
      // itself.
      .command_aliases = {"cluster import", "cluster refresh"},
      .summary = "Show the applied revision",
      .example = "omnigraph cluster status --config company-brain",
      .scope = Scope::kNone,
      .fields = {cluster_config_field(
          "The directory that holds cluster.yaml, or the storage URI.")},
      .result = "{ok: boolean, name: string, resources: [object], resource_digests: object,"
                " storage: string, state_revision: integer, applied_at: string?,"
                " state_observations: {state_found: boolean, state_revision: integer,"
                " locked: boolean}, actor_id: string?, graphs: [{graph_id: string, uri: string}]}",
      .run = show_cluster_status,
      .describe = describe_cluster_status,
      .listing = {.member = "resources", .described = true},
  });
  table.push_back({
      .name = "queries_validate",
      .command = "queries validate",
      .summary = "Check a cluster's stored queries against the schemas that its graphs have now",
      .example = "omnigraph queries validate --cluster company-brain",
      .scope = Scope::kNone,
      .fields = {{.name = "cluster",
                  .help = "The cluster's directory or storage URI.",
                  .fallback = ".",
                  .value_name = "DIR"},
                 {.name = "graph", .help = "Only this graph.", .value_name = "ID"}},
      .result = "{ok: boolean, queries_checked: integer}",
      .run = validate_applied_queries,
  });
}

}  // namespace omnigraph
