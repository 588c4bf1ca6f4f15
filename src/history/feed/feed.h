#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "branch/graph.h"
#include "branch/purge_record.h"
#include "history/feed/changes.h"
#include "history/feed/cursor.h"

// The change feed: a branch's commits in first-parent order, each with the rows that it changed.
namespace omnigraph {

// `start` is "now", "beginning" or "after:COMMIT".
Result<Cursor> start_feed(Graph& graph, std::string_view branch, std::string_view start);
// Where the feed goes on after that state.
Cursor cursor_after(const BranchState& state);

// A commit, with as many of its changes as one page holds.
struct ChangeBlock {
  Commit commit;
  bool is_continued = false;  // an earlier page had its first changes, and `schema`
  std::optional<SchemaChange> schema;
  std::vector<RowChange> changes;
  bool precedes_purge = false;  // so it may lack what its schema demands
};
ChangeBlock make_change_block(const Commit& commit, const Diff& diff,
                              std::vector<RowChange> changes, bool is_continued);

struct FeedPage {
  std::vector<ChangeBlock> blocks;
  // Since the cursor's commit, oldest first. The blocks lack their data already.
  std::vector<PurgeRecord> purges;
  Cursor next;  // has a position if the last block is incomplete
  bool caught_up = false;
  Ulid after;       // the commit of the cursor that it was read from
  Ulid skipped_to;  // later than that, if a wait passed over commits that had no news
};

// One page, at a cost that depends neither on the cursor's depth nor on the size of the graph. A
// page that starts inside a commit ends with it. If there is no news (none that a filter
// keeps and the caller may see), waits up to `patience` for some. kHistoryDropped comes with
// `change_feed_gap`.
Result<FeedPage> poll_feed(Graph& graph, std::string_view branch, const Cursor& cursor,
                           const PageRequest& request, Microseconds patience = {});

// Whether the caller sees the type or the property that was purged. None if the schema lacks it.
std::optional<bool> shows_purge(const Visibility& visibility, const SchemaPtr& schema,
                                const PurgeRecord& purge);

// Adds `change_feed_gap` to a kHistoryDropped.
Error with_feed_gap(const Error& error, Ulid unreadable,
                    const std::optional<std::string>& cursor = {});

}  // namespace omnigraph
