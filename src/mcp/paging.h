#pragma once

#include <functional>
#include <string>
#include <vector>

#include "api/operation.h"
#include "api/pending_rows.h"

// Keeps every answer to what suits a model. Nothing is kept between pages, so any server can give
// the next: the result is made again, and a digest shows that it came out the same. A read runs
// again on its commit and, unless it is stored, at its time, a committed write is replayed by its
// idempotency key, and any other write is rehearsed as a dry run.
namespace omnigraph {

struct ToolAnswer {
  Json body;  // a result or an error's body, of at most kPageBytes
  bool is_error = false;
};

struct PagedCall {
  const Operation& operation;
  bool writes = false;  // more exactly than the operation says it
  // `rows` is for Streams::rows.
  std::function<Result<Json>(Json fields, RowSink* rows)> call;
  std::function<std::string()> new_idempotency_key;
};

// The arguments that paging adds to a tool: `page` and `page_size`, where they have a use.
std::vector<Field> paging_fields(const Operation& operation, bool writes);

// Takes paging_fields() out of the arguments, and calls with the rest.
ToolAnswer call_for_page(const PagedCall& call, Json arguments);

// For a failure that has no further pages.
ToolAnswer tool_refusal(const Error& error);

}  // namespace omnigraph
