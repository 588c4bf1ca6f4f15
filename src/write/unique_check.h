#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/limits.h"
#include "segment/table_layout.h"
#include "write/draft_checks.h"
#include "write/fingerprint_map.h"

// @unique, for every kind of write. A few rows are looked up in the index. For many, one scan of
// the tuples' fingerprints is cheaper, and gives the same violations. A load that sets its bad
// rows aside chooses them beforehand (transfer/load/row_screen.h), and the rest are checked here.
namespace omnigraph {

// Beyond this, a scan's fingerprints wait in a temporary file.
inline constexpr size_t kUniqueScanBytes = 256 * kMiB;

// Two tuples are the same if their keys in the rule's index are, so a scan and a look-up agree. A
// tuple with a null has no key, and is like no other. `cell_of(i)` gives member i.
template <typename CellOf>
std::optional<Fingerprint> tuple_fingerprint(const IndexDefinition& index, const CellOf& cell_of,
                                             uint64_t seed, uint32_t row, std::string& scratch) {
  const std::optional<std::string_view> key = index.key(cell_of, scratch);
  return key ? std::optional(Fingerprint::of(*key, seed, row)) : std::nullopt;
}

// The rows that have the same tuple, in which an edge's ends are ordinals.
Result<std::vector<Ordinal>> tuple_holders(const Table& table, const Members& members,
                                           std::span<const Value> tuple);

// kConstraintViolation if a row other than `self` has one of the @unique tuples of `row`.
Status check_uniques(const Table& table, Ordinal self, const Row& row);

// Lists, ascending, the written rows that share a tuple with any other row. `written` may have
// repeats, and rows that are gone.
Status find_unique_violations(const Snapshot& snapshot, const EntityType& type,
                              std::vector<Ordinal> written, ViolationList& list,
                              size_t memory_bytes = kUniqueScanBytes);

// For a rule that stored rows have not been checked against: up to `limit` rows that repeat the
// tuple of an earlier one. It needs no index. `count`, if not null, gets the number of them all.
Result<std::vector<Violation>> check_stored_unique(const Snapshot& snapshot, const EntityType& type,
                                                   const Members& members, size_t limit,
                                                   uint64_t* count = nullptr);

}  // namespace omnigraph
