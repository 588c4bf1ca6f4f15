#include <algorithm>
#include <string>
#include <utility>

#include "admin/optimize.h"
#include "api/commit_json.h"
#include "api/http_binding.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/version.h"
#include "branch/graph.h"
#include "lang/migration/migration.h"
#include "lang/schema/schema.h"

namespace omnigraph {
namespace {

Result<Json> initialize_graph(Context& context, const Request& request) {
  const SchemaPtr schema = OG_TRY(parse_schema(request.text("schema_source"),
                                               request.text("schema_file"), *context.environment));
  const WriteOptions first{.actor = context.actor, .message = request.optional_text("message")};
  context.database =
      OG_TRY(Database::create(context.location, schema, {.graph = {context.environment}}, first));
  const BranchStatePtr state = OG_TRY(context.graph().known_head("main"));
  return Json::object({{"uri", context.location}, {"commit", commit_json(state->commit)}});
}

std::vector<const Table*> tables_by_key(const Snapshot& snapshot, const Schema& schema) {
  std::vector<const Table*> tables;
  for (const EntityTypePtr& type : schema.types) tables.push_back(&snapshot.table(type->id));
  std::ranges::sort(tables, {}, [](const Table* table) { return table->type().table_key(); });
  return tables;
}

// `tables` is the spelling of Omnigraph 0.8, and `datasets` that of 0.10.
Result<Json> show_snapshot(Context& context, const Request& request) {
  const auto [state, visible] = OG_TRY(read_visible_state(context, request));
  const SchemaPtr schema = visible.narrow(state->snapshot.shared_schema());
  Json tables = Json::array();
  Json datasets = Json::array();
  for (const Table* table : tables_by_key(state->snapshot, *schema)) {
    const EntityType& type = table->type();
    const std::string path = (type.is_edge() ? "edges/" : "nodes/") + type.name;
    tables.push(Json::object({{"table_key", type.table_key()},
                              {"table_version", table->version()},
                              {"row_count", table->row_count()},
                              {"table_path", path}}));
    datasets.push(Json::object({{"entity_kind", type.is_edge() ? "edge" : "node"},
                                {"type_name", type.name},
                                {"published_dataset_version", table->version()},
                                {"entity_count", table->row_count()},
                                {"dataset_path", path}}));
  }
  return Json::object({{"graph_commit_id", state->commit.id.text()},
                       {"branch", state->branch},
                       {"graph_branch", state->branch},
                       {"manifest_version", state->commit.version},
                       {"graph_manifest_version", state->commit.version},
                       {"internal_schema_version", stored_format_version()},
                       {"tables", std::move(tables)},
                       {"datasets", std::move(datasets)}});
}

std::string describe_snapshot(const Json& result) {
  return fmt::format("branch: {}\ngraph_commit_id: {}\nmanifest_version: {}\n",
                     plain(result["graph_branch"]), plain(result["graph_commit_id"]),
                     plain(result["graph_manifest_version"]));
}

Json outline_of_type(const Schema& schema, const EntityType& type) {
  Json properties = Json::array();
  for (const Property& property : type.properties) {
    properties.push(Json::object({{"name", property.name},
                                  {"type", property.type.text()},
                                  {"key", std::ranges::count(type.key, property.column) > 0}}));
  }
  Json outline = Json::object({{"kind", type.is_edge() ? "edge" : "node"}, {"name", type.name}});
  if (type.is_edge()) {
    outline.set("from", schema.find(type.source)->name).set("to", schema.find(type.target)->name);
  }
  return outline.set("properties", std::move(properties));
}

Result<Json> show_schema_source(Context& context, const Request& request) {
  const auto [state, visible] = OG_TRY(read_visible_state(context, request));
  const SchemaPtr schema = visible.narrow(state->snapshot.shared_schema());
  const bool is_whole = schema == state->snapshot.shared_schema();
  Json result =
      Json::object({{"schema_source", is_whole ? schema->source : print_schema(*schema)}});
  if (!request.flag("types")) return result;
  Json types = Json::array();
  for (const EntityTypePtr& type : schema->types) types.push(outline_of_type(*schema, *type));
  return result.set("types", std::move(types));
}

std::string describe_schema_source(const Json& result) {
  const std::string source = plain(result["schema_source"]);
  return source.ends_with('\n') ? source : source + '\n';
}

Result<std::vector<std::string>> branches_to_optimize(const Context& context,
                                                      const Request& request) {
  const std::string reported = request.optional_text("branch").value_or("main");
  OG_TRY(context.allow({Action::kMaintain, reported}));
  if (request.has("branch")) return std::vector{reported};
  std::vector<BranchInfo> branches = OG_TRY(context.graph().branches());
  std::vector<std::string> names;
  for (BranchInfo& branch : branches) {
    if (context.allow({Action::kMaintain, branch.name})) names.push_back(std::move(branch.name));
  }
  return names;
}

Result<Json> optimize_branches(Context& context, const Request& request) {
  const std::vector<std::string> names = OG_TRY(branches_to_optimize(context, request));
  Json done = Json::array();
  for (std::string& name : OG_TRY(optimize_all(context.graph(), names, context.interrupt))) {
    done.push(std::move(name));
  }

  const BranchStatePtr state =
      OG_TRY(context.graph().known_head(request.optional_text("branch").value_or("main")));
  Json tables = Json::array();
  for (const Table* table : tables_by_key(state->snapshot, state->snapshot.schema())) {
    tables.push(Json::object({{"table_key", table->type().table_key()},
                              {"type_key", table->type().table_key()},
                              {"row_count", table->row_count()},
                              {"skipped", nullptr},
                              {"pending_indexes", Json::array()}}));
  }
  return Json::object(
      {{"uri", context.location}, {"branches", done}, {"tables", tables}, {"datasets", tables}});
}

std::string describe_optimized(const Json& result) {
  std::string lines;
  for (const Json& name : items_of(result["branches"])) {
    lines += fmt::format("optimized branch {}\n", plain(name));
  }
  return lines;
}

Result<Json> show_version(Context&, const Request&) {
  // Scripts written for Omnigraph choose their flags by this: 2 is the --target of its release
  // 0.14.
  constexpr int kTargetProtocol = 2;
  return Json::object({{"version", release_version()},
                       {"internal_schema_version", stored_format_version()},
                       {"http_contract", kHttpApiVersions.back()},
                       {"protocols", Json::object({{"target", kTargetProtocol}})}});
}

}  // namespace

void add_graph_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "init",
      .command = "init",
      .summary = "Create a graph from a schema",
      .details = "Makes the first commit. Refuses a place that already holds anything.",
      .example = "omnigraph init --schema schema.pg tasks.omni\n"
                 "omnigraph init --schema schema.pg s3://bucket/tasks.omni",
      .scope = Scope::kLocation,
      .writes = true,
      .fields = {{.name = "schema_source",
                  .type = FieldType::kText,
                  .help = "The schema.",
                  .required = true,
                  .flag = kNoFlag,
                  .file_flag = "schema",
                  .path_field = "schema_file"},
                 {.name = "message",
                  .type = FieldType::kText,
                  .help = "A message to keep with the first commit.",
                  .letter = 'm'},
                 {.name = "force",
                  .type = FieldType::kBool,
                  .help = "Accepted for Omnigraph's scripts. Nothing is ever overwritten."}},
      .result = "{uri: string, commit: Commit}",
      .run = initialize_graph,
      .describe =
          [](const Json& result) { return fmt::format("initialized {}\n", plain(result["uri"])); },
  });
  table.push_back({
      .name = "snapshot",
      .command = "snapshot",
      .summary = "Show a branch's commit, and each table's version and size",
      .example = "omnigraph snapshot --branch main tasks.omni",
      .tool = true,
      .filters = true,
      .fields = state_fields(),
      .routes = {{"GET", "/snapshot", "getSnapshot"}},
      .result = "{graph_commit_id: string, branch: string, graph_branch: string,"
                " manifest_version: integer, graph_manifest_version: integer,"
                " internal_schema_version: integer,"
                " tables: [{table_key: string, table_version: integer, row_count: integer,"
                "   table_path: string}],"
                " datasets: [{entity_kind: 'node'|'edge', type_name: string, dataset_path: string,"
                "   published_dataset_version: integer, entity_count: integer}]}",
      .run = show_snapshot,
      .describe = describe_snapshot,
      .listing = {"tables", {"table_key", "table_version", "row_count"}},
  });
  table.push_back({
      .name = "schema_show",
      .command = "schema show",
      .command_aliases = {"schema get"},
      .summary = "Print the schema",
      .example = "omnigraph schema show tasks.omni > schema.pg",
      .tool = true,
      .filters = true,
      .fields = join_fields({state_fields(),
                             {{.name = "types",
                               .type = FieldType::kBool,
                               .help = "In JSON, also list the types and their properties."}}}),
      .routes = {{"GET", "/schema", "getSchema"}},
      .result =
          "{schema_source: string, types?: [{kind: 'node'|'edge', name: string, from?: string,"
          " to?: string, properties: [{name: string, type: string, key: boolean}]}]}",
      .run = show_schema_source,
      .describe = describe_schema_source,
  });
  table.push_back({
      .name = "optimize",
      .command = "optimize",
      .summary = "Fold recent commits into segments and build indexes now",
      .details = "Both also happen by themselves. It is safe beside writers, and changes no "
                 "version and no result.",
      .example = "omnigraph optimize tasks.omni",
      .writes = true,
      .fields = {{.name = "branch",
                  .help = "Only this branch, instead of all that the caller may maintain.",
                  .value_name = "BRANCH"}},
      .routes = {{"POST", "/optimize", "optimize", Body::kJson}},
      .result = "{uri: string, branches: [string], tables: [object], datasets: [object]}",
      .run = optimize_branches,
      .describe = describe_optimized,
  });
  table.push_back({
      .name = "version",
      .command = "version",
      .summary = "Print the release and the version of the stored format",
      .example = "omnigraph version",
      .scope = Scope::kNone,
      .result = "{version: string, internal_schema_version: integer, http_contract: string, "
                "protocols: {target: integer}}",
      .run = show_version,
      .describe =
          [](const Json& result) {
            return fmt::format("omnigraph {}\ninternal-schema {}\n", plain(result["version"]),
                               plain(result["internal_schema_version"]));
          },
  });
}

}  // namespace omnigraph
