#pragma once

#include "branch/context.h"

namespace omnigraph {

// While a rewrite of history takes in the last entries, nothing may be appended behind its fences.
// This returns the latest retention record once that is not a pause begun at `epoch`. It ends a
// pause that has lapsed, which makes its rewrite start again. kOverloaded at the deadline.
Result<RetentionPtr> wait_out_pause(GraphContext& context, uint64_t epoch,
                                    const Patience& patience);

// The same for whichever pause there is now.
Result<RetentionPtr> wait_out_any_pause(GraphContext& context, const Interrupt& interrupt);

}  // namespace omnigraph
