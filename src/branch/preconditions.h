#pragma once

#include "branch/write.h"

namespace omnigraph {

// kPreconditionFailed for the first that does not hold. An empty value or an unknown table is
// kInvalidInput, whatever else fails. So is a table that is not `visible`.
Status check_preconditions(const Preconditions& preconditions, const BranchState& state,
                           const Visibility& visible = {});

}  // namespace omnigraph
