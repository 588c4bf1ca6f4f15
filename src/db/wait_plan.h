#pragma once

#include "db/database.h"
#include "db/waiting_room.h"

namespace omnigraph {

// What the waiting room needs to try a mutation again and again. The caller sets its `done`.
Result<Waiter> plan_wait(const Database& database, ScriptCall call, WriteOptions write,
                         const MutationOptions& options);

}  // namespace omnigraph
