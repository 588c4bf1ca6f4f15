#include <string>
#include <utility>
#include <vector>

#include "api/change_listing.h"
#include "api/commit_json.h"
#include "api/describe.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "db/schema_preview.h"
#include "write/migrate/migrate.h"

namespace omnigraph {
namespace {

std::vector<Field> migration_fields() {
  return {{.name = "schema_source",
           .type = FieldType::kText,
           .help = "The schema that is wanted.",
           .required = true,
           .flag = kNoFlag,
           .file_flag = "schema",
           .path_field = "schema_file"},
          branch_field("The branch whose schema is to change."),
          {.name = "allow_data_loss",
           .type = FieldType::kBool,
           .help = "Needed to drop a type that has rows, or a property that has values.",
           .incidental = true}};
}

Result<SchemaPtr> read_desired_schema(const Context& context, const Request& request) {
  return parse_schema(request.text("schema_source"), request.text("schema_file"),
                      *context.environment);
}

Json migration_json(const Context& context, const Request& request, bool supported,
                    const std::vector<MigrationStep>& steps) {
  return Json::object({{"uri", context.location},
                       {"branch", request.text("branch")},
                       {"supported", supported},
                       {"step_count", steps.size()},
                       {"steps", steps_json(steps)}});
}

Result<Json> plan_desired_schema(Context& context, const Request& request) {
  OG_TRY(context.allow({Action::kRead, request.text("branch")}));
  const SchemaPtr desired = OG_TRY(read_desired_schema(context, request));
  const BranchStatePtr state = OG_TRY(context.graph().head(request.text("branch")));
  context.state_read = state;
  const auto [plan, blocked_by, discards] =
      OG_TRY(preview_schema(state->snapshot, *desired, context.interrupt));
  Json result = migration_json(context, request, plan.is_supported(), plan.steps);
  if (blocked_by) {
    result.set("blocked_by", blocked_by->message());
    result.set("broken_rules", blocked_by->details()["broken_rules"]);
  }
  if (!discards.empty()) result.set("discards", Json::Array(discards.begin(), discards.end()));
  return result;
}

Result<Json> apply_desired_schema(Context& context, const Request& request) {
  const std::string& branch = request.text("branch");
  OG_TRY(context.allow({.action = Action::kSchemaApply, .target_branch = branch}));
  const SchemaPtr desired = OG_TRY(read_desired_schema(context, request));
  const WriteOptions options = OG_TRY(read_write_options(context, request, branch));
  const DataLoss data_loss = request.flag("allow_data_loss") ? DataLoss::kAllow : DataLoss::kRefuse;
  const auto outcome = OG_TRY(apply_schema(context.graph(), *desired, options, data_loss));
  Json result = migration_json(context, request, true, outcome.result.steps);
  result.set("applied", outcome.commit.has_value());
  result.set("manifest_version", outcome.result.manifest_version);
  result.set("graph_manifest_version", outcome.result.manifest_version);
  return with_commit(std::move(result), context, outcome);
}

std::string describe_migration_plan(const Json& result) {
  std::string steps = describe_schema_steps(result["steps"]);
  for (const Json& data : items_of(result["discards"])) {
    steps += fmt::format("discards {}, which needs --allow-data-loss\n", plain(data));
  }
  if (result["supported"] != Json(true)) return steps + "this migration is not supported\n";
  if (const Json* cause = result.find("blocked_by")) {
    return fmt::format("{}the stored rows do not allow this yet: {}\n", steps, plain(*cause));
  }
  return steps.empty() ? "no schema changes\n" : steps;
}

}  // namespace

void add_migration_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "schema_plan",
      .command = "schema plan",
      .summary = "Show the steps that would lead to a schema",
      .example = "omnigraph schema plan --schema next.pg tasks.omni",
      .tool = true,
      .fields = migration_fields(),
      .routes = {{"POST", "/schema/plan", "planSchema", Body::kJson}},
      .result =
          "{uri: string, branch: string, supported: boolean, step_count: integer, "
          "steps: [object], blocked_by?: string, broken_rules?: [BrokenRule], discards?: [string]}",
      .reasons = {Reason::kInvalidSchema},
      .run = plan_desired_schema,
      .describe = describe_migration_plan,
  });
  table.push_back({
      .name = "schema_apply",
      .command = "schema apply",
      .summary = "Migrate a branch to a schema",
      .details =
          "One ordinary commit, of all steps or none. It is safe beside other writers, and "
          "rewrites only rows that get new values. A type or a property that the schema leaves out "
          "is dropped. Write `@rename_from(\"old\")` on what is renamed, `@default(value)` on a "
          "new "
          "required property, and `@convert_from(OldType, expression of $old)` on one whose values "
          "must be converted.",
      .example = "omnigraph schema apply --schema next.pg tasks.omni",
      .writes = true,
      .tool = true,
      .needs = {Action::kSchemaApply},
      .fields = join_fields({migration_fields(), write_fields()}),
      .routes = {{"POST", "/schema/apply", "applySchema", Body::kJson}},
      .result = "{uri: string, branch: string, supported: boolean, applied: boolean, "
                "step_count: integer, steps: [object], manifest_version: integer, "
                "graph_manifest_version: integer, actor_id: string?, commit: Commit?, "
                "replayed?: boolean}",
      .reasons = {Reason::kInvalidSchema},
      .run = apply_desired_schema,
      .describe =
          [](const Json& result) {
            return describe_schema_steps(result["steps"]) + describe_commit(result);
          },
  });
}

}  // namespace omnigraph
