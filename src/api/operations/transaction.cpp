#include <algorithm>
#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "api/commit_json.h"
#include "api/describe.h"
#include "api/format_fields.h"
#include "api/gq/script.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/stored_query_rights.h"
#include "api/write_fields.h"
#include "base/strings.h"
#include "db/transactions.h"

namespace omnigraph {
namespace {

std::vector<Field> query_step_fields() {
  return {{.name = "query", .type = FieldType::kText, .help = "The GQ of a read or a mutation."},
          {.name = "name",
           .help = "Which query to run: of this step's `query`, or else of the transaction's, or "
                   "else a stored one."},
          {.name = "params",
           .type = FieldType::kObject,
           .help = "The parameters, as an object keyed without '$'."},
          {.name = "if_digest",
           .help = "Fail the transaction unless this step's answer still has this digest.",
           .precondition = true}};
}

std::vector<Field> load_step_fields() {
  return join_fields(
      {{{.name = "data", .type = FieldType::kText, .help = "Rows to load, as `load` takes them."},
        {.name = "mode",
         .help = "Needed with `data`. For a row that exists: append (or insert) fails, merge (or "
                 "replace) replaces it, and upsert sets the properties given.",
         .choices = {"append", "merge", "upsert", "insert", "replace"}}},
       format_fields()});
}

// Not in the table: it only lets a step's members be checked as a request's fields are.
const Operation& step_operation() {
  static const Operation step{.name = "step",
                              .fields = join_fields({query_step_fields(), load_step_fields()})};
  return step;
}

Status refuse_members(const Request& step, const std::vector<Field>& fields,
                      std::string_view kind) {
  for (const Field& field : fields) {
    if (!step.has(field.name)) continue;
    return fail(Reason::kInvalidInput, "'{}' does not apply to a step {}", field.name, kind);
  }
  return {};
}

// Makes typed steps, asking the policy for each. They refer to this, and to its arguments.
class StepReader {
 public:
  StepReader(const Context& context, const Request& request, Settings settings)
      : context_(context),
        request_(request),
        branch_(request.text("branch")),
        settings_(std::move(settings)) {}

  Result<TransactionStep> read(const Json& members) {
    const Request& step = steps_.emplace_back(OG_TRY(Request::make(step_operation(), members)));
    if (step.has("data")) return read_load(step);
    if (step.has("query") || step.has("name")) return read_query(step);
    return fail(Reason::kInvalidInput, "a step needs 'query', 'name' or 'data'");
  }

  std::vector<Script> scripts() const { return {scripts_.begin(), scripts_.end()}; }

 private:
  Result<TransactionStep> read_load(const Request& step) const {
    static const std::vector<Field> misplaced = query_step_fields();
    OG_TRY(refuse_members(step, misplaced, "that has 'data'"));
    if (!step.has("mode")) return fail(Reason::kInvalidInput, "field 'mode' is required");
    OG_TRY(context_.allow({Action::kChange, branch_}));
    LoadOptions options{.file = "data", .interrupt = context_.interrupt};
    options.may_read = context_.allow({Action::kRead, branch_}).has_value();
    OG_TRY(read_mode_and_format(step, options));
    return LoadStep{step.text("data"), std::move(options)};
  }

  Result<TransactionStep> read_query(const Request& step) {
    static const std::vector<Field> misplaced = load_step_fields();
    OG_TRY(refuse_members(step, misplaced, "without 'data'"));
    const Script& script = scripts_.emplace_back(
        OG_TRY(Script::choose(OG_TRY(source_of(step)), step.text("name"), settings_)));
    OG_TRY(context_.allow({script.writes() ? Action::kChange : Action::kRead, branch_}));
    QueryStep query{script_call(context_, request_, script, step.json("params"))};
    if (!step.has("if_digest")) return query;
    // A digest that fails tells what a mutation would have matched, as a dry run does.
    OG_TRY(context_.allow({Action::kRead, branch_}));
    query.if_digest = OG_TRY(Digest::parse(step.text("if_digest")));
    return query;
  }

  Result<std::shared_ptr<CompiledSource>> source_of(const Request& step) {
    const Database& database = *context_.database;
    if (step.has("query")) return database.parse(step.text("query"), "query");
    if (!request_.has("query")) return stored_source(context_, step.text("name"), branch_);
    if (!shared_source_) {
      const std::string file = request_.optional_text("query_file").value_or("query");
      shared_source_ = OG_TRY(database.parse(request_.text("query"), file));
    }
    return shared_source_;
  }

