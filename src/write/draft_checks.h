#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/error.h"
#include "write/draft_writer.h"

// The constraints that span rows, checked for the rows that a DraftWriter wrote.
namespace omnigraph {

struct ViolationList {
  size_t limit = 0;
  std::vector<Violation> found;

  bool is_full() const { return found.size() >= limit; }
  void add(Violation violation) {
    if (!is_full()) found.push_back(std::move(violation));
  }
};

// Ascending.
Result<std::vector<Ordinal>> distinct_live_rows(const Table& table, std::vector<Ordinal> ordinals);

// Reads live rows a row group at a time. `visit` may edit the snapshot, but not the rows still to
// come.
Status for_each_row(const Snapshot& snapshot, const EntityType& type,
                    std::span<const Ordinal> ordinals,
                    const std::function<Status(Ordinal, Row&)>& visit);

// Takes ordinals with repeats, live or not.
Status find_cardinality_violations(const Snapshot& snapshot, const EntityType& edge,
                                   const std::vector<Ordinal>& sources, ViolationList& list);

// A denial if one of the written rows could newly collide in a @unique that is hidden from the
// draft's caller, whether or not it does: a collision would show that two hidden values are equal.
// Takes ordinals with repeats, live or not.
Status check_no_hidden_unique_is_tested(const Draft& draft, TypeId type_id,
                                        const std::vector<Ordinal>& written);

// The violation's message, unless that would tell of something which is not `seen`.
Result<std::string> message_for_caller(const Snapshot& snapshot, const VisibleSchema& seen,
                                       const Violation& violation);

}  // namespace omnigraph
