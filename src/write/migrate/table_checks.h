#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "table/snapshot.h"
#include "write/draft_writer.h"

// Checks of rows that are already stored. Each scans only the columns that its rule names, and
// lists at most `limit` rows.
namespace omnigraph {

// A change of the schema that stored rows do not allow.
struct BrokenRule {
  std::string_view code;  // "OG-MF-104"
  std::string change;     // "make Task.owner required"
  uint64_t row_count = 0;
  std::vector<Violation> rows;  // the first of them
};

// Every rule of the type, up to the first that is broken.
Result<std::vector<Violation>> check_all_rules(const Snapshot& snapshot, const EntityType& type,
                                               size_t limit);

// About how many rows have to be checked when the snapshot's schema becomes `next`.
uint64_t rows_of_redefined_types(const Snapshot& snapshot, const Schema& next);

// Whether find_broken_rules() has any rows to read.
bool has_new_rules(const Schema& before, const Schema& after);
// Every rule of the snapshot's schema that `before` lacked, or that covers values which have been
// converted since. Types and properties match by id. `limit` is for each rule.
Result<std::vector<BrokenRule>> find_broken_rules(const Schema& before, const Snapshot& snapshot,
                                                  size_t limit);
// The same as one list of rows.
Result<std::vector<Violation>> check_new_rules(const Schema& before, const Snapshot& snapshot,
                                               size_t limit);

}  // namespace omnigraph
