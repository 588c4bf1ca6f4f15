#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "api/change_listing.h"
#include "api/commit_json.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "base/strings.h"
#include "branch/graph.h"
#include "branch/proposals.h"
#include "db/commit_list.h"
#include "deploy/policy.h"
#include "history/feed/operation_slot.h"

namespace omnigraph {
namespace {

// None for the history.
std::optional<ProposalKind> listed_kind(const Request& request) {
  const auto asks_for = [&](std::string_view kind) {
    return request.flag(kind) || request.text("listing") == kind;
  };
  if (asks_for("unpublished")) return ProposalKind::kUnpublished;
  if (asks_for("unattached")) return ProposalKind::kUnattached;
  return std::nullopt;
}

Result<Json> show_proposals(Context& context, const Request& request, ProposalKind kind) {
  for (const char* field : {"limit", "page_token", "snapshot", "at"}) {
    if (!request.has(field)) continue;
    return fail(Reason::kInvalidInput, "'{}' applies only to a branch's history", field);
  }
  const BranchStatePtr head = OG_TRY(read_state(context, request));
  Json::Array commits;
  for (const Commit& commit :
       OG_TRY(list_proposals(context.graph(), *head, kind, context.interrupt))) {
    commits.push_back(commit_json_for(context, commit));
  }
  return Json::object(
      {{"commits", std::move(commits)}, {"head_commit_id", head->commit.id.text()}});
}

Result<Json> show_commits(Context& context, const Request& request) {
  if (const auto kind = listed_kind(request)) return show_proposals(context, request, *kind);
  const BranchStatePtr state = OG_TRY(read_state(context, request));
  CommitListing listing{.page_token = request.optional_text("page_token"),
                        .limit = request.count("limit").value_or(UINT64_MAX),
                        .may_read = context.may_read(),
                        .interrupt = context.interrupt};
  Json::Array commits;
  const auto add = [&](const Commit& commit, bool is_readable) {
    const Json shown = is_readable ? commit_json(without_hidden_message(context, commit))
                                   : redacted_commit_json(commit);
    // A long history is held as text, which is several times smaller than its values.
    commits.emplace_back(Json::Raw{shown.text()});
  };
  const CommitPage page = OG_TRY(list_commits(context.graph(), state->commit.id, listing, add));
  Json result;
  result.set("commits", std::move(commits)).set("head_commit_id", page.head.text());
  if (page.next_page_token) result.set("next_page_token", *page.next_page_token);
  return result;
}

Result<Json> show_commit(Context& context, const Request& request) {
  const Ulid id = OG_TRY(parse_commit_id(request.text("commit_id")));
  const LoggedCommit logged = OG_TRY(context.graph().commit(id));
  OG_TRY(context.allow({Action::kRead, logged.commit.branch}));
  return commit_json_for(context, logged.commit);
}

// Whether the caller could have made an operation in this log.
bool may_append_to(const Context& context, const std::optional<std::string>& branch) {
  using enum Action;
  const std::string name = branch.value_or("");
  const auto may = [&](Action action) {
    return context.allow({action, name, name, !branch}).has_value();
  };
  if (may(kBranchCreate) || may(kBranchDelete) || may(kMaintain)) return true;
  return branch && (may(kChange) || may(kSchemaApply) || may(kBranchMerge) || may(kCommitPublish) ||
                    may(kCommitDrop) || may(kPropose));
}

// An open outcome is settled by appending a fence, with which a reader could grow the log for ever.
Status allow_settling(const Context& context, const std::string& id, bool read_only) {
  if (!context.authorizer && !read_only) return {};
  const OperationSlot slot = OG_TRY(find_operation_slot(context.graph(), id));
  if (slot.is_taken || (!read_only && may_append_to(context, slot.branch))) return {};
  const Error refusal = make_error(
      Reason::kForbidden,
      "operation {} has not landed so far; ruling out that it will is a write, which {}",
      in_quotes(id),
      read_only ? "a read-only call does not make" : "needs the right to make that operation");
  if (read_only) return Failure(refusal);
  return denial(refusal, {Action::kMaintain, slot.branch.value_or("")});
}

Result<Json> show_operation_status(Context& context, const Request& request) {
  OG_TRY(context.allow({.action = Action::kRead, .on_named_branches = true}));
  const std::string& id = request.text("operation_id");
  OG_TRY(allow_settling(context, id, request.flag("read_only")));
  const OperationStatus status =
      OG_TRY(context.graph().settle_operation(id, {.cancelled = context.interrupt.cancelled}));
  if (status.commit) OG_TRY(context.allow({Action::kRead, status.commit->branch}));
  return Json::object(
      {{"operation_id", id},
       {"state", status.committed ? "committed" : "aborted"},
       {"commit", status.commit ? commit_json_for(context, *status.commit) : Json()}});
}

std::string describe_operation_status(const Json& result) {
  const std::string id = plain(result["operation_id"]);
  if (result["state"] == Json("aborted"))
    return fmt::format("operation {} aborted, with no effect\n", id);
  if (result["commit"].is_null()) return fmt::format("operation {} committed\n", id);
  return fmt::format("operation {} committed as {}\n", id,
                     plain(result["commit"]["graph_commit_id"]));
}

}  // namespace

void add_commit_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "commit_list",
      .command = "commit list",
      .summary = "List a branch's commits, newest first",
      .example = "omnigraph commit list --limit 10 tasks.omni",
      .tool = true,
      .filters = true,
      .fields = join_fields(
          {state_fields(),
           {{.name = "limit", .type = FieldType::kCount, .help = "List at most this many."},
            page_token_field(),
            {.name = "listing",
             .help = "The branch's history, or its open proposals of one kind.",
             .fallback = "history",
             .choices = {"history", "unpublished", "unattached"},
             .flag = kNoFlag},
            {.name = "unpublished",
             .type = FieldType::kBool,
             .help = "List the commits that wait to be published on the branch.",
             .excludes = {"listing", "unattached"}},
            {.name = "unattached",
             .type = FieldType::kBool,
             .help = "List the branch's unattached commits.",
             .excludes = {"listing"}}}}),
      .routes = {{"GET", "/commits", "listCommits"}},
      .result = "{commits: [Commit], head_commit_id: string, next_page_token?: string}",
      .run = show_commits,
      .listing = {"commits",
                  {"graph_commit_id", "graph_branch", "manifest_version", "created_at", "actor_id",
                   "message"}},
  });
  table.push_back({
      .name = "commit_show",
      .command = "commit show",
      .summary = "Show one commit",
      .example = "omnigraph commit show 01JF3Z8Q5M0000010000000400 --store tasks.omni",
      .tool = true,
      .filters = true,
      .fields =
          {{.name = "commit_id", .help = "The commit's id.", .required = true, .positional = true}},
      .routes = {{"GET", "/commits/{commit_id}", "getCommit"}},
      .result = "Commit",
      .reasons = {Reason::kHistoryDropped},
      .run = show_commit,
  });
  table.push_back({
      .name = "operation_status",
      .command = "operation status",
      .summary = "Settle a write whose outcome is unknown",
      .details = "After recovery_required, says for good whether the write committed. One that is "
                 "reported as aborted can no longer land, and is safe to send again.",
      .example = "omnigraph operation status \"$OPERATION_ID\" --store s3://bucket/tasks.omni",
      .tool = true,
      .filters = true,
      .needs = {Action::kRead},
      .fields = {{.name = "operation_id",
                  .help = "The id that the error reported.",
                  .required = true,
                  .positional = true},
                 {.name = "read_only",
                  .type = FieldType::kBool,
                  .help = "Refuse if the outcome is still open, since settling it is a write."}},
      .routes = {{"GET", "/operations/{operation_id}", "getOperationStatus"}},
      .result = "{operation_id: string, state: 'committed'|'aborted', commit: Commit?}",
      .reasons = {Reason::kHistoryDropped, Reason::kRecoveryRequired},
      .run = show_operation_status,
      .describe = describe_operation_status,
  });
}

}  // namespace omnigraph
