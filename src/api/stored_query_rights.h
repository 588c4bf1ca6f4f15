#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "api/context.h"
#include "api/request.h"
#include "db/stored_queries.h"

// Who may run a stored query: an actor with `invoke_query`, within its own rights to read and
// change; or an actor of a rule that names the query, which then needs no others.
namespace omnigraph {

// For a query that runs within the caller's own rights. A refusal looks like an unknown name, so
// that it tells nothing about what is stored.
Result<std::shared_ptr<CompiledSource>> stored_source(const Context& context, std::string_view name,
                                                      std::string_view branch);

// The same for a request of the operation invoke_query. Sets Context::granted_query if a rule names
// the query for that branch, the request asks for nothing that could take the query further, and
// the caller's own rights would not take it further either.
Result<std::shared_ptr<CompiledSource>> invoked_source(Context& context, const Request& request);

// Both in the order of their names. The first gives those that the caller can run on some branch.
// The second looks at no query but `only`, unless that is empty.
std::vector<const StoredQueries::Entry*> usable_stored_queries(const Context& context);
Result<std::vector<const StoredQueries::Entry*>> listed_stored_queries(const Context& context,
                                                                       std::string_view only);

}  // namespace omnigraph
