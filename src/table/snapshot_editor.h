#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "segment/segment_ref.h"
#include "table/change_kind.h"
#include "table/snapshot.h"

namespace omnigraph {

// The commit that changes belong to. Tables that it changes take its version and its id.
struct CommitLabel {
  Version version = 0;
  Ulid id;
};

// Edits a snapshot and records the edits as the bytes that a commit stores. It checks no constraint
// and cascades nothing. A copy is a savepoint, and costs the changes so far.
class SnapshotEditor {
 public:
  SnapshotEditor(Snapshot base, CommitLabel label);

  // With the edits so far.
  const Snapshot& snapshot() const { return snapshot_; }
  // Empty if there are none. They do not depend on the label.
  const std::string& changes() const { return changes_; }

  // The id must be absent. kResourceLimit when the table has run out of ordinals.
  Result<Ordinal> add(TypeId type, const Row& row);
  // The ordinal must be live, and the row keep its id and endpoints.
  void replace(TypeId type, Ordinal ordinal, const Row& row);
  // The same for a row that has just been read, so that comparing with it is cheap. Large values
  // that are unchanged and in a segment are not recorded again.
  Status update(TypeId type, Ordinal ordinal, const Row& row);
  // The ordinal must be live; only the id and the endpoints of `row` are used.
  void erase(TypeId type, Ordinal ordinal, const Row& row);

  // Types that are new get empty tables, and those that are gone lose theirs. No row is rewritten.
  // A table's version moves when its type's definition does.
  void set_schema(SchemaPtr schema);
  // Removes every row and starts the ordinals afresh. No edge may still lead to them when the
  // commit ends.
  void clear(TypeId type);
  // Sets `count` ordinals aside for a segment and returns the first. Moves no version or last
  // commit, so it may be logged outside a commit.
  Result<Ordinal> reserve(TypeId type, uint64_t count);
  // Stacks a finished segment on the table. Its added rows have ordinals that were reserved or lie
  // at or past the limit; its replaced and deleted rows are live. If it has such rows, this first
  // writes the table's tail as a segment. kReadSetConflict if other rows have taken those ordinals,
  // which only a fast-forward or a cleared table can bring about.
  Status add_segment(TypeId type, const SegmentRef& segment, std::optional<IdRange> ids = {});
  // Takes over a table of another snapshot, by its segment list and a copy of its tail. Ordinals
  // come along, so node and edge tables must be adopted together unless their last commits are
  // equal. With `rows_changed` false the version stays.
  void adopt(const Table& table, bool rows_changed);
  // The same for a table that was written under a provisional label. It takes this commit's.
  void adopt_as_written(const Table& table);
  // Makes the changes that another editor recorded, on tables that were as these are now.
  Status replay(std::string_view changes);
  // Makes `to` hold the rows of `from`, which has the same columns, and clears `from`.
  void move_rows(TypeId from, TypeId to);
  // Gives the table this commit's version without changing it.
  void touch(TypeId type);
  // Before adopting tables of `other`, whose rows may need format 2: see raise_to_format_2().
  void inherit_format(const Snapshot& other);

 private:
  void raise_to_format_2();
  ByteWriter begin_change(ChangeKind kind, TypeId type);
  void adopt_as(TypeId type, const Table& table, bool rows_changed, Ulid last_commit);
  void write_row(TypeId type, Ordinal ordinal, RowState change, const Row& row,
                 std::span<const ColumnId> kept = {});

  Snapshot snapshot_;
  CommitLabel label_;
  std::string changes_;
  std::optional<TypeId> selected_;
  std::string row_bytes_;
};

// Replays a commit's changes without reading storage. Changes that contradict the snapshot (a
// dropped table, two states of one table) are kCorrupt, naming `object`; discard the snapshot then.
Status apply_changes(Snapshot& snapshot, std::string_view changes, CommitLabel label,
                     std::string_view object);

// What a commit's changes mention, without applying them.
struct ChangeSummary {
  struct TableChanges {
    TypeId type{};
    std::vector<std::string_view> ids;  // of the rows written or erased one by one
    bool in_bulk = false;               // cleared, adopted or given a segment: any row may differ
  };
  std::vector<TableChanges> tables;
  std::vector<SegmentRef> segments;
  bool sets_schema = false;
};
Result<ChangeSummary> summarize_changes(std::string_view changes, std::string_view object);

}  // namespace omnigraph
