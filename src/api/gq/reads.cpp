#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "api/errors.h"
#include "api/gq/plain_calls.h"
#include "api/gq/script.h"
#include "api/pending_rows.h"
#include "api/state_fields.h"
#include "base/exceptions.h"
#include "branch/graph.h"

namespace omnigraph {
namespace {

// How long a read may hold a thread that serves many connections.
constexpr Microseconds kQuickReadTime = std::chrono::milliseconds(1);

// A deadline cannot cut a request to the embedding provider short, so a quick read makes none.
Embedder refusing_embedder(bool& was_asked) {
  return [&was_asked](const Property&, std::string_view) -> Result<Value::Vector> {
    was_asked = true;
    return fail(Reason::kInternal, "a quick read cannot embed a text");
  };
}

Result<std::optional<int64_t>> given_time(const Request& request) {
  constexpr uint64_t kEndOfYear9999 = 253'402'300'799'999;
  const std::optional<uint64_t> milliseconds = request.given()["now_ms"].as_uint();
  if (!milliseconds) return std::nullopt;
  if (*milliseconds <= kEndOfYear9999) return static_cast<int64_t>(*milliseconds);
  return fail(Reason::kInvalidInput, "field 'now_ms': {} is after the year 9999", *milliseconds);
}

// How a ranked read ordered its rows, and which of its columns hold the score.
Json ranking_json(const ir::Read& read, const ir::Ranking& ranking, bool is_exhaustive) {
  const bool is_fused = ranking.rankers.size() > 1;
  const bool is_text = ranking.rankers.front().kind == ir::Ranker::Kind::kBm25;
  Json::Array columns;
  for (const ir::Output& output : read.outputs) {
    if (output.value.op == ir::Op::kVariable && output.value.index == ranking.score) {
      columns.emplace_back(output.name);
    }
  }
  return Json::object({{"by", is_fused  ? "rrf"
                              : is_text ? "bm25"
                                        : "nearest"},
                       {"order", is_fused || is_text ? "descending" : "ascending"},
                       {"exhaustive", is_exhaustive},
                       {"score_columns", std::move(columns)}});
}

Json read_target(Json branch, Json snapshot) {
  Json::Object target;
  target.reserve(2);
  target.emplace_back("branch", std::move(branch));
  target.emplace_back("snapshot", std::move(snapshot));
  return target;
}

Json read_target(const Request& request) {
  const Json& snapshot = request.json("snapshot");
  return read_target(snapshot.is_null() ? request.json("branch") : Json(), snapshot);
}

Json first_read_members(Json target, std::string_view name, Json columns, Json rows,
                        size_t row_count) {
  Json::Object members;
  members.reserve(8);
  members.emplace_back("query_name", name);
  members.emplace_back("target", std::move(target));
  members.emplace_back("row_count", row_count);
  members.emplace_back("columns", std::move(columns));
  members.emplace_back("rows", std::move(rows));
  return members;
}

// The members that no option asks for. Of `rows`, only the columns' names and types count.
Json usual_result(const ReadReply& reply, Json target, const QueryResult& rows, bool is_plan) {
  const ir::Query& query = reply.query->query();
  Json::Array names;
  for (const ResultColumn& column : rows.columns) names.emplace_back(column.name);
  Json::Object versions;
  for (const EntityType* type : reply.query->tables()) {
    versions.emplace_back(type->table_key(), reply.table_versions[versions.size()]);
  }

  Json result = first_read_members(std::move(target), query.name, std::move(names), Json::array(),
                                   reply.row_count);
  result.set("graph_commit_id", reply.commit_id.text());
  result.set("manifest_version", reply.version);
  result.set("table_versions", std::move(versions));
  if (reply.query->reads_clock() && !is_plan) result.set("now_ms", reply.now_milliseconds);
  if (query.read && query.read->ranking && !is_plan) {
    result.set("ranking", ranking_json(*query.read, *query.read->ranking, !reply.is_approximate));
  }
  if (const std::vector<std::string> names = rows.json_columns(); !names.empty()) {
    result.set("json_columns", Json::Array(names.begin(), names.end()));
  }
  return result;
}

// All but the rows.
Json query_result(const Request& request, const Script& script, const QueryAnswer& answer,
                  std::string_view branch) {
  const QueryResult& rows = answer.rows.batch();
  Json result =
      usual_result({answer, branch}, read_target(request), rows, script.file().is_explain());
  if (answer.digest) result.set("digest", answer.digest->text());
  if (request.given()["column_types"] == Json(true)) {
    Json::Array types;
    for (const ResultColumn& column : rows.columns) types.emplace_back(column.type_text());
    result.set("column_types", std::move(types));
  }
  return result;
}

// Gives the result without its rows, which it puts into `rows`.
Result<Json> read_query(const Context& context, const Request& request, const ScriptCall& call,
                        std::optional<PendingRows>& rows, Embedder embed = {}) {
  const std::optional<int64_t> now = OG_TRY(given_time(request));
  VisibleState read = OG_TRY(read_visible_state(context, request));
  const bool of_commit = request.has("snapshot");
  std::string branch = of_commit ? read.state->commit.branch : request.text("branch");
  QueryAnswer answer = OG_TRY(context.database->query(
      call, {std::move(read.state), of_commit || request.has("at"), context.actor, std::move(embed),
             request.flag("digest"), std::move(read.visible), now}));
  Json result = query_result(request, call.script, answer, branch);
  rows.emplace(std::move(answer), std::move(branch));
  return result;
}

// False, with the result as it was, if the rows have more text than `most_bytes`.
Result<bool> put_rows_into(Json& result, const Context& context, PendingRows& rows,
                           size_t most_bytes) {
  Json::Raw array{"["};
  if (OG_TRY(rows.write_json(context, array.text, most_bytes))) return false;
  array.text += ']';
  result.set("rows", std::move(array));
  return true;
}

}  // namespace

Json read_result(const Request& request, std::string_view name, Json columns, Json rows,
                 size_t row_count) {
  return first_read_members(read_target(request), name, std::move(columns), std::move(rows),
                            row_count);
}

ReadReply::ReadReply(const QueryAnswer& answer, std::string_view branch_read)
    : query(answer.query),
      branch(branch_read),
      commit_id(answer.state->commit.id),
      version(answer.state->commit.version),
      row_count(answer.rows.row_count()),
      is_approximate(answer.is_approximate),
      now_milliseconds(answer.now_milliseconds) {
  table_versions.reserve(query->tables().size());
  for (const EntityType* type : query->tables()) {
    table_versions.push_back(answer.state->snapshot.table(type->id).version());
  }
}

Json ReadReply::json() const {
  QueryResult no_rows;
  for (const ir::Output& output : query->query().read->outputs) {
    no_rows.columns.push_back({output.name, output.value.type});
  }
  return usual_result(*this, read_target(branch, Json()), no_rows, false);
}

Result<std::optional<QueryAnswer>> plain_read(const Database& database, const PlainCall& call) {
  const Script script = OG_TRY(database.script(call.query, call.name));
  if (!script.query || script.writes() || script.file().is_explain()) return std::nullopt;
  if (script.source->was_slow(*script.query)) return std::nullopt;
  BranchStatePtr state = OG_TRY(database.state({.branch = call.branch}));
  Environment& clock = database.graph().environment();
  const Microseconds started = clock.steady_time();
  bool needs_provider = false;
  Result<QueryAnswer> answer = database.query(
      {script, call.parameters, {&clock, started, kQuickReadTime}},
      {.state = std::move(state), .actor = call.actor, .embed = refusing_embedder(needs_provider)});
  if (answer && !needs_provider && answer->rows.batch().row_count == answer->rows.row_count()) {
    return *std::move(answer);
  }
  // The operation runs it again, and reports any failure that was not for lack of time. A bad
  // parameter says nothing of the query's speed.
  if (answer || needs_provider || clock.steady_time() - started >= kQuickReadTime) {
    script.source->mark_slow(*script.query);
  }
  return std::nullopt;
}

Result<Json> run_read(Context& context, const Request& request, const Script& script) {
  OG_TRY(script.check_reads());
  if (request.flag("digest") && (!script.query || script.file().is_explain())) {
    return fail(Reason::kInvalidInput, "only a query's answer has a digest");
  }
  if (!script.query) return read_statement(context, request, script);
  const ScriptCall call = script_call(context, request, script);
  if (context.rows != nullptr) return read_query(context, request, call, *context.rows);
  std::optional<PendingRows> rows;
  Json result = OG_TRY(read_query(context, request, call, rows));
  OG_TRY(put_rows_into(result, context, *rows, SIZE_MAX));
  return result;
}

// A read cannot be known to be short beforehand, so it is tried under a short deadline.
bool start_read(Context& context, const Request& request, const Script& script, Completion& done) {
  const bool may_be_quick = script.query && !script.writes() && !script.file().is_explain() &&
                            !request.has("snapshot") && !request.has("at") &&
                            !request.has("timeout");
  if (!may_be_quick || !context.graph().objects().directory()) return false;
  if (script.source->was_slow(*script.query)) return false;

  Environment& clock = *context.environment;
  const Microseconds started = clock.steady_time();
  bool needs_provider = false;
  ScriptCall call = script_call(context, request, script);
  call.interrupt = {&clock, started, kQuickReadTime};
  bool is_large = false;
  Result<Json> result = catching([&]() -> Result<Json> {
    std::optional<PendingRows> rows;
    Json found =
        OG_TRY(read_query(context, request, call, rows, refusing_embedder(needs_provider)));
    is_large = !OG_TRY(put_rows_into(found, context, *rows, kWholeResultBytes));
    return found;
  });
  if (needs_provider) return false;
  if (clock.steady_time() - started >= kQuickReadTime) {
    script.source->mark_slow(*script.query);
    if (!result) return false;
  }
  if (is_large) return false;
  if (!result && !context.may_see_rows_in_errors(request.text("branch"))) {
    result = Failure(without_rows(result.error()));
  }
  done(std::move(result));
  return true;
}

}  // namespace omnigraph
