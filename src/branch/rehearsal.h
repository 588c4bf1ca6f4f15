#pragma once

#include "branch/write.h"

namespace omnigraph {

// A draft on `base` that belongs to no log entry, and so has a provisional label. The arguments
// must outlive it.
Draft provisional_draft(const BranchState& base, const WriteOptions& options,
                        Environment& environment);

// Runs `prepare` and then the steps that it leaves for the commit, all on the one draft.
Result<WriteResult> prepare_in_place(const Prepare& prepare, Draft& draft);

struct Rehearsal {
  WriteResult result;
  Snapshot snapshot;
  bool would_commit = false;
};

// What the write would answer and leave if it followed `base`, preconditions included. It commits
// nothing, and no writer waits for it.
Result<Rehearsal> rehearse(const BranchState& base, const WriteOptions& options,
                           Environment& environment, const Prepare& prepare);

}  // namespace omnigraph
