#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "api/operation.h"
#include "graph/commit.h"
#include "graph/write.h"

// What many operations declare, read or print in the same way.
namespace omnigraph {

std::vector<Field> join_fields(std::initializer_list<std::vector<Field>> groups);

// `branch`, by default main.
Field branch_field(std::string_view help);
// `encoding`, which perform() puts into the context.
Field encoding_field();

// `branch`, `snapshot` and `at`, and the state that they name, which the caller must be allowed.
std::vector<Field> state_fields();
Result<BranchStatePtr> read_state(const Context& context, const Request& request,
                                  Action action = Action::kRead);

// Preconditions, `idempotency_key`, `on_conflict`, `timeout` and `message`.
std::vector<Field> write_fields();
// Those, with the context's actor. The idempotency digest covers the operation and every field that
// is not incidental, but not Context::input. Authorises nothing.
Result<WriteOptions> read_write_options(const Context& context, const Request& request,
                                        std::string_view branch);
// Adds `actor_id`, `commit` and, for a replay, `replayed` to a write's result.
Json with_commit(Json result, const Context& context, const WriteOutcome& outcome);
Json with_commit(Json result, const std::optional<std::string>& actor, const WriteOutcome& outcome);

// Text that cannot be a commit's id is kNotFound, like an unknown one.
Result<Ulid> parse_commit_id(std::string_view text);
Json commit_json(const Commit& commit);

// The items of an array; none for anything else.
std::span<const Json> items_of(const Json& value);
// For Operation::describe: a string as it is, nothing for null, anything else as JSON.
std::string plain(const Json& value);
// A line about what with_commit() added.
std::string describe_commit(const Json& result);
// "1 node", "2 nodes".
std::string counted(const Json& count, std::string_view noun);

}  // namespace omnigraph
