#include <string>
#include <utility>

#include "api/allowed_change.h"
#include "api/commit_json.h"
#include "api/errors.h"
#include "api/gq/plain_calls.h"
#include "api/gq/script.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "base/exceptions.h"
#include "branch/graph.h"

namespace omnigraph {
namespace {

Json worded_mutation(MutationOutcome&& outcome, std::string branch,
                     const std::optional<std::string>& actor, Json (*show_commit)(const Commit&)) {
  Json result = std::move(outcome.result).to_json();
  result.set("branch", std::move(branch));
  return with_commit(std::move(result), actor, outcome, show_commit);
}

// What is needed to word the answer, once the request and its context are gone.
struct MutationAnswer {
  std::string branch;
  std::optional<std::string> actor;
  bool shows_rows_in_errors = true;
  Json (*show_commit)(const Commit&) = commit_json;

  Result<Json> operator()(Result<MutationOutcome>&& outcome) && {
    if (!outcome)
      return Failure(shows_rows_in_errors ? outcome.error() : without_rows(outcome.error()));
    return worded_mutation(*std::move(outcome), std::move(branch), actor, show_commit);
  }
};

struct MutationRequest {
  ScriptCall call;
  WriteOptions write;
  MutationOptions options;
  MutationAnswer answer;
};

// A write `on` an unattached commit is for that commit's branch, and refused if it names another.
Result<std::string> written_branch(const Context& context, const Request& request,
                                   const Script& script) {
  const auto base = OG_TRY(base_of_proposal(script, request.json("params")));
  if (!base) return request.text("branch");
  const Commit commit = OG_TRY(find_allowed_commit(context, *base, [&](const Commit& found) {
    return context.allow({.action = Action::kChange, .branch = found.branch, .is_proposal = true});
  }));
  return request.has("branch") ? request.text("branch") : commit.branch;
}

Result<MutationRequest> read_mutation_request(const Context& context, const Request& request,
                                              const Script& script) {
  const std::string branch = OG_TRY(written_branch(context, request, script));
  AllowedChange allowed = OG_TRY(allow_change(context, branch, script.proposal() != nullptr));
  WriteOptions write =
      OG_TRY(read_write_options(context, request, branch, std::move(allowed.rights)));
  const bool may_read = allowed.may_read.has_value();
  MutationOptions options{context.encoding, std::move(allowed.may_read)};
  options.wait = request.duration("wait").value_or(Microseconds(0));
  if (options.wait > Microseconds(0) && context.authorizer) {
    options.is_still_allowed = [allow = context.detached_allow(), branch, may_read]() -> Status {
      OG_TRY(allow({Action::kChange, branch}));
      return may_read ? allow({Action::kRead, branch}) : Status();
    };
  }
  if (context.route_write) write.router = context.route_write(context, request, {&script, 1});
  ScriptCall call = script_call(context, request, script);
  if (context.interrupt.clock != nullptr) write.arrived = context.interrupt.started;
  const bool shows_rows_in_errors =
      context.granted_query.empty() ? may_read : context.may_see_rows_in_errors(branch);
  return MutationRequest{std::move(call),
                         std::move(write),
                         std::move(options),
                         {branch, context.actor, shows_rows_in_errors}};
}

}  // namespace

Json WriteReply::json() && {
  return worded_mutation(std::move(outcome), std::move(branch), actor, commit_json);
}

Result<std::optional<WriteReply>> plain_write(const Database& database, const PlainCall& call) {
  const Script script = OG_TRY(database.script(call.query, call.name));
  if (!script.query || !script.writes() || script.proposal() != nullptr) return std::nullopt;
  WriteOptions write{.branch = std::string(call.branch),
                     .actor = call.actor,
                     .cancelled = call.interrupt.cancelled};
  Result<MutationOutcome> outcome =
      database.mutate({script, call.parameters, call.interrupt}, write, {Encoding::kTagged});
  if (!outcome) return Failure(std::move(outcome).error());
  return WriteReply{*std::move(outcome), std::move(write.branch), std::move(write.actor)};
}

Result<Json> run_write(Context& context, const Request& request, const Script& script) {
  OG_TRY(script.check_writes());
  if (!script.query && request.has("wait")) {
    return fail(Reason::kInvalidInput, "'{}' is a statement, and cannot wait",
                script.file().statement_name());
  }
  if (!script.query) return write_statement(context, request, script);
  MutationRequest asked = OG_TRY(read_mutation_request(context, request, script));
  return std::move(asked.answer)(context.database->mutate(asked.call, asked.write, asked.options));
}

bool start_write(Context& context, const Request& request, const Script& script, Completion& done) {
  if (!script.query || !script.writes() || script.proposal() != nullptr) return false;
  // The waiting room never blocks, and a worker would be held for the whole wait.
  const bool waits = request.duration("wait") > Microseconds(0);
  if (!waits && script.source->was_slow(*script.query)) return false;
  // Opening a branch takes requests, which a remote store may be slow to answer.
  Graph& graph = context.graph();
  if (!waits && !graph.objects().directory() && !graph.is_open(request.text("branch")))
    return false;
  Result<MutationRequest> asked =
      catching([&] { return read_mutation_request(context, request, script); });
  if (!asked) {
    done(Failure(asked.error()));
    return true;
  }
  if (!waits && context.hand_over) {
    asked->write.hand_over = context.hand_over;
    asked->answer.show_commit = raw_commit_json;
  }
  context.database->submit(
      asked->call, std::move(asked->write), asked->options,
      [answer = std::move(asked->answer),
       done = std::move(done)](Result<MutationOutcome> outcome) mutable {
        done(catching([&] { return std::move(answer)(std::move(outcome)); }, Reason::kInternal));
      });
  return true;
}

}  // namespace omnigraph
