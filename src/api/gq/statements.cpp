#include <initializer_list>
#include <string>
#include <utility>

#include "api/all_pages.h"
#include "api/commit_json.h"
#include "api/gq/script.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "base/strings.h"
#include "branch/proposals.h"
#include "transfer/load.h"

namespace omnigraph {
namespace {

Result<Request> operation_request(std::string_view name, Json fields) {
  const Operation* operation = find_operation(name);
  OG_ASSERT(operation != nullptr);
  return Request::make(*operation, std::move(fields));
}

// A branch statement is another spelling of an operation, which makes its own checks.
Result<Json> call_operation(Context& context, std::string_view name, Json fields) {
  const Request request = OG_TRY(operation_request(name, std::move(fields)));
  return call_for_all_pages(request, [&](const Request& page) { return perform(context, page); });
}

Json branch_pair(const BranchStatement& statement) {
  return Json::object({{"source", statement.branch}, {"target", statement.other}});
}

Status refuse_target_fields(const Request& request, const Script& script) {
  for (const char* field : {"branch", "snapshot", "at"}) {
    if (!request.has(field) || request.given()[field] == Json("main")) continue;
    return fail(Reason::kInvalidInput, "'{}' names its own branches, so '{}' does not apply",
                script.file().statement_name(), field);
  }
  return {};
}

Json statement_rows(const Request& request, const Script& script, Json columns, Json::Array rows) {
  const size_t count = rows.size();
  return read_result(request, script.file().statement_name(), std::move(columns), std::move(rows),
                     count);
}

Json show_settings(const Request& request, const Script& script, const ShowStatement& show) {
  Json::Array rows;
  for (const SettingRow& row : script.settings.show(show.name)) {
    rows.push_back(Json::object({{"name", row.name},
                                 {"value", row.value},
                                 {"default", row.default_value},
                                 {"source", row.source},
                                 {"scope", row.scope}}));
  }
  return statement_rows(request, script,
                        Json::array({"name", "value", "default", "source", "scope"}),
                        std::move(rows));
}

Result<Json> list_branch_rows(Context& context, const Request& request, const Script& script) {
  const Json listed = OG_TRY(call_operation(context, "branch_list", Json()));
  Json::Array rows;
  for (const Json& name : *listed["branches"].as_array())
    rows.push_back(Json::object({{"name", name}}));
  return statement_rows(request, script, Json::array({"name"}), std::move(rows));
}

Json single_row(const Request& request, std::string_view name, const Json& result,
                std::initializer_list<std::string_view> columns) {
  Json row = Json::object();
  for (const std::string_view column : columns) row.set(column, result[column]);
  return read_result(request, name, Json::Array(columns.begin(), columns.end()), Json::Array{row},
                     1);
}

Result<Json> merge_base_rows(Context& context, const Request& request, const Script& script,
                             const BranchStatement& statement) {
  const Json base = OG_TRY(call_operation(context, "branch_merge_base", branch_pair(statement)));
  return single_row(
      request, script.file().statement_name(), base,
      {"source", "target", "source_commit_id", "target_commit_id", "merge_base_commit_id"});
}

Result<Json> dry_run_rows(Context& context, const Request& request,
                          const BranchStatement& statement) {
  const Json fields = branch_pair(statement).set("dry_run", true);
  const Json merge = OG_TRY(call_operation(context, "branch_merge", fields));
  return single_row(request, "branch merge dry run", merge, {"source", "target", "outcome"});
}

// One page if the statement asks for one, and else every change.
Result<Json> statement_diff(Context& context, const BranchStatement& statement) {
  const std::string_view name = statement.compares_points ? "diff" : "branch_diff";
  Json fields = statement.compares_points
                    ? Json::object({{"from", statement.branch}, {"to", statement.other}})
                    : branch_pair(statement);
  if (statement.page_token) fields.set("page_token", *statement.page_token);
  if (!statement.limit) return call_operation(context, name, std::move(fields));
  fields.set("limit", *statement.limit);
  return perform(context, OG_TRY(operation_request(name, std::move(fields))));
}

Result<Json> branch_diff_rows(Context& context, const Request& request, const Script& script,
                              const BranchStatement& statement) {
  const Json diff = OG_TRY(statement_diff(context, statement));
  Json::Array rows;
  for (const Json& change : items_of(diff["changes"])) {
    rows.emplace_back(change).set("type", change["type"]["name"]);
  }
  Json result =
      statement_rows(request, script, Json::array({"kind", "type", "id", "op", "before", "after"}),
                     std::move(rows));
  Json page = Json::object();
  for (const char* key : {"from_commit_id", "to_commit_id", "base_commit_id", "next_page_token"}) {
    if (const Json* value = diff.find(key)) page.set(key, *value);
  }
  result.set("page", std::move(page));
  if (!items_of(diff["schema_steps"]).empty()) result.set("schema_steps", diff["schema_steps"]);
  return result;
}

Result<const EntityType*> csv_type(const Schema& schema, const CsvStatement& csv) {
  const bool is_edge = csv.kind == EntityKind::kEdge;
  if (const EntityType* type = is_edge ? schema.find_edge(csv.type) : schema.find_node(csv.type)) {
    return type;
  }
  return fail(Reason::kInvalidQuery, "unknown {} type {}", is_edge ? "edge" : "node",
              in_quotes(csv.type));
}

Result<Json> explain_csv(const Context& context, const Request& request, const Script& script,
                         const CsvStatement& csv) {
  const SchemaPtr schema = OG_TRY(read_visible_state(context, request)).schema();
  const EntityType* type = OG_TRY(csv_type(*schema, csv));
  const auto step = [](int depth, std::string_view node, std::string detail) {
    return Json::object({{"tree", "plan"}, {"depth", depth}, {"node", node}, {"detail", detail}});
  };
  return statement_rows(request, script, Json::array({"tree", "depth", "node", "detail"}),
                        {step(0, "Load", fmt::format("{} mode {}", type->table_key(), csv.mode)),
                         step(1, "ReadCsv", csv.uri)});
}

Result<std::string> csv_path(const Context& context, const std::string& uri) {
  if (!context.owns_process) {
    return fail(Reason::kInvalidInput,
                "'load csv' reads a local file, which is refused here; send the data with load");
  }
  for (const std::string_view scheme : {"file://localhost/", "file:///"}) {
    if (!uri.starts_with(scheme)) continue;
    const std::string path = uri.substr(scheme.size() - 1);
    return percent_decode(path).value_or(path);
  }
  if (!uri.contains("://")) return uri;
  return fail(Reason::kInvalidInput, "'load csv' reads a path or a file:/// URI, not {}",
              in_quotes(uri));
}

Json statement_write_result(const Script& script, std::string_view branch) {
  return Json::object({{"branch", branch},
                       {"query_name", script.file().statement_name()},
                       {"affected_nodes", 0},
                       {"affected_edges", 0}});
}

Result<Json> load_csv_statement(const Context& context, const Request& request,
                                const Script& script, const CsvStatement& csv) {
  const std::string& branch = request.text("branch");
  OG_TRY(context.allow({Action::kChange, branch}));
  const bool is_edge = csv.kind == EntityKind::kEdge;
  LoadOptions options{
      .csv = CsvOptions{.type = (is_edge ? "edge:" : "node:") + csv.type,
                        .delimiter = csv.delimiter,
                        .header = csv.header ? CsvHeader::kDetected : CsvHeader::kNone,
                        .columns = csv.columns,
                        .is_statement = true},
      .interrupt = context.interrupt};
  options.mode = OG_TRY(parse_load_mode(csv.mode));
  options.file = OG_TRY(csv_path(context, csv.uri));
  const std::unique_ptr<ByteSource> input = OG_TRY(open_source(options.file));
  if (const auto limit = script.settings.number("load_source_max_bytes");
      limit && input->size() > limit) {
    return over_limit("load_source_max_bytes", *limit, *input->size());
  }
  WriteOptions write = OG_TRY(read_write_options(context, request, branch));
  const LoadOutcome outcome = OG_TRY(load(context.graph(), *input, options, std::move(write)));

  Json result = statement_write_result(script, branch);
  if (!outcome.tables.empty()) {
    result.set(is_edge ? "affected_edges" : "affected_nodes", outcome.tables.front().rows);
  }
  if (!outcome.notices.empty()) {
    result.set("notices", Json::Array(outcome.notices.begin(), outcome.notices.end()));
  }
  return with_commit(std::move(result), context, outcome);
}

Result<Json> merge_statement(Context& context, const Request& request, const Script& script,
                             const BranchStatement& statement) {
  Json fields = branch_pair(statement).set("dry_run", statement.dry_run);
  fields.set("as_commit", statement.as_commit);
  for (const Field& field : write_fields()) {
    if (request.has(field.name)) fields.set(field.name, request.json(field.name));
  }
  const Json merged = OG_TRY(call_operation(context, "branch_merge", std::move(fields)));
  Json outcome = branch_pair(statement).set("kind", "merged").set("merge", merged["outcome"]);
  if (statement.dry_run) outcome.set("dry_run", true);
  Json result = statement_write_result(script, statement.other);
  result.set("actor_id", context.actor).set("commit", merged["commit"]).set("outcome", outcome);
  if (const Json* replayed = merged.find("replayed")) result.set("replayed", *replayed);
  return result;
}

Status refuse_preconditions(const Request& request, const Script& script) {
  for (const Field& field : write_fields()) {
    if (!field.precondition || !request.has(field.name)) continue;
    return fail(Reason::kInvalidInput, "'{}' takes no precondition",
                script.file().statement_name());
  }
  return {};
}

Result<Json> commit_statement(Context& context, const Request& request, const Script& script,
                              const CommitStatement& statement) {
  OG_TRY(refuse_preconditions(request, script));
  const Json fields =
      Json::object({{"commit_id", statement.id}, {"message", request.json("message")}});
  if (statement.publishes) {
    const Json commit = OG_TRY(call_operation(context, "commit_publish", fields));
    Json result = statement_write_result(script, plain(commit["graph_branch"]));
    result.set("actor_id", context.actor).set("commit", commit);
    return std::move(result.set("outcome", Json::object({{"kind", "published"}})));
  }
  // Read first, since cleanup may remove it as soon as it is dropped.
  const Result<Commit> commit =
      stored_commit(context.graph(), OG_TRY(parse_commit_id(statement.id)));
  OG_TRY(call_operation(context, "commit_drop", fields));
  const std::string branch = OG_TRY(commit).branch;
  return with_commit(statement_write_result(script, branch), context, {})
      .set("outcome", Json::object({{"kind", "dropped"}, {"graph_commit_id", statement.id}}));
}

Result<Json> create_or_delete_statement(Context& context, const Request& request,
                                        const Script& script, const BranchStatement& statement) {
  OG_TRY(refuse_preconditions(request, script));
  const bool creates = statement.kind == BranchStatement::Kind::kCreate;
  Json fields = Json::object({{"name", statement.branch}});
  if (creates) {
    fields.set(statement.from_commit ? "from_commit" : "from",
               statement.from_commit.value_or(statement.other));
  }
  const Json done =
      OG_TRY(call_operation(context, creates ? "branch_create" : "branch_delete", fields));
  Json outcome =
      Json::object({{"kind", creates ? "created" : "deleted"}, {"name", statement.branch}});
  if (creates) outcome.set("from", done["from"]).set("from_commit_id", done["from_commit_id"]);
  return with_commit(statement_write_result(script, statement.branch), context, {})
      .set("outcome", outcome);
}

}  // namespace

Result<Json> read_statement(Context& context, const Request& request, const Script& script) {
  const FileStatement& statement = script.file().statement();
  if (const auto* csv = std::get_if<CsvStatement>(&statement)) {
    return explain_csv(context, request, script, *csv);
  }
  if (const auto* show = std::get_if<ShowStatement>(&statement)) {
    OG_TRY(context.allow({.action = Action::kRead, .on_named_branches = true}));
    return show_settings(request, script, *show);
  }
  OG_TRY(refuse_target_fields(request, script));
  const auto& branch = std::get<BranchStatement>(statement);
  if (branch.kind == BranchStatement::Kind::kList)
    return list_branch_rows(context, request, script);
  if (branch.kind == BranchStatement::Kind::kDiff) {
    return branch_diff_rows(context, request, script, branch);
  }
  if (branch.dry_run) return dry_run_rows(context, request, branch);
  return merge_base_rows(context, request, script, branch);
}

Result<Json> write_statement(Context& context, const Request& request, const Script& script) {
  const FileStatement& statement = script.file().statement();
  if (const auto* csv = std::get_if<CsvStatement>(&statement)) {
    return load_csv_statement(context, request, script, *csv);
  }
  OG_TRY(refuse_target_fields(request, script));
  if (const auto* commit = std::get_if<CommitStatement>(&statement)) {
    return commit_statement(context, request, script, *commit);
  }
  const auto& branch = std::get<BranchStatement>(statement);
  if (branch.kind == BranchStatement::Kind::kMerge) {
    return merge_statement(context, request, script, branch);
  }
  return create_or_delete_statement(context, request, script, branch);
}

}  // namespace omnigraph
