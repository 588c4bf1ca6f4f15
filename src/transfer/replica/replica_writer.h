#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "branch/graph.h"
#include "branch/purge_record.h"
#include "transfer/replica/feed_step.h"

namespace omnigraph {

// Makes a branch follow a feed. The branch records how far it has come, in the same append as each
// step, and refuses a step that does not go on from there: see docs/formats/ancestry.md.
class ReplicaWriter {
 public:
  // `after` is the commit of the source that the branch holds now, whatever it has recorded.
  ReplicaWriter(Graph& graph, WriteOptions options, std::optional<Ulid> after = {})
      : graph_(graph), options_(std::move(options)), after_(after) {}

  // True if it made a commit, which takes the original's message. A block that is applied again is
  // a replay, as under an idempotency key.
  Result<bool> apply(const FeedStep& step);
  // Comes before a purge is repeated. From then on no branch takes a block that was read before the
  // source's purge of that epoch, so another follower cannot bring the data back.
  Status refuse_blocks_read_before(uint64_t purge);
  // The commit that the branch was taken to hold, if neither it nor the caller could say.
  std::optional<Ulid> assumed_start() const { return assumed_start_; }

 private:
  struct Position {
    Ulid commit;
    uint64_t run =
        0;  // changes when a caller sets the commit, so that no earlier block is a replay
  };

  Result<WriteOutcome> commit_change_block(const FeedStep& step);
  Status pass_over(const FeedStep& step);
  Result<std::optional<Position>> find_position(const Snapshot& snapshot, const FeedStep& step);
  Result<Position> first_position(const Snapshot& snapshot, const FeedStep& step);
  Status record(SnapshotEditor& editor, const FeedStep& step, Position position) const;
  Status run_upkeep(std::string_view branch, const std::function<Status(SnapshotEditor&)>& edit);
  // The replica's purges, if the step's block is of a commit that one may have changed.
  Result<std::span<const PurgeRecord>> purges_after(const FeedStep& step);

  Graph& graph_;
  WriteOptions options_;
  std::optional<Ulid> after_;  // until a step has been taken
  uint64_t new_run_ = graph_.environment().random();
  std::optional<Ulid> assumed_start_;
  std::optional<std::vector<PurgeRecord>> purges_;  // read when first needed
};

}  // namespace omnigraph
