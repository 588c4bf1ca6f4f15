#pragma once

#include <string_view>
#include <vector>

#include "api/operation.h"
#include "graph/write.h"

// What every request that commits may ask for.
namespace omnigraph {

// Preconditions, `idempotency_key`, `on_conflict`, `timeout` and `message`.
std::vector<Field> write_fields();
// Those, with the context's actor. The idempotency digest covers the operation and every field that
// is not incidental, but not Context::input. Authorises nothing.
Result<WriteOptions> read_write_options(const Context& context, const Request& request,
                                        std::string_view branch);

}  // namespace omnigraph
