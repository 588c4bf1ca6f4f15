#include "segment/table_layout.h"

#include <algorithm>

#include "segment/row.h"

namespace omnigraph {

Layout layout_of(const EntityType& type, ColumnId column) {
  if (column < kFirstPropertyColumn) {
    return column == kIdColumn || holds_notes(column) ? Layout::kBytes : Layout::kWords;
  }
  const std::optional<size_t> property = type.index_of(column);
  OG_ASSERT(property);
  return layout_of(type.properties[*property].type);
}

TableLayout::TableLayout(const EntityType& type) : is_edge_(type.is_edge()) {
  const auto has_type = [&](ColumnId column, auto test) {
    const std::optional<size_t> property = type.index_of(column);
    return property && test(type.properties[*property].type);
  };
  if (!is_edge_ && type.key.size() == 1 &&
      has_type(type.key[0], [](const Type& member) { return member.is(Scalar::kString); })) {
    id_alias_ = type.key[0];
  }

  const auto add = [&](const Members& members) {
    IndexDefinition index = define_index(type, members);
    if (!has_index(index.id)) indexes_.push_back(std::move(index));
  };
  add({kIdColumn});
  for (const Members& members : type.uniques) add(members);
  for (const Members& members : type.indexes) {
    // On a vector or a list, @index asks for something other than equality.
    const bool compares = std::ranges::none_of(members, [&](ColumnId column) {
      return has_type(column, [](const Type& member) { return member.shape != Shape::kScalar; });
    });
    if (compares) add(members);
  }
}

IndexDefinition TableLayout::define_index(const EntityType& type, const Members& members) const {
  IndexDefinition index;
  std::string identity;
  ByteWriter out(identity);
  for (const ColumnId column : members) {
    const std::optional<size_t> property = type.index_of(column);
    index.members.push_back({.column = stored_column(column),
                             .layout = layout_of(type, column),
                             .is_float = property && type.properties[*property].type.is_float()});
    out.fixed(stored_column(column));
  }
  index.id = hash64(identity, static_cast<uint64_t>(type.id));
  return index;
}

bool TableLayout::has_index(uint64_t index_id) const {
  return std::ranges::find(indexes_, index_id, &IndexDefinition::id) != indexes_.end();
}

uint32_t TableLayout::index_set() const {
  uint64_t sum = 0;
  for (const IndexDefinition& index : indexes_) sum += index.id;
  return static_cast<uint32_t>(sum);
}

}  // namespace omnigraph
