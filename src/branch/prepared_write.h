#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "branch/base_changes.h"
#include "branch/context.h"
#include "branch/pin.h"
#include "branch/write.h"
#include "table/table_reads.h"

namespace omnigraph {

// Whether the table holds what deleted rows leave behind. Writes to all types meet there, so these
// tables are compared key by key, and not as a whole.
inline bool is_tombstone_table(TypeId table) {
  return table == kDeletedStreamTable || table == kDetachedMarksTable;
}

// Whether `now` has a commit that voids work done on `base`, which read `tables`. Reads no storage.
bool is_overtaken(const BranchState& base, const BranchState& now, Reliance relies_on,
                  std::span<const TypeId> tables);

// The outcome of a Prepare that ran aside, ready to follow a later commit than its base. It may
// follow any state in which the tables that it read and wrote are as they were, since the Prepare
// would do just the same there.
class PreparedWrite {
 public:
  // `base` is the draft's, and `read` is what the Prepare looked at. The draft must have passed
  // check_write_rights().
  PreparedWrite(BranchStatePtr base, Draft draft, WriteResult result, TablesRead read);

  bool exceeds(WriteSize size) const;
  bool writes_tombstones() const;
  // Whether ordinals that it gave to new rows have been given out since.
  bool lost_its_ordinals(const Snapshot& now) const;
  // False if a node that it may have used as an edge's end is gone by `now`. That costs what has
  // happened to those nodes since the last call, so calling it aside spares the committer.
  bool follow_endpoints_to(BranchStatePtr now);
  // Stores the written tables as segments, so that neither the committer nor any reader of the log
  // has to replay their rows.
  Status write_segments(GraphContext& context);

  // Puts the changes into `draft`, which has none yet, and gives the result. None if they no longer
  // fit its base; the draft is then as it was. Costs what has been committed since.
  Result<std::optional<WriteResult>> install(Draft& draft) const;

 private:
  // False if the write has been overtaken.
  Result<bool> put_changes(Draft& draft, WriteResult& result) const;
  bool keeps_its_endpoints(const BranchState& now) const;
  void adopt_tables(SnapshotEditor& editor) const;
  Result<bool> keep_tombstones_of_others(TypeId table, const BaseChanges& changes,
                                         Draft& draft) const;
  bool has_read(TypeId table) const;
  bool has_written(TypeId table) const;

  BranchStatePtr base_;
  BranchStatePtr endpoints_seen_in_;
  Snapshot after_;
  CommitLabel label_;                   // provisional
  std::optional<std::string> changes_;  // until they are in segments
  TablesRead read_;
  std::vector<TypeId> written_;
  Reliance relies_on_;
  BranchStatePtr merged_source_;
  std::optional<std::vector<BlobObject>> new_blobs_;
  std::vector<CommitStep> steps_;
  WriteResult result_;
  std::optional<LoadPin> pin_;
};

}  // namespace omnigraph
