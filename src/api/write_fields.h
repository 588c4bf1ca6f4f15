#pragma once

#include <string_view>
#include <vector>

#include "api/operation.h"
#include "branch/write.h"

// What every request that commits may ask for.
namespace omnigraph {

// Preconditions, `idempotency_key`, `on_conflict`, `timeout` and `message`.
std::vector<Field> write_fields();
// For a write that makes no commit of its own. Every write takes -m, so that a wrapper can add it
// to all.
Field unkept_message_field();
// Those, with the context's actor and write_rights(). The idempotency digest covers the operation
// and every field that is not incidental, but not Context::input. Authorises nothing.
Result<WriteOptions> read_write_options(const Context& context, const Request& request,
                                        std::string_view branch, Action action = Action::kChange);
// The same, for a caller that has worked out the rights.
Result<WriteOptions> read_write_options(const Context& context, const Request& request,
                                        std::string_view branch, WriteRights rights);

}  // namespace omnigraph
