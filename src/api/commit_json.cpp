#include "api/commit_json.h"

#include <utility>

namespace omnigraph {

Json commit_json(const Commit& commit) {
  const auto id_json = [](const std::optional<Ulid>& id) { return id ? Json(id->text()) : Json(); };
  Json::Object members;
  members.reserve(13);
  members.emplace_back("graph_commit_id", commit.id.text());
  members.emplace_back("manifest_version", commit.version);
  members.emplace_back("graph_manifest_version", commit.version);
  members.emplace_back("manifest_branch", commit.branch);
  members.emplace_back("graph_branch", commit.branch);
  members.emplace_back("parent_commit_id", id_json(commit.parent));
  members.emplace_back("merged_parent_commit_id", id_json(commit.merged_parent));
  members.emplace_back("actor_id", commit.actor);
  members.emplace_back("created_at", commit.created_at.count());
  members.emplace_back("message", commit.message);
  members.emplace_back("operation_id", commit.operation_id);
  const ProposalName* proposal = commit.published_as ? nullptr : commit.proposal.get();
  const bool is_unattached = proposal != nullptr && proposal->kind == ProposalKind::kUnattached;
  members.emplace_back("kind", proposal == nullptr ? "published"
                               : is_unattached     ? "unattached"
                                                   : "unpublished");
  members.emplace_back("published", proposal == nullptr);
  if (is_unattached) {
    members.emplace_back("root_commit_id",
                         (proposal->chain ? proposal->chain->root : commit.id).text());
  }
  if (commit.published_as) members.emplace_back("published_commit_id", commit.published_as->text());
  if (commit.publisher) members.emplace_back("published_by", *commit.publisher);
  return members;
}

Json redacted_commit_json(const Commit& commit) {
  Json shown = commit_json(commit);
  shown.set("actor_id", nullptr).set("message", nullptr).set("redacted", true);
  shown.erase("published_by");
  return shown;
}

Commit without_hidden_message(const Context& context, Commit commit) {
  if (!context.authorizer || !commit.message || commit.actor == context.actor) return commit;
  const Result<Visibility> seen =
      context.visibility({.action = Action::kRead, .branch = commit.branch, .is_probe = true});
  if (!seen || !seen->is_everything()) commit.message.reset();
  return commit;
}

Json commit_json_for(const Context& context, const Commit& commit) {
  if (!context.allow({Action::kRead, commit.branch})) return redacted_commit_json(commit);
  return commit_json(without_hidden_message(context, commit));
}

}  // namespace omnigraph
