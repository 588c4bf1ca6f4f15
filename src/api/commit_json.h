#pragma once

#include <optional>
#include <string>
#include <utility>

#include "api/context.h"
#include "base/json.h"
#include "branch/commit.h"
#include "branch/write.h"

// How a commit appears in a result.
namespace omnigraph {

Json commit_json(const Commit& commit);
// The same as text, which is quicker to make, for a result that is only sent on.
Json raw_commit_json(const Commit& commit);
// Without who made it and why, for a caller who may read a branch that starts from this commit but
// not the branch that it was made on.
Json redacted_commit_json(const Commit& commit);
// A message may tell of anything and cannot be filtered. So this leaves out that of another actor's
// commit, unless the caller sees every type and property on the commit's branch.
Commit without_hidden_message(const Context& context, Commit commit);
// As much of the commit as the caller may see.
Json commit_json_for(const Context& context, const Commit& commit);

// Adds `actor_id`, `commit` and, for a replay, `replayed` to a write's result.
template <typename Outcome = WriteOutcome>
Json with_commit(Json result, const std::optional<std::string>& actor, const Outcome& outcome,
                 Json (*show)(const Commit&) = commit_json) {
  result.set("actor_id", actor);
  result.set("commit", outcome.commit ? show(*outcome.commit) : Json());
  if (outcome.replayed) result.set("replayed", true);
  return result;
}

template <typename Outcome = WriteOutcome>
Json with_commit(Json result, const Context& context, const Outcome& outcome) {
  return with_commit(std::move(result), context.actor, outcome);
}

}  // namespace omnigraph
