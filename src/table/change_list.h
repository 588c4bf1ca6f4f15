#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "table/change_kind.h"
#include "table/table_contents.h"

// A commit's changes one by one. See docs/formats/changes.md.
namespace omnigraph {

// Its views point into the bytes that it came from.
struct Change {
  ChangeKind kind = ChangeKind::kTouch;
  TypeId table{};             // unset for a schema
  Ordinal ordinal = 0;        // of a row, or the limit that is reserved
  std::string_view bytes;     // a row or a schema
  bool in_bulk = false;       // of kRedacted: rows of which no id is left may differ
  bool rows_changed = false;  // of kAdopt, which then moves the table's version
  Ulid last_commit;           // of kAdopt
  // Of kRestack and kAdopt. Of kAddSegment, only the segment and any range of ids.
  TableContents contents;

  bool is_row() const { return kind <= ChangeKind::kEraseRow; }
  // Whether the table's ordinals mean other rows from here on.
  bool starts_afresh() const { return kind == ChangeKind::kClear || kind == ChangeKind::kAdopt; }
};

// The only parser of the format. It does not look inside rows.
class ChangeReader {
 public:
  explicit ChangeReader(std::string_view changes) : in_(changes) {}

  // False at the end, and at a change that is malformed.
  bool next(Change& change);
  // Afterwards: kCorrupt, naming `object`, unless the end was reached.
  Status finish(std::string_view object) const;

 private:
  ByteReader in_;
  std::optional<TypeId> selected_;
};

// Also checks that rows are well-formed. Failures are kCorrupt, naming `object`.
Result<std::vector<Change>> split_changes(std::string_view changes, std::string_view object);

class ChangeJoiner {
 public:
  void add(const Change& change);
  std::string take() && { return std::move(changes_); }

 private:
  std::string changes_;
  std::optional<TypeId> selected_;
};

}  // namespace omnigraph
