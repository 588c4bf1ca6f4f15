#include "transfer/stream/stream.h"

#include <optional>
#include <string>
#include <utility>

#include "api/allowed_change.h"
#include "api/errors.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "base/strings.h"
#include "deploy/policy.h"
#include "transfer/stream/stream_token.h"

namespace omnigraph {
namespace {

Result<Json> stream_rows(Context& context, const Request& request) {
  WriteOptions options{.branch = request.text("branch"),
                       .actor = context.actor,
                       .message = request.optional_text("message"),
                       .timeout = *request.duration("timeout")};
  const auto may_write = [&] { return context.allow({Action::kChange, options.branch}); };
  const auto shown = [&](const Error& error) {
    if (context.log_denial) context.log_denial(error);
    return context.may_see_rows_in_errors(options.branch) ? error : without_rows(error);
  };
  OG_TRY(may_write());
  options.rights = OG_TRY(write_rights(context, options.branch));
  const StreamOutcome outcome =
      run_stream(context.graph(), options, *context.input, *context.output,
                 context.database->stream_memory(), {may_write, shown});
  if (outcome.status) return Json();
  // Whatever stopped the stream must not hide that some of it may have been written.
  const std::optional<Error>& unknown = outcome.progress.last_unknown;
  return Failure(unknown ? unknown->within(outcome.status.error().message())
                         : outcome.status.error());
}

int stream_exit_code(std::string_view line, int so_far) {
  constexpr std::string_view kStatus = R"(,"status":")";
  const size_t start = line.find(kStatus);
  if (start == std::string_view::npos) return so_far;
  const std::string_view status = line.substr(start + kStatus.size());
  if (so_far == 2 || status.starts_with("ack_unknown")) return 2;
  if (so_far == 1 || status.starts_with("invalid")) return 1;
  return status.starts_with("stream_") ? 4 : so_far;
}

// All null for a key that was never streamed.
Result<Json> describe_stream_key(const Snapshot& snapshot, const EntityType& type,
                                 std::string_view id) {
  const std::string stored = OG_TRY(find_stream_state(snapshot, type.id, id));
  const std::optional<StreamState> state = OG_TRY(StreamState::decode(stored));
  std::optional<std::string> token;
  std::optional<std::string> write_id;
  if (state) {
    write_token(token.emplace(), state->token);
    write_uuid(write_id.emplace(), state->write_id);
  }
  return Json::object({{"stream_token", token},
                       {"last_write_id", write_id},
                       {"contributor", state ? state->contributor : std::nullopt}});
}

Result<Json> show_stream_token(Context& context, const Request& request) {
  const auto [state, visible] = OG_TRY(read_visible_state(context, request));
  const SchemaPtr schema = visible.narrow(state->snapshot.shared_schema());
  const std::string& name = request.text("type");
  if (const EntityType* type = schema->find_table(name)) {
    // A token is a hash of the whole row, against which guesses could be tested.
    if (!VisibleSchema(schema).shows_all_of(*state->snapshot.schema().find(type->id))) {
      return denial(
          make_error(
              Reason::kForbidden,
              "policy denied action 'read': a stream token needs it for every property of {}",
              type->name),
          {Action::kRead, state->branch});
    }
    return describe_stream_key(state->snapshot, *type, request.text("id"));
  }
  std::vector<std::string> known;
  for (const EntityTypePtr& type : schema->types) known.push_back(type->name);
  return fail(Reason::kInvalidInput, "unknown type {}{}", in_quotes(name),
              did_you_mean(name, known));
}

}  // namespace

void add_stream_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "stream",
      .command = "stream",
      .summary = "Write rows as they arrive, and acknowledge each once it is durable",
      .details =
          "A line is a load line, or {\"type\":T,\"delete\":ID}, with a member \"$stream\": a "
          "write_id (a UUID), either predecessor_token (null for a key never streamed) or "
          "predecessor_write_id, and perhaps a mode (replace, patch or create). Each line is "
          "answered by one line, in order, and is safe to send again. The exit code is 0 if every "
          "line is durable; else 2, 1 or 4 for an unknown, an invalid or a conflicting line.",
      .example = "producer | omnigraph stream --data - --as crawler tasks.omni > acks.jsonl",
      .writes = true,
      .endless = true,
      .filters = true,
      .fields = {branch_field("The branch to write."),
                 {.name = "timeout",
                  .type = FieldType::kDuration,
                  .help = "How long a line may wait for memory or for its commit.",
                  .fallback = 30},
                 {.name = "message",
                  .type = FieldType::kText,
                  .help = "A message to keep with each commit.",
                  .letter = 'm'}},
      .input = Input{.help = "The lines."},
      .output_media_type = "application/x-ndjson",
      .routes = {{"POST", "/stream", "stream", Body::kRaw}},
      .result =
          "{ordinal: integer, status: 'durable'|'already_durable'|'stream_idempotency_conflict'"
          "|'stream_sequence_conflict'|'invalid'|'ack_unknown', kind?: 'node'|'edge', type?: "
          "string,"
          " id?: string, write_id?: string, stream_token?: string, graph_commit_id?: string,"
          " current_token?: string?, last_write_id?: string?, error?: string, reason?: string,"
          " operation_id?: string}",
      .run = stream_rows,
      .line_exit_code = stream_exit_code,
  });
  table.push_back({
      .name = "stream_token",
      .command = "stream token",
      .summary = "Show the token that a key's next streamed write must name",
      .example = "omnigraph stream token --type Task --id t1 tasks.omni",
      .filters = true,
      .fields = join_fields({{{.name = "type",
                               .help = "The row's type: Task, node:Task or edge:Blocks.",
                               .required = true,
                               .value_name = "TYPE"},
                              {.name = "id",
                               .type = FieldType::kText,
                               .help = "The row's id.",
                               .required = true,
                               .value_name = "ID"}},
                             state_fields()}),
      .routes = {{"GET", "/stream/token", "getStreamToken"}},
      .result = "{stream_token: string?, last_write_id: string?, contributor: string?}",
      .run = show_stream_token,
  });
}

}  // namespace omnigraph
