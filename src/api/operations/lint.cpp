#include <string>
#include <utility>
#include <vector>

#include "api/describe.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/type_json.h"
#include "lang/lint.h"

namespace omnigraph {
namespace {

Result<SchemaPtr> schema_to_lint_against(const Context& context, const Request& request) {
  if (request.has("schema_source")) {
    return parse_schema(request.text("schema_source"),
                        request.optional_text("schema_file").value_or("schema"),
                        *context.environment);
  }
  return OG_TRY(read_visible_state(context, request)).schema();
}

Json linted_output_json(const ir::Query& query, const ir::Output& output) {
  const ir::Expr& value = output.value;
  Json described = Json::object({{"name", output.name}});
  const Json type = type_json(value.type);
  for (const auto& [key, member] : *type.as_object()) described.set(key, member);
  if (value.op == ir::Op::kVariable && query.variables[value.index].is_entity()) {
    described.set("kind", "object");
  }
  return described;
}

Json type_names_json(const TypeNames& types) {
  Json described = Json::array();
  for (const auto& [kind, name] : types) {
    described.push(
        Json::object({{"kind", kind == EntityKind::kNode ? "node" : "edge"}, {"type_name", name}}));
  }
  return described;
}

Json linted_operation_json(const LintedQuery& linted) {
  const ir::Query& query = **linted.compiled;
  Json result = Json::array();
  const auto add_columns = [&](const std::vector<ir::Output>& outputs) {
    for (const ir::Output& output : outputs) result.push(linted_output_json(query, output));
  };
  if (query.read) add_columns(query.read->outputs);
  for (const ir::Write& write : query.writes) {
    for (const ir::Statement& statement : write.statements) add_columns(statement.returning);
  }
  return Json::object({{"result", std::move(result)},
                       {"reads", type_names_json(linted.reads)},
                       {"writes", type_names_json(linted.writes)}});
}

Json linted_query_json(const LintedQuery& query) {
  Json json = Json::object({{"name", query.name},
                            {"kind", query.is_mutation ? "mutation" : "read"},
                            {"status", query.compiled ? "ok" : "error"}});
  if (query.compiled) {
    json.set("operation", linted_operation_json(query));
  } else {
    const Error& error = query.compiled.error();
    json.set("error", error.message()).set("diagnostic", error.details()["diagnostic"]);
  }
  if (!query.warnings.empty()) {
    json.set("warnings", Json::Array(query.warnings.begin(), query.warnings.end()));
  }
  return json;
}

Json lint_findings_json(const LintReport& report) {
  if (report.syntax_error) {
    return Json::Array{
        Json::object({{"severity", "error"},
                      {"code", "Q000"},
                      {"message", report.syntax_error->message()},
                      {"diagnostic", report.syntax_error->details()["diagnostic"]}})};
  }
  Json findings = Json::array();
  for (const auto& [code, message, type_name, property, query_names] : report.findings) {
    Json finding = Json::object(
        {{"severity", "warning"}, {"code", code}, {"message", message}, {"type_name", type_name}});
    if (!property.empty()) finding.set("property", property);
    if (!query_names.empty()) {
      finding.set("query_names", Json::Array(query_names.begin(), query_names.end()));
    }
    findings.push(std::move(finding));
  }
  return findings;
}

Result<Json> lint_source(Context& context, const Request& request) {
  const SchemaPtr schema = OG_TRY(schema_to_lint_against(context, request));
  const std::string file = request.optional_text("query_file").value_or("query");
  const LintReport linted = lint_queries(request.text("query"), file, schema);
  Json results = Json::array();
  for (const LintedQuery& query : linted.queries) results.push(linted_query_json(query));
  Json report = Json::object({{"status", linted.error_count() == 0 ? "ok" : "error"},
                              {"query_path", file},
                              {"queries_processed", linted.queries.size()},
                              {"errors", linted.error_count()},
                              {"warnings", linted.warning_count()},
                              {"infos", 0},
                              {"results", std::move(results)},
                              {"findings", lint_findings_json(linted)}});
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
