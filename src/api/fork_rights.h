#pragma once

#include <string_view>

#include "api/context.h"

namespace omnigraph {

// Whether the caller may make `branch` from a state of `from`, which is its head unless `state` is
// given. The new branch holds every row of that state, so the caller must be allowed to read them,
// and must not have rights to more types or properties there.
Status allow_fork(const Context& context, std::string_view from, std::string_view branch,
                  BranchStatePtr state = nullptr);

}  // namespace omnigraph
