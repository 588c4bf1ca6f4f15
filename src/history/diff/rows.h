#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "write/draft_writer.h"

// Rows compared between two states by id, whatever their ordinals and columns.
namespace omnigraph {

// How many rows to read together: enough to share page fetches, few enough to hold.
inline constexpr size_t kRowsPerComparison = 1024;

template <typename Visit>
Status for_each_id_batch(std::span<const std::string> ids, const Interrupt& interrupt,
                         Visit visit) {
  for (size_t first = 0; first < ids.size(); first += kRowsPerComparison) {
    OG_TRY(interrupt.check());
    OG_TRY(visit(ids.subspan(first, std::min(kRowsPerComparison, ids.size() - first))));
  }
  return {};
}

// Null if the state has no such type.
const Table* find_declared_table(const Snapshot& state, TypeId type);

// What one state says about an id.
struct RowVersion {
  std::optional<Entity> entity;  // none if there is no such row
  std::string stream;            // which outlives the row
  std::string marks;             // stored; none if there is no row
  bool ambiguous = false;        // several merge bases disagree, so it equals no other version

  bool has_same_values(const RowVersion& other) const {
    return !ambiguous && !other.ambiguous && holds(other.entity);
  }
  // Compares Blobs by their content.
  bool holds(const std::optional<Entity>& other) const;
};

// Reads the rows as rows of `type`, as migrations would have left them: values are converted, and a
// property that the state lacks has what the rows got when it was added.
Result<std::vector<RowVersion>> read_versions(const Snapshot& state, const EntityType& type,
                                              std::span<const std::string> ids);

// A value that has no counterpart in `type` is read as a stand-in, which equals only that of the
// same value. This gives the value as JSON, or null if it is no such stand-in.
const std::string* unconverted_text(const Value& value);

// The place in `type` of a property of another state of that type. An id comes from a name, so two
// branches may have given it to values of different kinds.
std::optional<size_t> place_of(const EntityType& type, const Property& property);

// What a row of one state of a type holds in another state of it, if nothing rewrites the row. A
// value that would be lost then becomes a stand-in. The types must outlive this.
class Projection {
 public:
  Projection(const EntityType& from, const EntityType& to);
  std::vector<Value> operator()(std::vector<Value> values) const;

 private:
  const EntityType* from_;
  const EntityType* to_;
  std::vector<std::optional<size_t>> places_;
};

// Appends the ids of the rows that have a value in `column`.
Status append_ids_with_value(const Table& table, ColumnId column, std::vector<std::string>& ids);

// Appends every id whose row in `right` may differ from that in `left`, in no order. The cost
// follows the change and not the table.
Status append_changed_ids(const Snapshot& left, const Snapshot& right, TypeId type,
                          std::vector<std::string>& ids);

void sort_distinct(std::vector<std::string>& ids);

}  // namespace omnigraph
