#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "db/database.h"

// The operations `query` and `mutate` for a caller in this process, whom no policy limits. Making
// a Request and a result in JSON costs more than a look-up does, so a call that has no options goes
// without the first, and leaves the second until it is wanted.
namespace omnigraph {

// A request with only these fields, and the encoding `tagged`.
struct PlainCall {
  std::string_view query;
  Json parameters;        // an object, or null
  std::string_view name;  // empty if it was not given
  std::string_view branch = "main";
  std::optional<std::string> actor;
  Interrupt interrupt;  // only for a write
};

// What a read's result is made from. It holds nothing of the graph open.
struct ReadReply {
  ReadReply(const QueryAnswer& answer, std::string_view branch_read);

  // With an empty array for the rows.
  Json json() const;

  std::shared_ptr<const PreparedQuery> query;
  std::string branch;
  Ulid commit_id;
  Version version;
  std::vector<Version> table_versions;  // of query->tables()
  uint64_t row_count;
  bool is_approximate;
  int64_t now_milliseconds;
};

// What a mutation's result is made from.
struct WriteReply {
  Json json() &&;

  MutationOutcome outcome;
  std::string branch;
  std::optional<std::string> actor;
};

// These fail as the operations do. They give none, having done nothing, for GQ that only the
// operations can run, such as a statement. A read also gives none unless it has all its rows in one
// batch within a millisecond, so its caller needs no way to interrupt it.
Result<std::optional<QueryAnswer>> plain_read(const Database& database, const PlainCall& call);
Result<std::optional<WriteReply>> plain_write(const Database& database, const PlainCall& call);

}  // namespace omnigraph
