#include <algorithm>
#include <string>
#include <utility>

#include "api/change_listing.h"
#include "api/describe.h"
#include "api/gq/script.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/stored_query_rights.h"
#include "api/type_json.h"
#include "api/write_fields.h"
#include "base/limits.h"
#include "base/strings.h"
#include "db/stored_queries.h"

namespace omnigraph {
namespace {

// A longer source may take too long to parse for a thread that serves many connections.
constexpr size_t kQuickSourceBytes = 64 * kKiB;

Result<Script> script_in_request(const Context& context, const Request& request) {
  const std::string_view file =
      request.has("query_file") ? request.text("query_file") : std::string_view("query");
  auto source = OG_TRY(context.database->parse(request.text("query"), file));
  return choose_script(context, std::move(source), request.text("name"), request);
}

template <auto run>
Result<Json> run_given_script(Context& context, const Request& request) {
  return run(context, request, OG_TRY(script_in_request(context, request)));
}

template <auto start>
bool start_given_script(Context& context, const Request& request, Completion& done) {
  if (request.text("query").size() > kQuickSourceBytes) return false;
  const Result<Script> script = script_in_request(context, request);
  return script && start(context, request, *script, done);
}

// The request may carry what either kind of query takes, and nothing of it may be ignored.
Status check_stored_call(const Request& request, const Script& script) {
  const std::string& name = request.text("name");
  if (request.has("expect_mutation") && request.flag("expect_mutation") != script.writes()) {
    return fail(Reason::kInvalidInput, "{} is a {}; run it with {}", in_quotes(name),
                script.writes() ? "mutation" : "read", script.writes() ? "mutate" : "query");
  }
  for (const auto& [field, value] : *request.given().as_object()) {
    const bool misplaced = script.writes() ? field == "snapshot" || field == "at" ||
                                                 field == "digest" || field == "column_types"
                                           : request.operation().find_field(field)->precondition ||
                                                 field == "message" || field == "wait";
    if (!misplaced) continue;
    return fail(Reason::kInvalidInput, "{} is a {}, so '{}' does not apply", in_quotes(name),
                script.writes() ? "mutation" : "read", field);
  }
  return {};
}

Result<Script> stored_script(Context& context, const Request& request) {
  const std::string& name = request.text("name");
  auto source = OG_TRY(invoked_source(context, request));
  Script script = OG_TRY(choose_script(context, std::move(source), name, request));
  OG_TRY(check_stored_call(request, script));
  return script;
}

Result<Json> run_stored_query(Context& context, const Request& request) {
  const Script script = OG_TRY(stored_script(context, request));
  return (script.writes() ? run_write : run_read)(context, request, script);
}

bool start_stored_query(Context& context, const Request& request, Completion& done) {
  const Result<Script> script = stored_script(context, request);
  return script && (script->writes() ? start_write : start_read)(context, request, *script, done);
}

bool is_stored_mutation(const Database& database, std::string_view name) {
  if (database.stored_queries() == nullptr) return false;
  const auto& entries = database.stored_queries()->entries();
  const auto found = entries.find(name);
  return found != entries.end() && found->second.declaration().is_mutation;
}

Json catalog_entry(const QueryDeclaration& declaration) {
  Json parameters = Json::array();
  for (const ir::Parameter& parameter : declaration.parameters) {
    Json described = type_json(parameter.type).set("name", parameter.name);
    if (parameter.default_value) {
      described.set("default", value_to_json(*parameter.default_value, parameter.type));
    }
    parameters.push(std::move(described));
  }
  return Json::object({{"name", declaration.name},
                       {"tool_name", stored_tool_name(declaration.name)},
                       {"description", declaration.description},
                       {"instruction", declaration.instruction},
                       {"mutation", declaration.is_mutation},
                       {"params", std::move(parameters)}});
}

Result<Json> list_stored_queries(Context& context, const Request& request) {
  Json queries = Json::array();
  for (const StoredQueries::Entry* entry :
       OG_TRY(listed_stored_queries(context, request.text("name")))) {
    queries.push(catalog_entry(entry->declaration()));
  }
  return Json::object({{"queries", std::move(queries)}});
}

std::string describe_read(const Json& result) {
  const Json& target = result["target"];
  const bool of_branch = target["snapshot"].is_null();
  std::string lines =
      fmt::format("{} from {} {} via {}\n", counted(result["row_count"], "row"),
                  of_branch ? "branch" : "snapshot",
                  plain(target[of_branch ? "branch" : "snapshot"]), plain(result["query_name"]));
  if (const Json* digest = result.find("digest")) lines += "digest " + plain(*digest) + '\n';
  lines += describe_schema_steps(result["schema_steps"]);
  if (const Json& token = result["page"]["next_page_token"]; !token.is_null()) {
    lines += fmt::format("for more: after page {}\n", token.text());
  }
  return lines;
}

std::string describe_write(const Json& result) {
  const Json& outcome = result["outcome"];
  if (outcome.is_null()) {
    return fmt::format("{} {} via {}: {} nodes, {} edges\n",
                       is_proposal(result["commit"]) ? "would change" : "changed",
                       plain(result["branch"]), plain(result["query_name"]),
                       plain(result["affected_nodes"]), plain(result["affected_edges"])) +
           describe_commit(result);
  }
  if (outcome["kind"] == Json("published")) {
    return fmt::format("published on {} as {}", plain(result["branch"]), describe_commit(result));
  }
  if (outcome["kind"] == Json("dropped")) {
    return fmt::format("dropped commit {}\n", plain(outcome["graph_commit_id"]));
  }
  if (outcome["merge"].is_null()) {
    return fmt::format("{} branch {}\n", plain(outcome["kind"]), plain(outcome["name"]));
  }
  const bool is_proposed = is_proposal(result["commit"]);
  return fmt::format("{} {} into {}: {}\n{}",
                     outcome["dry_run"].is_null() && !is_proposed ? "merged" : "would merge",
                     plain(outcome["source"]), plain(outcome["target"]), plain(outcome["merge"]),
                     is_proposed ? describe_commit(result) : "");
}

std::vector<Field> source_fields() {
  return {{.name = "name",
           .help = "Which query of the source to run, if it has several. On the command line "
                   "without a source, a server's stored query.",
           .aliases = {"query_name"},
           .positional = true},
          {.name = "query",
           .type = FieldType::kText,
           .help = "The GQ source.",
           .required = true,
           .aliases = {"query_source"},
           .flag = "query-string",
           .letter = 'e',
           .value_name = "GQ",
           .file_flag = "query",
           .path_field = "query_file"}};
}

Field column_types_field() {
  return {.name = "column_types",
          .type = FieldType::kBool,
          .help = "In JSON, also give each column's type."};
}

Operation query_operation() {
  return {
      .name = "query",
      .command = "query",
      .command_aliases = {"read"},
      .summary = "Run a read query",
      .details =
          "Reads one snapshot, and reports its commit and table versions for use as "
          "preconditions. Also runs 'explain query ...', 'show all;' and 'branch list'.",
      .example =
          "omnigraph query --store tasks.omni --params '{\"status\":\"open\"}' -e \\\n"
          "  'query q($status: String) { match { $t: Task { status: $status } } return { $t.slug } "
          "}'\n"
          "omnigraph query ready --query tasks.gq --store tasks.omni --format csv",
      .runs_gq = true,
      .tool = true,
      .filters = true,
      .fields = join_fields(
          {source_fields(),
           script_fields(),
           state_fields(),
           {{.name = "timeout",
             .type = FieldType::kDuration,
             .help = "Stop the query after this long. A server has a limit of its own."},
            // A stored query has no such field: it may rely on now() to hide what has expired.
            {.name = "now_ms",
             .type = FieldType::kCount,
             .help = "What now() gives, in milliseconds since 1970. To repeat a read, pass the "
                     "now_ms of its result, and its commit as the snapshot.",
             .incidental = true,
             .flag = kNoFlag},
            column_types_field(),
            digest_field()}}),
      .routes = {{"POST", "/query", "query", Body::kJson},
                 {.method = "POST",
                  .path = "/read",
                  .id = "read",
                  .body = Body::kJson,
                  .successor = "query",
                  .fallbacks = {{"encoding", "classic"}},
                  .omitted = {"graph_commit_id", "manifest_version", "table_versions", "ranking"}}},
      .result = "ReadResult",
      .reasons = {Reason::kInvalidQuery},
      .run = run_given_script<run_read>,
      .start = start_given_script<start_read>,
      .describe = describe_read,
      .listing = {"rows"},
  };
}

Operation mutate_operation() {
  return {
      .name = "mutate",
      .command = "mutate",
      .command_aliases = {"change"},
      .summary = "Run a mutation as one commit",
      .details =
          "Every precondition and guard is decided against the state that the commit "
          "follows; if one fails, nothing changes and the reason is precondition_failed. "
          "Also runs 'branch create', 'branch merge', 'branch delete', 'commit publish', 'commit "
          "drop' and 'load csv'.",
      .example =
          "omnigraph mutate --store tasks.omni --as ada --params '{\"slug\":\"t1\"}' -e \\\n"
          "  'query claim($slug: String) { update Task set { status: \"claimed\", owner: actor() "
          "}\n"
          "     where slug = $slug if status = \"open\" }'",
      .writes = true,
      .runs_gq = true,
      .tool = true,
      .filters = true,
      .needs = {Action::kChange, Action::kPropose},
      .fields = join_fields({source_fields(),
                             script_fields(),
                             {branch_field("The branch to write."), wait_field()},
                             write_fields()}),
      .routes = {{"POST", "/mutate", "mutate", Body::kJson},
                 {"POST", "/mutate/if-graph-commit", "mutate_if_graph_commit", Body::kJson, true},
                 {.method = "POST",
                  .path = "/change",
                  .id = "change",
                  .body = Body::kJson,
                  .successor = "mutate"}},
      .result = "WriteResult",
      .reasons = {Reason::kInvalidQuery, Reason::kKeyConflict, Reason::kMergeConflict,
                  Reason::kAlreadyExists, Reason::kWrongCommitKind, Reason::kHistoryDropped},
      .run = run_given_script<run_write>,
      .start = start_given_script<start_write>,
      .describe = describe_write,
      .listing = {"rows"},
  };
}

Operation stored_query_operation() {
  return {
      .name = "invoke_query",
      .summary = "Run a stored query or mutation by its name",
      .writes = true,
      .runs_gq = true,
      .filters = true,
      .fields =
          join_fields({{{.name = "name", .help = "The stored query's name.", .required = true},
                        {.name = "expect_mutation",
                         .type = FieldType::kBool,
                         .help = "Refuse the call unless the query is, or is not, a mutation.",
                         .incidental = true},
                        column_types_field(),
                        digest_field(),
                        wait_field()},
                       script_fields(),
                       state_fields(),
                       write_fields()}),
      .routes = {{"POST", "/queries/{name}", "invoke_query", Body::kJson},
                 {"POST", "/queries/{name}/if-graph-commit", "invoke_query_if_graph_commit",
                  Body::kJson, true}},
      .result = "ReadResult|WriteResult",
      .reasons = {Reason::kInvalidQuery, Reason::kKeyConflict},
      .run = run_stored_query,
      .start = start_stored_query,
      .writes_by_name = is_stored_mutation,
      .listing = {"rows"},
  };
}

}  // namespace

void add_query_operations(std::vector<Operation>& table) {
  table.push_back(query_operation());
  table.push_back(mutate_operation());
  table.push_back(stored_query_operation());
  table.push_back({
      .name = "list_queries",
      .command = "queries list",
      .summary = "List the stored queries with their parameters",
      .example = "omnigraph queries list --server http://127.0.0.1:8080\n"
                 "omnigraph queries list --cluster company-brain --graph knowledge",
      .filters = true,
      .fields = {{.name = "name", .help = "List only the query with this name."}},
      .routes = {{"GET", "/queries", "list_queries"}},
      .result = "{queries: [{name: string, tool_name: string, description: string?,"
                " instruction: string?, mutation: boolean, params: [{name: string, kind: string,"
                " nullable: boolean, item_kind?: string?, vector_dim?: integer?, fields?: [object],"
                " default?: any}]}]}",
      .run = list_stored_queries,
      .listing = {"queries", {"name", "mutation", "description"}},
  });
}

}  // namespace omnigraph
