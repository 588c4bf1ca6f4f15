#include "api/state_fields.h"

#include <utility>

#include "base/strings.h"
#include "branch/graph.h"
#include "branch/proposals.h"
#include "value/calendar.h"

namespace omnigraph {
namespace {

Result<Microseconds> parse_moment(std::string_view text) {
  if (const auto days = parse_date(text)) return std::chrono::days(*days);
  int64_t cut_nanoseconds = 0;
  const auto milliseconds = parse_datetime(text, &cut_nanoseconds);
  if (!milliseconds) return Failure(milliseconds.error().within("field 'at'"));
  // Commits are timed in microseconds, so a time that names none takes in its whole millisecond.
  return std::chrono::milliseconds(*milliseconds) +
         Microseconds(cut_nanoseconds > 0 ? cut_nanoseconds / 1000 : 999);
}

}  // namespace

Field branch_field(std::string_view help) {
  return {.name = "branch", .help = help, .fallback = "main", .value_name = "BRANCH"};
}

std::vector<Field> branch_pair_fields() {
  return {{.name = "source",
           .help = "The branch whose changes are wanted.",
           .required = true,
           .positional = true},
          {.name = "target",
           .help = "The branch that is to get them.",
           .fallback = "main",
           .flag = "into",
           .value_name = "BRANCH"}};
}

std::vector<Field> state_fields() {
  return {branch_field("The branch to read."),
          {.name = "snapshot",
           .help = "Read the graph as of this commit.",
           .excludes = {"branch", "at"},
           .value_name = "COMMIT"},
          {.name = "at",
           .help = "Read the branch as it was at this time (ISO 8601; UTC without an offset).",
           .value_name = "TIME"}};
}

Result<BranchStatePtr> read_state(const Context& context, const Request& request) {
  return OG_TRY(read_visible_state(context, request)).state;
}

Result<VisibleState> read_visible_state(const Context& context, const Request& request,
                                        Action action) {
  StateChoice choice{.branch = request.text("branch")};
  Visibility visible;
  if (request.has("snapshot")) {
    choice.commit = OG_TRY(parse_commit_id(request.text("snapshot")));
  } else {
    visible = OG_TRY(context.visibility_by_names({action, choice.branch}));
    if (request.has("at")) choice.time = OG_TRY(parse_moment(request.text("at")));
  }
  BranchStatePtr state = OG_TRY(context.database->state(choice));
  // Before it was made, a branch shows rows of its parent that it may never have held.
  if (choice.commit || (choice.time && state->commit.branch != choice.branch)) {
    visible = visible.within(OG_TRY(context.visibility_by_names({action, state->commit.branch})));
  }
  visible = OG_TRY(context.pinned_to_main(std::move(visible)));
  context.state_read = state;
  return VisibleState{std::move(state), std::move(visible)};
}

Result<Ulid> parse_commit_id(std::string_view text) {
  if (const auto id = Ulid::parse(text)) return *id;
  return fail(Reason::kNotFound, "commit {} not found: an id has {} digits and capital letters",
              in_quotes(text), Ulid::kTextSize);
}

Result<Commit> find_allowed_commit(const Context& context, std::string_view id,
                                   const std::function<Status(const Commit&)>& allow) {
  Result<Commit> commit = stored_commit(context.graph(), OG_TRY(parse_commit_id(id)));
  if (commit) {
    const Status allowed = allow(*commit);
    if (allowed) return commit;
    if (allowed.error().reason() != Reason::kForbidden) return Failure(allowed.error());
    if (context.log_denial) context.log_denial(allowed.error());
  } else if (commit.error().reason() != Reason::kNotFound) {
    return commit;
  }
  return fail(Reason::kNotFound, "commit {} not found{}", in_quotes(id),
              context.authorizer ? ", or not allowed to you" : "");
}

}  // namespace omnigraph
