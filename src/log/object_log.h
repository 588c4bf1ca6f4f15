#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/environment.h"
#include "log/log.h"
#include "storage/object_store.h"

namespace omnigraph {

// A branch's hint is rewritten at least every this many entries, and a cold reader looks that far
// past it in its first round trip.
inline constexpr Slot kHintEverySlots = 8;

// A log with one object per record, each created only if it is absent. `hint` is the content of the
// hint object (empty if there is none), for a caller that has just fetched it with other things.
std::unique_ptr<Log> open_object_log(std::shared_ptr<ObjectStore> store,
                                     std::shared_ptr<Environment> environment,
                                     const LogIdentity& identity,
                                     std::optional<std::string> hint = {});

}  // namespace omnigraph
