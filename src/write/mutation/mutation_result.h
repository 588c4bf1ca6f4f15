#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "query/call/result.h"

namespace omnigraph {

// The rows of a write's answer, in the caller's encoding. They are spelt before the commit, so that
// rows which do not fit in memory refuse the write, and a replay gives the very same bytes.
struct SpeltRows {
  static Result<SpeltRows> of(const QueryResult& rows, Encoding encoding);
  void add_to(Json& result) &&;

  std::vector<std::string> columns;
  std::string text;  // an array with an object for each row
  // With Encoding::kTagged, for a client that builds typed columns: an object with each column's
  // type. That is a name such as "Vector(3)", an array of the items' type, or an object of members.
  Json row_type;
  // Why a replay has an empty array in place of the rows.
  bool is_withheld = false;
  bool is_purged = false;
};

struct MutationResult {
  Json to_json() &&;
  static MutationResult from_json(const Json& record);

  std::string query_name;
  uint64_t affected_nodes = 0;
  uint64_t affected_edges = 0;
  // Of `returning`. If the mutation ran earlier or in another process, it has only `spelt`.
  std::optional<QueryResult> rows;
  std::optional<SpeltRows> spelt;
  std::vector<std::string> json_columns;
};

}  // namespace omnigraph
