#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "table/row.h"
#include "table/shared_map.h"

namespace omnigraph {

class TableLayout;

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
  // Whether it hides any row of a segment.
  bool shadows() const { return shadows_; }
  // Whether any row may have left a value in a segment: see row_codec.h.
  bool keeps_values() const { return keeps_values_; }

  // By ordinal.
  const SharedMap<TailRow>& rows() const { return rows_; }
  const TailRow* find(Ordinal ordinal) const {
    const bool maybe = (filter_[ordinal / 64 % kFilterWords] >> (ordinal % 64) & 1) != 0;
    return maybe ? rows_.find(ordinal) : nullptr;
  }
  // By node << 32 | edge, forward at 0 and backward at 1.
  const SharedMap<TailLink>& links(size_t direction) const { return links_[direction]; }
  // Adds the ordinals of rows that have, or once had, a key with this hash in some index.
  void find_candidates(uint32_t hash, std::vector<Ordinal>& ordinals) const;

  // Records a change to a row; `change` is relative to the whole table. `bytes` are well-formed.
  void record(const TableLayout& layout, Ordinal ordinal, RowState change, std::string_view bytes);
  // Indexes the rows again, after the type's indexes have changed.
  void reindex(const TableLayout& layout);

 private:
  static constexpr size_t kFilterWords = 128;

  void add_postings(uint32_t hash, std::vector<Ordinal>& ordinals) const;
  void index(const TableLayout& layout, Ordinal ordinal, std::string_view bytes);
  void link(Ordinal edge, std::string_view bytes, TailLink::Kind kind);

  SharedMap<TailRow> rows_;
  SharedMap<bool> postings_;  // by hash << 32 | ordinal, for all indexes together
  std::array<SharedMap<TailLink>, 2> links_;
  std::array<uint64_t, kFilterWords> filter_{};  // spares most rows of a large read the search
  bool shadows_ = false;
  bool keeps_values_ = false;
};

}  // namespace omnigraph
