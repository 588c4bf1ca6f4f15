#pragma once

#include <map>
#include <utility>
#include <vector>

#include "base/error.h"
#include "branch/write.h"

namespace omnigraph {

// The rows that a mutation's updates and deletes matched, by type, with repeats.
using MatchedRows = std::map<TypeId, std::vector<Ordinal>>;

// What the first attempt at a plain update or delete matched. Keeping it copies no row: rows are
// compared only after a lost race.
class ReadSet {
 public:
  ReadSet(const Draft& draft, MatchedRows matched)
      : base_(draft.stored_base()),
        followed_others_(draft.before_group != nullptr),
        matched_(std::move(matched)) {}

  // Each is kReadSetConflict if a later attempt finds something else.
  Status check_schema(const Draft& draft) const;
  Status check_rows(const Draft& draft, const MatchedRows& matched) const;

 private:
  BranchState base_;
  // Whether it followed writes of its group. What it matched then rested on changes that were not
  // stored, so only a rival's change to one of those very rows counts.
  bool followed_others_;
  MatchedRows matched_;
};

}  // namespace omnigraph
