#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/ids.h"
#include "history/feed/changes.h"

namespace omnigraph {

// A place in a listing of changes, which the caller keeps as opaque text. It is good in any
// process.
struct Cursor {
  enum class Purpose : uint8_t {
    kFeed = 1,
    kFeedPage = 2,
    kCommitPage = 3,
    kBranchDiffPage = 4,
    kPointDiffPage = 5,
  };

  Purpose purpose = Purpose::kFeed;
  BranchId branch{};
  Ulid commit;  // in a feed the last complete one; else the one being listed
  Ulid target;  // what a diff compares `commit` with
  std::optional<ChangePosition> position;
  // In a feed, the epoch of the latest purge that its reader has been told of.
  uint64_t last_purge = 0;

  std::string encode(const ChangeFilter& filter) const;
  // Refuses text that was made for another purpose or under another filter.
  static Result<Cursor> decode(std::string_view text, Purpose purpose, const ChangeFilter& filter);
};

// For a reader of a listing, who does not know the filter that it was made under.
struct FilteredCursor {
  Cursor cursor;
  uint64_t filter_digest = 0;
  uint64_t visibility = 0;
};
Result<FilteredCursor> read_any_cursor(std::string_view text, Cursor::Purpose purpose);
uint64_t digest_of_filter(const ChangeFilter& filter);

// kInvalidInput, starting "change cursor rejected:".
Failure reject_cursor(std::string_view cause);
// The cursor's reader would never hear of the rows that it has come to see, or has lost sight of.
Failure reject_other_visibility();

}  // namespace omnigraph
