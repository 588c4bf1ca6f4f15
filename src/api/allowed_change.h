#pragma once

#include <string_view>

#include "api/context.h"
#include "branch/write.h"

// What the policy lets a write's caller see and change.
namespace omnigraph {

// What the caller may see and write when it does `action` to the branch: nothing, if it may not.
// Every write of an operation that `filters` must carry these.
Result<WriteRights> write_rights(const Context& context, std::string_view branch,
                                 Action action = Action::kChange);

// Context::allow() for changing the branch and for reading it, and write_rights(), with each
// question put to the policy once. Fails if the caller may not change the branch.
struct AllowedChange {
  WriteRights rights;
  Status may_read;
};
Result<AllowedChange> allow_change(const Context& context, std::string_view branch,
                                   bool is_proposal);

}  // namespace omnigraph
