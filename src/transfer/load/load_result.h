#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "lang/schema/schema.h"
#include "transfer/load/row_faults.h"

namespace omnigraph {

struct LoadedTable {
  EntityKind kind = EntityKind::kNode;
  std::string name;
  uint64_t rows = 0;
};

struct LoadResult {
  Json to_json() const;
  static LoadResult from_json(const Json& record);

  std::vector<LoadedTable> tables;  // nodes, then edges, each by name
  bool branch_created = false;

  // With LoadOptions::rejects_bytes.
  std::optional<uint64_t> rejected;
  std::vector<FaultTally> faults;
  std::optional<std::string> rejects;  // the file; none in a replay if it was too large to keep
};

}  // namespace omnigraph
