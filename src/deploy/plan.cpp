#include "deploy/plan.h"

#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "deploy/config_file.h"
#include "deploy/ledger.h"
#include "text/yaml_checks.h"
#include "value/calendar.h"

namespace omnigraph {
namespace {

// What it takes to give one graph its declared schema.
struct GraphStep {
  std::string id;
  SchemaPtr schema;
  std::shared_ptr<ObjectStore> store;
  std::shared_ptr<Graph> graph;            // null if it is yet to be created
  std::optional<MigrationPlan> migration;  // none if the graph needs none
  Status is_possible;
};

struct ClusterPlan {
  ClusterLedger ledger;
  ClusterDefinition desired;
  std::vector<GraphStep> steps;
  ClusterChanges changes;
};

Result<GraphStep> plan_graph_step(const Deployer& deployer, const ClusterLedger& ledger,
                                  const std::string& id, const SourceFile& schema,
                                  DataLoss data_loss) {
  GraphStep step{.id = id};
  step.schema = OG_TRY(parse_schema(schema.text, schema.name, *deployer.environment));
  step.store = OG_TRY(open_store(ledger.graph_uri(id), deployer.environment));
  auto graph = Graph::open(step.store, {.environment = deployer.environment});
  if (!graph && graph.error().reason() == Reason::kNotFound) return step;
  step.graph = OG_TRY(std::move(graph));

  const BranchStatePtr head = OG_TRY(step.graph->head("main"));
  const MigrationPlan plan = plan_migration(head->snapshot.schema(), *step.schema);
  if (plan.steps.empty()) return step;
  step.migration = plan;
  step.is_possible = plan.is_supported()
                         ? check_rows_allow(plan, head->snapshot)
                         : fail(Reason::kInvalidSchema, "the migration is not supported");
  if (step.is_possible && data_loss == DataLoss::kRefuse) {
    step.is_possible = check_nothing_is_discarded(plan, head->snapshot);
  }
  return step;
}

void note_graph_step(ClusterChanges& changes, const GraphStep& step) {
  using enum ResourceChange::Kind;
  if (!step.graph) {
    changes.resources["graph." + step.id] = {kCreate};
    changes.resources["schema." + step.id] = {kCreate};
  } else if (step.migration) {
    changes.resources["schema." + step.id] = {kUpdate, step.migration, step.is_possible};
  }
}

Result<ClusterPlan> make_cluster_plan(const Deployer& deployer, const std::string& directory,
                                      DataLoss data_loss) {
  using enum ResourceChange::Kind;
  constexpr std::string_view kGraphResource = "graph.";
  ClusterPlan plan;
  ClusterChanges& changes = plan.changes;
  plan.desired = OG_TRY(read_cluster_config(directory, *deployer.environment));
  plan.ledger = OG_TRY(ClusterLedger::open(directory, deployer.environment));
  changes.storage = plan.ledger.root();
  changes.revision = OG_TRY(plan.ledger.latest_number());
  // A damaged revision counts as empty, so that applying again repairs the cluster.
  Result<ClusterRevision> applied =
      changes.revision == 0 ? ClusterRevision() : plan.ledger.read(changes.revision);
  if (!applied && applied.error().reason() == Reason::kCorrupt) applied = ClusterRevision();

  const auto before = OG_TRY(OG_TRY(applied).definition.resources());
  const auto after = OG_TRY(plan.desired.resources());
  for (const auto& [resource, digest] : after) {
    const auto found = before.find(resource);
    if (found == before.end() || found->second != digest) {
      changes.resources[resource] = {found == before.end() ? kCreate : kUpdate};
    }
  }
  for (const auto& [resource, digest] : before) {
    if (after.contains(resource)) continue;
    changes.resources[resource] = {kDelete};
    if (!resource.starts_with(kGraphResource)) continue;
    changes.notices.push_back(
        fmt::format("a graph that is no longer declared is not served, but its data stays at {}",
                    plan.ledger.graph_uri(resource.substr(kGraphResource.size()))));
  }
  for (const auto& [id, graph] : plan.desired.graphs) {
    plan.steps.push_back(
        OG_TRY(located("graph " + in_quotes(id),
                       plan_graph_step(deployer, plan.ledger, id, graph.schema, data_loss))));
    note_graph_step(changes, plan.steps.back());
  }
  return plan;
}

Status take_graph_step(const Deployer& deployer, const GraphStep& step, DataLoss data_loss) {
  const WriteOptions options{.actor = deployer.actor, .message = "cluster apply"};
  if (!step.graph) {
    OG_TRY(Graph::create(step.store, step.schema, {.environment = deployer.environment}, options));
  } else if (step.migration) {
    OG_TRY(apply_schema(*step.graph, *step.schema, options, data_loss));
  }
  return {};
}

}  // namespace

Result<ClusterChanges> plan_cluster(const Deployer& deployer, const std::string& directory,
                                    DataLoss data_loss) {
  return OG_TRY(make_cluster_plan(deployer, directory, data_loss)).changes;
}

Result<ClusterChanges> apply_cluster(const Deployer& deployer, const std::string& directory,
                                     DataLoss data_loss) {
  ClusterPlan plan = OG_TRY(make_cluster_plan(deployer, directory, data_loss));
  for (const GraphStep& step : plan.steps) {
    OG_TRY(located("graph " + in_quotes(step.id), step.is_possible));
  }
  for (const GraphStep& step : plan.steps) {
    OG_TRY(located("graph " + in_quotes(step.id), take_graph_step(deployer, step, data_loss)));
  }
  if (!plan.changes.resources.empty()) {
    const auto now =
        std::chrono::floor<std::chrono::milliseconds>(deployer.environment->wall_time());
    OG_TRY(plan.ledger.publish(
        {++plan.changes.revision, deployer.actor, format_datetime(now.count()), plan.desired}));
  }
  return std::move(plan.changes);
}

}  // namespace omnigraph
