#pragma once

#include <cstdint>

#include "base/error.h"
#include "base/interrupt.h"
#include "branch/write.h"
#include "history/merge/baseline.h"
#include "history/merge/conflicts.h"
#include "history/merge/row_merge.h"

namespace omnigraph {

// The schema of a three-way merge into `target`.
Result<SchemaPtr> merged_schema(Baseline& base, const SchemaPtr& source, const SchemaPtr& target);

enum class Tokens : uint8_t {
  kMerge,  // stream tokens are merged like the rows
  kMove,   // as in any other write, so that no earlier token comes back
};

struct ThreeWayMerge {
  Baseline& base;
  const Snapshot& source;
  const MarkMerger& marks;
  SchemaPtr schema;  // from merged_schema()
  MergeRules rules;
  const ConflictReview& review;
  Tokens tokens = Tokens::kMerge;
  Interrupt interrupt;
  bool may_lose_values = false;  // that the source wrote to properties which the target dropped
};

// Makes on the draft, which has no changes yet, those that the source has made since the base, and
// checks the constraints on the result. Of the target it reads only the rows that the source
// changed, and those that it must convert or check. If it reports open conflicts, the draft must
// be discarded.
Result<ConflictReport> merge_three_ways(const ThreeWayMerge& merge, Draft& draft);

}  // namespace omnigraph
