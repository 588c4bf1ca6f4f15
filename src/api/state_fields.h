#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "api/operation.h"
#include "branch/commit.h"

// How a request names the state of the graph that it is about.
namespace omnigraph {

// `branch`, by default main.
Field branch_field(std::string_view help);

// `source`, and `target`, by default main.
std::vector<Field> branch_pair_fields();

// `branch`, `snapshot` and `at`, and the state that they name, which the caller must be allowed.
std::vector<Field> state_fields();
Result<BranchStatePtr> read_state(const Context& context, const Request& request);

// The same, with what the caller may see of it.
struct VisibleState {
  BranchStatePtr state;
  Visibility visible;

  SchemaPtr schema() const { return visible.narrow(state->snapshot.shared_schema()); }
};
Result<VisibleState> read_visible_state(const Context& context, const Request& request,
                                        Action action = Action::kRead);

// Text that cannot be a commit's id is kNotFound, like an unknown one.
Result<Ulid> parse_commit_id(std::string_view text);

// For acting on a commit, which may be a proposal that has expired or been dropped. A refusal looks
// like an unknown id, so that it tells nothing about what has been proposed.
Result<Commit> find_allowed_commit(const Context& context, std::string_view id,
                                   const std::function<Status(const Commit&)>& allow);

}  // namespace omnigraph
