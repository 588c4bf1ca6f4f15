#include <optional>
#include <string>
#include <vector>

#include "api/allowed_change.h"
#include "api/commit_json.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "base/strings.h"
#include "branch/proposals.h"
#include "history/merge/publish.h"

namespace omnigraph {
namespace {

// Nothing is done to a published commit, so a reader may be told that it is one.
// The right to propose includes taking one's own proposals back.
Result<Commit> controlled_commit(const Context& context, const Request& request, Action action) {
  return find_allowed_commit(context, request.text("commit_id"), [&](const Commit& commit) {
    if (!commit.proposal && context.allow({Action::kRead, commit.branch})) return Status();
    const bool is_own = commit.proposal && commit.actor && commit.actor == context.actor;
    if (action == Action::kCommitDrop && is_own &&
        context.is_allowed({Action::kPropose, commit.branch}))
      return Status();
    return context.allow({.action = action, .target_branch = commit.branch});
  });
}

Result<Json> publish_named_commit(Context& context, const Request& request) {
  const Commit commit = OG_TRY(controlled_commit(context, request, Action::kCommitPublish));
  const auto allow_schema_change = [&] {
    return context.allow({.action = Action::kSchemaApply, .target_branch = commit.branch});
  };
  PublishOptions options{.allow_schema_change = allow_schema_change,
                         .publisher = context.actor,
                         .interrupt = context.interrupt};
  options.rights = OG_TRY(write_rights(context, commit.branch, Action::kCommitPublish));
  options.rights.actor = context.actor;
  return commit_json_for(context, OG_TRY(publish_commit(context.graph(), commit, options)));
}

Result<Json> drop_named_commit(Context& context, const Request& request) {
  const Commit commit = OG_TRY(controlled_commit(context, request, Action::kCommitDrop));
  OG_TRY(drop_proposal(context.graph(), commit, context.interrupt));
  return Json::object();
}

Field proposal_id_field(std::string_view help) {
  return {.name = "commit_id", .help = help, .required = true, .positional = true};
}

}  // namespace

void add_proposal_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "commit_publish",
      .command = "commit publish",
      .summary = "Put an unpublished commit on its branch",
      .details = "Fails with precondition_failed if the branch has moved since it was proposed. "
                 "Gives the branch's new commit, and the same one if it is sent again.",
      .example = "omnigraph commit publish 01JF3Z8Q5M0000010000000400 --store tasks.omni",
      .writes = true,
      .tool = true,
      .filters = true,
      .needs = {Action::kCommitPublish},
      .fields = {proposal_id_field("The unpublished commit."), unkept_message_field()},
      .routes = {{"POST", "/commits/{commit_id}/publish", "publishCommit"}},
      .result = "Commit",
      .reasons = {Reason::kPreconditionFailed, Reason::kWrongCommitKind, Reason::kHistoryDropped},
      .run = publish_named_commit,
      .describe =
          [](const Json& result) {
            return fmt::format("published on {} as commit {}, version {}\n",
                               plain(result["graph_branch"]), plain(result["graph_commit_id"]),
                               plain(result["graph_manifest_version"]));
          },
  });
  table.push_back({
      .name = "commit_drop",
      .command = "commit drop",
      .summary = "Discard an unpublished or unattached commit",
      .details = "For good, and with every unattached commit that is built on it.",
      .example = "omnigraph commit drop 01JF3Z8Q5M0000010000000400 --store tasks.omni",
      .writes = true,
      .tool = true,
      .filters = true,
      .needs = {Action::kCommitDrop, Action::kPropose},
      .fields = {proposal_id_field("The commit to discard."), unkept_message_field()},
      .routes = {{.method = "DELETE",
                  .path = "/commits/{commit_id}",
                  .id = "dropCommit",
                  .has_no_content = true}},
      .result = "object",
      .reasons = {Reason::kWrongCommitKind, Reason::kHistoryDropped},
      .run = drop_named_commit,
      .describe = [](const Json&) { return std::string("dropped the commit\n"); },
      .destroys = [](const Request& request) -> std::optional<std::string> {
        return "drop commit " + in_quotes(request.text("commit_id"));
      },
  });
}

}  // namespace omnigraph
