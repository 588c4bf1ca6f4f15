#include <string>

#include "api/describe.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "lang/gq.h"

namespace omnigraph {
namespace {

Result<SchemaPtr> schema_to_lint_against(const Context& context, const Request& request) {
  if (request.has("schema_source")) {
    return parse_schema(request.text("schema_source"),
                        request.optional_text("schema_file").value_or("schema"),
                        *context.environment);
  }
  const BranchStatePtr state = OG_TRY(read_state(context, request));
  return visible_schema(context, request, *state);
}

Result<Json> lint_source(Context& context, const Request& request) {
  const SchemaPtr schema = OG_TRY(schema_to_lint_against(context, request));
  Json report = lint_queries(request.text("query"),
                             request.optional_text("query_file").value_or("query"), schema);
  report.set("schema_source",
             request.has("schema_source")
                 ? Json::object({{"kind", "file"}, {"path", request.json("schema_file")}})
                 : Json::object({{"kind", "graph"}, {"uri", context.location}}));
  return report;
}

std::string describe_lint(const Json& report) {
  std::string lines;
  for (const Json& query : items_of(report["results"])) {
    const std::string name = plain(query["name"]);
    lines += query["error"].is_null()
                 ? fmt::format("OK    query `{}` ({})\n", name, plain(query["kind"]))
                 : fmt::format("ERROR query `{}`: {}\n", name, plain(query["error"]));
    for (const Json& warning : items_of(query["warnings"])) {
      lines += fmt::format("WARN  query `{}`: {}\n", name, plain(warning));
    }
  }
  for (const Json& finding : items_of(report["findings"])) {
    const std::string severity = plain(finding["severity"]);
    lines += fmt::format("{} {}\n",
                         severity == "error"     ? "ERROR"
                         : severity == "warning" ? "WARN "
                                                 : "INFO ",
                         plain(finding["message"]));
  }
  return lines + fmt::format("INFO  Lint complete: {} queries processed ({}, {})\n",
                             plain(report["queries_processed"]), counted(report["errors"], "error"),
                             counted(report["warnings"], "warning"));
}

}  // namespace

void add_lint_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "lint",
      .command = "lint",
      .command_aliases = {"check", "query lint", "query check"},
      .summary = "Check queries against a schema, without running them",
      .details = "The schema is a graph's, unless one is given.",
      .example = "omnigraph lint --query tasks.gq --schema schema.pg\n"
                 "omnigraph lint --query tasks.gq tasks.omni",
      .graph_unless = {"schema_source"},
      .tool = true,
      .filters = true,
      .fields = join_fields({{{.name = "query",
                               .type = FieldType::kText,
                               .help = "The GQ source.",
                               .required = true,
                               .flag = "query-string",
                               .letter = 'e',
                               .value_name = "GQ",
                               .file_flag = "query",
                               .path_field = "query_file"},
                              {.name = "schema_source",
                               .type = FieldType::kText,
                               .help = "The schema.",
                               .flag = kNoFlag,
                               .file_flag = "schema",
                               .path_field = "schema_file"}},
                             state_fields()}),
      .routes = {{"POST", "/lint", "lint", Body::kJson}},
      .result = "{status: 'ok'|'error', schema_source: object, query_path: string,"
                " queries_processed: integer, errors: integer, warnings: integer, infos: integer,"
                " results: [object], findings: [object]}",
      .reasons = {Reason::kInvalidSchema},
      .run = lint_source,
      .describe = describe_lint,
      .listing = {.member = "results",
                  .columns = {"name", "kind", "status", "error"},
                  .described = true},
      .exit_code = [](const Json& report) { return report["status"] == Json("ok") ? 0 : 1; },
  });
}

}  // namespace omnigraph