  const Context& context_;
  const Request& request_;
  const std::string& branch_;
  const Settings settings_;
  std::shared_ptr<CompiledSource> shared_source_;
  std::deque<Request> steps_;
  std::deque<Script> scripts_;
};

Result<TransactionOptions> read_transaction_options(const Context& context,
                                                    const Request& request) {
  const Status may_read = context.allow({Action::kRead, request.text("branch")});
  TransactionOptions options{.dry_run = request.flag("dry_run"),
                             .mutations = {context.encoding, may_read}};
  // Counts and guards tell about rows, and a dry run would ask for them without leaving a trace.
  if (options.dry_run) OG_TRY(may_read);
  if (!request.has("transaction_id")) return options;
  options.id = Ulid::parse(request.text("transaction_id"));
  if (options.id) return options;
  return fail(Reason::kInvalidInput, "{} is not the transaction_id of a dry run",
              in_quotes(request.text("transaction_id")));
}

Result<Json> transact(Context& context, const Request& request) {
  const std::string& branch = request.text("branch");
  const std::span<const Json> given = items_of(request.json("steps"));
  OG_TRY(check_step_count(given.size()));
  const TransactionOptions options = OG_TRY(read_transaction_options(context, request));
  WriteOptions write = OG_TRY(read_write_options(context, request, branch));
  if (context.interrupt.clock != nullptr) write.arrived = context.interrupt.started;

  StepReader reader(context, request, OG_TRY(settings_of_request(context, request)));
  std::vector<TransactionStep> steps;
  steps.reserve(given.size());
  for (const Json& members : given) {
    Result<TransactionStep> step = reader.read(members);
    if (!step) return at_step(step.error(), steps.size());
    steps.push_back(*std::move(step));
  }
  if (context.route_write) write.router = context.route_write(context, request, reader.scripts());
  TransactionOutcome outcome =
      OG_TRY(run_transaction(*context.database, steps, std::move(write), options));

  Json result = std::move(outcome.result).to_json();
  result.set("branch", branch);
  if (options.dry_run) result.set("dry_run", true);
  if (outcome.id) result.set("transaction_id", outcome.id->text());
  if (outcome.state_read) result.set("graph_commit_id", outcome.state_read->commit.id.text());
  return with_commit(std::move(result), context, outcome);
}

std::string describe_transaction(const Json& result) {
  std::string lines;
  size_t number = 0;
  for (const Json& step : items_of(result["steps"])) {
    lines += fmt::format("step {}: {}", ++number, plain(step["kind"]));
    if (const Json* name = step.find("query_name")) lines += ' ' + plain(*name);
    if (const Json* nodes = step.find("affected_nodes")) {
      lines += ", " + counted(*nodes, "node") + ", " + counted(step["affected_edges"], "edge");
    }
    if (const Json* digest = step.find("digest")) lines += ", digest " + plain(*digest);
    lines += '\n';
    if (const Json* rows = step.find("rows")) lines += "  " + rows->text() + '\n';
    for (const Json& notice : items_of(step["notices"])) lines += "  note: " + plain(notice) + '\n';
  }
  if (result["transaction_id"].is_null()) return lines + describe_commit(result);
  return lines +
         fmt::format("nothing was committed; transaction id {}\n", plain(result["transaction_id"]));
}

std::vector<Field> transaction_fields() {
  std::vector<Field> fields = join_fields(
      {{{.name = "steps",
         .type = FieldType::kObjects,
         .help = "The steps, in order: a JSON array of reads, mutations and rows to load.",
         .required = true,
         .members = step_operation().fields,
         .file_flag = "steps-file"},
        {.name = "query",
         .type = FieldType::kText,
         .help = "GQ that holds the queries which steps name, in place of the stored ones.",
         .flag = "query-string",
         .letter = 'e',
         .value_name = "GQ",
         .file_flag = "query",
         .path_field = "query_file"},
        {.name = "dry_run",
         .type = FieldType::kBool,
         .help = "Give every step's result and digest, and commit nothing."},
        {.name = "transaction_id",
         .help = "From a dry run, so that now() and generated ids come out as they did then.",
         .value_name = "ID"},
        branch_field("The branch to read and write.")},
       script_fields(),
       write_fields()});
  // Each step has its own parameters, and a lost race always means another evaluation.
  std::erase_if(fields, [](const Field& field) {
    return field.name == "params" || field.name == "on_conflict";
  });
  return fields;
}

}  // namespace

void add_transaction_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "transaction",
      .command = "transaction",
      .summary = "Run reads, mutations and loads as one commit",
      .details =
          "A step is {\"query\":GQ,\"params\":{...}}, or {\"name\":QUERY,...}, or "
          "{\"data\":ROWS,\"mode\":MODE}, and sees the writes before it. To write only if what you "
          "read still holds, ask the read for its digest, and repeat it as a step with "
          "\"if_digest\". If that answer has changed, nothing is written and the reason is "
          "precondition_failed: read again.",
      .example =
          "omnigraph transaction --store tasks.omni --query tasks.gq --steps \\\n"
          "  '[{\"name\":\"ready\",\"if_digest\":\"'$DIGEST'\"}, "
          "{\"name\":\"claim\",\"params\":{\"slug\":\"t1\"}}]'\n"
          "omnigraph transaction --store tasks.omni --steps-file steps.json --dry-run --json",
      .writes = true,
      .runs_gq = true,
      .tool = true,
      .filters = true,
      .needs = {Action::kRead, Action::kChange},
      .fields = transaction_fields(),
      .routes = {{"POST", "/transaction", "transaction", Body::kJson}},
      .result = "{branch: string, steps: [{kind: 'read'|'mutation'|'load', query_name?: string,"
                " rows_purged?: boolean, rows_withheld?: boolean, row_type?: object,"
                " digest?: string, columns?: [string], rows?: [object], affected_nodes?: integer,"
                " affected_edges?: integer, notices?: [string]}], dry_run?: boolean,"
                " transaction_id?: string, graph_commit_id?: string, actor_id: string?,"
                " commit: Commit?, replayed?: boolean}",
      .reasons = {Reason::kInvalidQuery, Reason::kKeyConflict, Reason::kHistoryDropped},
      .run = transact,
      .describe = describe_transaction,
  });
}

}  // namespace omnigraph
