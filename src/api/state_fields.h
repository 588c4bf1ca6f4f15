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
Result<BranchStatePtr> read_state(const Context& context, const Request& request,
                                  Action action = Action::kRead);
// What the caller may see of the state that read_state() gave.
Result<Visibility> visibility_of(const Context& context, const Request& request,
                                 const BranchState& state, Action action = Action::kRead);
// Its schema, narrowed to that.
Result<SchemaPtr> visible_schema(const Context& context, const Request& request,
                                 const BranchState& state);

// Text that cannot be a commit's id is kNotFound, like an unknown one.
Result<Ulid> parse_commit_id(std::string_view text);

// For acting on a commit, which may be a proposal that has expired or been dropped. A refusal looks
// like an unknown id, so that it tells nothing about what has been proposed.
Result<Commit> find_allowed_commit(const Context& context, std::string_view id,
                                   const std::function<Status(const Commit&)>& allow);

}  // namespace omnigraph
