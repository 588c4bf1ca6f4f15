#pragma once

#include <functional>

#include "api/operation.h"

namespace omnigraph {

// Calls an operation, and if its listing is paged, fetches the later pages too and joins them into
// one result. A request that names a page gets only that one, and a feed with a `limit` ends at the
// first cursor.
Result<Json> call_for_all_pages(const Request& request,
                                const std::function<Result<Json>(const Request&)>& call);

}  // namespace omnigraph
