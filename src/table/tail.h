#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lang/schema.h"
#include "table/row.h"
#include "table/shared_map.h"

namespace omnigraph {

struct TailRow {
  std::shared_ptr<const std::string> bytes;  // see row_codec.h; null if added and erased again
  RowState state = RowState::kAdded;

  bool is_live() const { return bytes && state != RowState::kDeleted; }
};

// An edge's entry in the tail's adjacency.
struct TailLink {
  enum class Kind : uint8_t { kVoid, kAdded, kRemoved };
  Ordinal neighbor = kNoOrdinal;
  Kind kind = Kind::kVoid;
};

// The rows written since a table's last fold, with their own indexes. A copy costs nothing.
class Tail {
 public:
  bool empty() const { return rows_.empty(); }
  uint64_t size_bytes() const { return size_bytes_; }
  // Whether it hides any row of a segment.
  bool shadows() const { return shadows_; }

  // By ordinal.
  const SharedMap<TailRow>& rows() const { return rows_; }
  // By node << 32 | edge, forward at 0 and backward at 1.
  const SharedMap<TailLink>& links(size_t direction) const { return links_[direction]; }
  // Adds the ordinals of rows that have, or once had, `key` in the index on `members`.
  void find_candidates(const Members& members, std::string_view key,
                       std::vector<Ordinal>& ordinals) const;

  // Records a change to a row; `change` is relative to the whole table. `bytes` are well-formed.
  void record(const EntityType& type, Ordinal ordinal, RowState change, std::string_view bytes);
  // Indexes the rows again, after the type's indexes have changed.
  void reindex(const EntityType& type);

 private:
  void index(const EntityType& type, Ordinal ordinal, std::string_view bytes);

  SharedMap<TailRow> rows_;
  SharedMap<bool> postings_;  // by hash << 32 | ordinal, for all indexes together
  SharedMap<TailLink> links_[2];
  uint64_t size_bytes_ = 0;
  bool shadows_ = false;
};

}  // namespace omnigraph
