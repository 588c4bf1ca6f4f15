#pragma once

#include <string>
#include <vector>

#include "api/operation.h"
#include "history/feed/changes.h"

// What the operations that list changes declare, read and print in the same way.
namespace omnigraph {

// `kind`, `type` and `op`.
std::vector<Field> change_filter_fields();
ChangeFilter read_change_filter(const Request& request);

// Those, with `limit` and `encoding`.
std::vector<Field> change_page_fields();
Result<PageRequest> read_page_request(const Context& context, const Request& request);
Field page_token_field();
// Context::visibility() for reads, within `limit`. The context must outlive it.
VisibilityOn visibility_on_branches(const Context& context, Visibility limit = {});

// For Operation::describe: one line for each of the result's `schema_steps`, and of its `changes`.
std::string describe_schema_steps(const Json& steps);
std::string describe_changes(const Json& result);
// "01J… on main by ann at 2026-03-01T08:00:00.000Z: message"
std::string describe_cause(const Json& cause);
// "status: "open" -> "done"" for each property that differs between `before` and `after`.
std::string describe_images(const Json& change);

}  // namespace omnigraph
