#include "api/commit_json.h"

#include <concepts>
#include <type_traits>
#include <utility>

#include "base/json_out.h"

namespace omnigraph {
namespace {

// Calls add(name, value) for each member.
template <typename Add>
void list_commit_members(const Commit& commit, const Add& add) {
  const auto add_id = [&](std::string_view name, const std::optional<Ulid>& id) {
    id ? add(name, id->text()) : add(name, nullptr);
  };
  const auto add_text = [&](std::string_view name, const std::optional<std::string>& text) {
    text ? add(name, *text) : add(name, nullptr);
  };
  add("graph_commit_id", commit.id.text());
  add("manifest_version", commit.version);
  add("graph_manifest_version", commit.version);
  add("manifest_branch", commit.branch);
  add("graph_branch", commit.branch);
  add_id("parent_commit_id", commit.parent);
  add_id("merged_parent_commit_id", commit.merged_parent);
  add_text("actor_id", commit.actor);
  add("created_at", commit.created_at.count());
  add_text("message", commit.message);
  add("operation_id", commit.operation_id);
  const ProposalName* proposal = commit.published_as ? nullptr : commit.proposal.get();
  const bool is_unattached = proposal != nullptr && proposal->kind == ProposalKind::kUnattached;
  add("kind", proposal == nullptr ? "published" : is_unattached ? "unattached" : "unpublished");
  add("published", proposal == nullptr);
  if (is_unattached) add_id("root_commit_id", proposal->chain ? proposal->chain->root : commit.id);
  if (commit.published_as) add_id("published_commit_id", commit.published_as);
  if (commit.publisher) add_text("published_by", commit.publisher);
}

}  // namespace

Json commit_json(const Commit& commit) {
  Json::Object members;
  members.reserve(13);
  list_commit_members(commit, [&]<typename T>(std::string_view name, T&& value) {
    members.emplace_back(name, std::forward<T>(value));
  });
  return members;
}

Json raw_commit_json(const Commit& commit) {
  std::string text;
  JsonOut out(text);
  char separator = '{';
  list_commit_members(commit, [&]<typename T>(std::string_view name, const T& value) {
    out.put(std::exchange(separator, ','));
    out.put_string(name);
    out.put(':');
    if constexpr (std::is_null_pointer_v<T>) {
      out.put("null");
    } else if constexpr (std::same_as<T, bool>) {
      out.put(value ? "true" : "false");
    } else if constexpr (std::integral<T>) {
      out.put_integer(value);
    } else {
      out.put_string(value);
    }
  });
  out.put('}');
  return Json::Raw{std::move(out.flush())};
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
