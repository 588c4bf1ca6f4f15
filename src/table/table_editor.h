#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "table/segment_stack.h"
#include "table/snapshot.h"
#include "table/snapshot_editor.h"
#include "table/table_contents.h"

namespace omnigraph {

// The only code that changes a Snapshot or a Table. It works in place and reads no storage. For
// this module's own use: commits go through SnapshotEditor.
class TableEditor {
 public:
  // Null if the snapshot has no such table.
  static const Table* find(const Snapshot& snapshot, TypeId type);
  // The same table, reading its segments through `store`.
  static Table reopened(const Table& table, SegmentStore& store);
  static void add_internal_tables(Snapshot& snapshot);
  static void set_schema(Snapshot& snapshot, SchemaPtr schema, CommitLabel label);

  // The table must exist. Other snapshots that share it are not affected.
  TableEditor(Snapshot& snapshot, TypeId type);

  const Table& table() const { return table_; }

  void set_version(Version version) { table_.version_ = version; }
  void set_last_commit(Ulid id) { table_.last_commit_ = id; }
  void mark_written(CommitLabel label);

  void record(Ordinal ordinal, RowState change, std::string_view row_bytes);
  void clear();
  void raise_limit(Ordinal limit);
  void add_segment(const SegmentRef& segment, std::optional<IdRange> ids);
  // Swaps the segments from `first` up to `past`, and the tail too if `with_tail`, for one segment
  // that says the same, or for none.
  void replace_layers(size_t first, size_t past, bool with_tail,
                      const std::optional<SegmentRef>& replacement);

  // Takes over another table's rows, ordinals and layers, but not its type, version or last commit.
  void copy_contents(const Table& other);
  // The same from their stored form; false if that contradicts itself.
  bool set_contents(const TableContents& contents);

 private:
  Table& table_;
  SegmentStore& store_;
};

}  // namespace omnigraph
