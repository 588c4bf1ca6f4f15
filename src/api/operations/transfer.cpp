#include <algorithm>
#include <string>
#include <utility>

#include "api/authorized_input.h"
#include "api/commit_json.h"
#include "api/describe.h"
#include "api/fork_rights.h"
#include "api/format_fields.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "base/strings.h"
#include "branch/graph.h"
#include "transfer/export/export.h"
#include "transfer/load.h"

namespace omnigraph {
namespace {

Progress progress_of(const LoadProgress& progress) {
  const bool reading = progress.phase == LoadProgress::Phase::kReading;
  const bool writing = progress.phase == LoadProgress::Phase::kWriting;
  return {reading   ? "reading"
          : writing ? "writing"
                    : "committing",
          progress.done, progress.total, reading};
}

Result<LoadOptions> read_load_options(const Context& context, const Request& request) {
  LoadOptions options{.file = request.optional_text("data_file").value_or("data"),
                      .charset = request.text("charset"),
                      .from = request.optional_text("from"),
                      .interrupt = context.interrupt};
  OG_TRY(read_mode_and_format(request, options));
  // The rejects are held in memory, and a server's is shared.
  if (request.flag("rejects")) options.rejects_bytes = context.owns_process ? kGiB : 64 * kMiB;
  if (context.progress) {
    options.on_progress = [&](const LoadProgress& now) { context.progress(progress_of(now)); };
  }
  return options;
}

// A caller who may not create the branch can still load into it if it exists. `from` is then
// dropped, so that a deletion in between cannot turn this load into a creation.
Status allow_load(const Context& context, const std::string& branch, LoadOptions& options) {
  OG_TRY(context.allow({Action::kChange, branch}));
  // The reasons for rejecting rows tell which ids and values are stored.
  const Status may_read = context.allow({Action::kRead, branch});
  if (options.rejects_bytes) OG_TRY(may_read);
  options.may_read = may_read.has_value();
  if (!options.from) return {};
  Status may_create = allow_fork(context, *options.from, branch);
  if (may_create || !context.graph().head(branch)) return may_create;
  options.from.reset();
  return {};
}

void add_loaded_counts(Json& result, const std::vector<LoadedTable>& loaded) {
  Json nodes = Json::array();
  Json edges = Json::array();
  Json tables = Json::array();
  uint64_t total = 0;
  for (const LoadedTable& table : loaded) {
    const bool is_edge = table.kind == EntityKind::kEdge;
    (is_edge ? edges : nodes)
        .push(Json::object({{"name", table.name}, {"entities_loaded", table.rows}}));
    tables.push(Json::object(
        {{"table_key", (is_edge ? "edge:" : "node:") + table.name}, {"rows_loaded", table.rows}}));
    total += table.rows;
  }
  result.set("nodes", nodes).set("edges", edges).set("total_entities", total).set("tables", tables);
}

// Whether a loaded type has vectors that `embed` makes, and that a load therefore leaves unfilled.
bool has_embedded_vectors(Graph& graph, std::string_view branch, const Visibility& visible,
                          const std::vector<LoadedTable>& loaded) {
  // The load is durable by now, so nothing here fails the request.
  const Result<BranchStatePtr> state = graph.known_head(branch);
  if (!state) return false;
  const SchemaPtr schema = visible.narrow((*state)->snapshot.shared_schema());
  const auto is_embedded = [](const Property& each) { return each.annotation("embed") != nullptr; };
  return std::ranges::any_of(loaded, [&](const LoadedTable& table) {
    const EntityType* type = table.kind == EntityKind::kEdge ? schema->find_edge(table.name)
                                                             : schema->find_node(table.name);
    return type != nullptr && std::ranges::any_of(type->properties, is_embedded);
  });
}

void add_rejects(Json& result, LoadOutcome& outcome) {
  const uint64_t rejected = outcome.rejected.value_or(0);
  result.set("rejected", rejected).set("faults", faults_json(outcome.faults));
  if (outcome.rejects) {
    result.set("rejects", *std::move(outcome.rejects));
  } else {
    outcome.notices.push_back(fmt::format(
        "the first run of this load rejected {} rows, which cannot be given again", rejected));
  }
}

Result<Json> load_data(Context& context, const Request& request) {
  const std::string& branch = request.text("branch");
  LoadOptions options = OG_TRY(read_load_options(context, request));
  const WriteOptions write = OG_TRY(read_write_options(context, request, branch));
  OG_TRY(allow_load(context, branch, options));
  AuthorizedInput input(context, [&]() -> Status {
    OG_TRY(context.allow({Action::kChange, branch}));
    return options.from ? allow_fork(context, *options.from, branch) : Status();
  });
  LoadOutcome outcome = OG_TRY(load(context.graph(), input, options, write));

  Json result = Json::object({{"uri", context.location},
                              {"branch", branch},
                              {"mode", load_mode_name(options.mode)},
                              {"base_branch", request.optional_text("from")},
                              {"branch_created", outcome.branch_created}});
  add_loaded_counts(result, outcome.tables);
  const bool needs_embed =
      has_embedded_vectors(context.graph(), branch, write.rights.visible, outcome.tables);
  result.set("embedding_generation", needs_embed ? Json("unsupported") : Json());
  if (options.rejects_bytes) add_rejects(result, outcome);
  if (!outcome.notices.empty()) {
    result.set("notices", Json::Array(outcome.notices.begin(), outcome.notices.end()));
  }
  return with_commit(std::move(result), context, outcome);
}

std::string describe_load(const Json& result) {
  std::string lines;
  if (result["branch_created"] == Json(true)) {
    lines += fmt::format("branch {} created from {}\n", plain(result["branch"]),
                         plain(result["base_branch"]));
  }
  return lines +
         fmt::format(
             "loaded {} on branch {} with {}: {}{}\n", plain(result["uri"]),
             plain(result["branch"]), plain(result["mode"]),
             counted(result["total_entities"], "row"),
             result.find("rejected") ? "; rejected " + counted(result["rejected"], "row") : "") +
         describe_commit(result);
}

std::optional<std::string> load_destroys(const Request& request) {
  if (request.text("mode") != "overwrite") return std::nullopt;
  return "replace every row of the loaded types on branch " + in_quotes(request.text("branch"));
}

Operation load_operation() {
  return {
      .name = "load",
      .command = "load",
      .command_aliases = {"ingest"},
      .summary = "Load JSON or CSV as one commit",
      .details =
          "A JSON row is {\"type\":\"Task\",\"data\":{...}} or "
          "{\"edge\":\"Blocks\",\"from\":ID,\"to\":ID,\"data\":{...}}. With a type, the input "
          "is CSV or flat objects. JSON may be lines, pretty-printed or one array. Input may be of "
          "any "
          "size, and packed with gzip or zstd. If a row is bad, nothing is loaded, unless rejects "
          "are asked for.",
      .example =
          "omnigraph load --data seed.jsonl --mode append tasks.omni\n"
          "omnigraph load --data tasks.csv --type Task --mode merge tasks.omni",
      .writes = true,
      .tool = true,
      .filters = true,
      .fields = join_fields(
          {{{.name = "mode",
             .help = "For a row that exists: append (or insert) fails, merge (or replace) replaces "
                     "it, and upsert sets the properties given. overwrite replaces whole types.",
             .required = true,
             .choices = {"append", "merge", "overwrite", "upsert", "insert", "replace"},
             .value_name = "MODE"},
            branch_field("The branch to write."),
            {.name = "from",
             .help = "Create the branch from this one if it is missing.",
             .value_name = "BRANCH"},
            {.name = "rejects",
             .type = FieldType::kBool,
             .help =
                 "Load the good rows, and return the others in `rejects`, each with its reason.",
             .flag = kNoFlag}},
           format_fields(),
           {{.name = "charset",
             .help = "The input's encoding, such as windows-1252, if it is not UTF-8 and has no "
                     "byte-order mark.",
             .value_name = "NAME"}},
           write_fields()}),
      .input = Input{.help = "The rows."},
      .routes = {{.method = "POST",
                  .path = "/load/ndjson",
                  .id = "loadNdjson",
                  .body = Body::kRaw,
                  .fallbacks = {{"mode", "merge"}}},
                 {.method = "POST",
                  .path = "/load",
                  .id = "load",
                  .body = Body::kJson,
                  .fallbacks = {{"mode", "merge"}}},
                 {.method = "POST",
                  .path = "/ingest",
                  .id = "ingest",
                  .body = Body::kJson,
                  .successor = "load",
                  .fallbacks = {{"mode", "merge"}, {"from", "main"}}}},
      .result =
          "{uri: string, branch: string, mode: string, base_branch: string?,"
          " branch_created: boolean, nodes: [{name: string, entities_loaded: integer}],"
          " edges: [{name: string, entities_loaded: integer}], total_entities: integer,"
          " tables: [{table_key: string, rows_loaded: integer}], notices?: [string],"
          " rejected?: integer, faults?: [LoadFaults], rejects?: string,"
          " embedding_generation: 'unsupported'?, actor_id: string?, commit: Commit?, replayed?: "
          "boolean}",
      .reasons = {Reason::kKeyConflict, Reason::kAlreadyExists},
      .run = load_data,
      .describe = describe_load,
      .listing = {"tables"},
      .destroys = load_destroys,
  };
}

Result<Json> export_data(Context& context, const Request& request) {
  const auto [state, visible] = OG_TRY(read_visible_state(context, request, Action::kExport));
  ExportOptions options{.types = request.strings("type_names"),
                        .encoding = context.encoding,
                        .interrupt = context.interrupt};
  options.visibility = visible;
  for (std::string& key : request.strings("table_keys")) options.types.push_back(std::move(key));
  OG_TRY(export_rows(state->snapshot, options, *context.output));
  return Json();
}

}  // namespace

void add_transfer_operations(std::vector<Operation>& table) {
  table.push_back(load_operation());

  table.push_back({
      .name = "export",
      .command = "export",
      .summary = "Write every row as the JSONL that load reads",
      .example = "omnigraph export tasks.omni > all.jsonl\n"
                 "omnigraph export --type Task --branch review tasks.omni",
      .filters = true,
      .needs = {Action::kExport},
      .fields = join_fields({state_fields(),
                             {{.name = "type_names",
                               .type = FieldType::kStrings,
                               .help = "Only this type.",
                               .flag = "type",
                               .value_name = "TYPE"},
                              {.name = "table_keys",
                               .type = FieldType::kStrings,
                               .help = "Only this table, such as node:Task.",
                               .flag = "table",
                               .value_name = "KEY"},
                              encoding_field()}}),
      .output_media_type = "application/x-ndjson",
      .routes = {{"POST", "/export", "export", Body::kJson}},
      .result = "{type?: string, edge?: string, from?: string, to?: string, data: object}",
      .run = export_data,
  });
}

}  // namespace omnigraph
