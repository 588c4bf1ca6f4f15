#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "lang/schema/schema.h"
#include "segment/column.h"

namespace omnigraph {

// One stored cell, in either layout.
struct Cell {
  bool is_null = true;
  int64_t word = 0;
  std::string_view bytes;
};

inline Cell cell_at(const Column& column, size_t row) {
  if (column.is_null(row)) return {};
  if (column.layout == Layout::kWords) return {.is_null = false, .word = column.words[row]};
  return {.is_null = false, .bytes = column.bytes[row]};
}

// A hash index on some columns. It yields candidates, which the reader checks against the rows.
struct IndexDefinition {
  struct Member {
    ColumnId column{};  // as stored
    Layout layout = Layout::kWords;
    bool is_float = false;
  };
  std::vector<Member> members;
  uint64_t id = 0;  // from the type and the columns; also seeds the hash

  uint32_t hash(std::string_view key) const { return hash64(key, id) >> 32; }

  // The key of the row whose cell for member i is cell_of(i); none if one of them is null.
  template <typename CellOf>
  std::optional<std::string_view> key(const CellOf& cell_of, std::string& scratch) const {
    scratch.clear();
    ByteWriter out(scratch);
    for (size_t i = 0; i < members.size(); ++i) {
      const Cell cell = cell_of(i);
      if (cell.is_null) return std::nullopt;
      if (members[i].layout == Layout::kWords) {
        out.fixed(canonical_word(cell.word, members[i].is_float));
      } else if (members.size() == 1) {
        return cell.bytes;
      } else {
        out.sized(cell.bytes);
      }
    }
    return scratch;
  }
};

// How the rows of one type are stored: which columns exist, and which indexes.
class TableLayout {
 public:
  explicit TableLayout(const EntityType& type);

  bool is_edge() const { return is_edge_; }
  // A node's only key member, if a String, is the id and is stored once, as the id.
  ColumnId stored_column(ColumnId column) const { return column == id_alias_ ? kIdColumn : column; }

  // The index on the id comes first.
  const std::vector<IndexDefinition>& indexes() const { return indexes_; }
  const IndexDefinition& id_index() const { return indexes_.front(); }
  uint32_t index_set() const;
  // What an index on `members` is, whether or not the type has it.
  IndexDefinition define_index(const EntityType& type, const Members& members) const;
  bool has_index(uint64_t index_id) const;

 private:
  bool is_edge_;
  ColumnId id_alias_ = kIdColumn;
  std::vector<IndexDefinition> indexes_;
};

Layout layout_of(const EntityType& type, ColumnId column);

}  // namespace omnigraph
