#include "table/table_editor.h"

#include <algorithm>

#include "base/hash_map.h"
#include "segment/table_layout.h"
#include "table/row_codec.h"

namespace omnigraph {
namespace {

std::shared_ptr<const SegmentStack> empty_stack() { return std::make_shared<const SegmentStack>(); }

Table& unshared(std::shared_ptr<Table>& table) {
  OG_ASSERT(table);
  if (table.use_count() > 1) table = std::make_shared<Table>(*table);
  // use_count() orders nothing. Dropping a reference does, so the reads of a thread that has just
  // let go of the table come before our writes.
  std::shared_ptr<Table>(table).reset();
  return *table;
}

}  // namespace

const Table* TableEditor::find(const Snapshot& snapshot, TypeId type) {
  const std::shared_ptr<Table>* table = snapshot.tables_.find(std::to_underlying(type));
  return table != nullptr ? table->get() : nullptr;
}

Table TableEditor::reopened(const Table& table, SegmentStore& store) {
  std::vector<SegmentPtr> segments;
  for (const SegmentPtr& segment : table.segments().all())
    segments.push_back(store.open(segment->ref()));
  Table copy = table;
  copy.segments_ =
      std::make_shared<const SegmentStack>(std::move(segments), table.segments().id_ranges());
  return copy;
}

void TableEditor::add_internal_tables(Snapshot& snapshot) {
  for (const auto& [id, name, format] : kInternalTables) {
    auto table = std::make_shared<Table>();
    table->type_ = std::make_shared<const EntityType>(
        EntityType{.id = id,
                   .name = std::string(name),
                   .properties = {{.column = kFirstPropertyColumn, .name = "value"}}});
    table->layout_ = std::make_shared<const TableLayout>(*table->type_);
    table->segments_ = empty_stack();
    snapshot.tables_.edit(std::to_underlying(id)) = std::move(table);
  }
}

void TableEditor::set_schema(Snapshot& snapshot, SchemaPtr schema, CommitLabel label) {
  HashSet<TypeId> kept;
  for (const EntityTypePtr& type : schema->types) {
    kept.insert(type->id);
    std::shared_ptr<Table>& slot = snapshot.tables_.edit(std::to_underlying(type->id));
    if (!slot) slot = std::make_shared<Table>();
    Table& table = unshared(slot);
    const bool is_changed = !table.type_ || *table.type_ != *type;
    table.type_ = type;
    if (!is_changed) continue;
    if (!table.segments_) table.segments_ = empty_stack();
    table.layout_ = std::make_shared<const TableLayout>(*type);
    table.tail_.reindex(*table.layout_);
    table.version_ = label.version;
    table.last_commit_ = label.id;
  }
  for (const EntityTypePtr& type : snapshot.schema_->types) {
    if (!kept.contains(type->id)) snapshot.tables_.edit(std::to_underlying(type->id)) = nullptr;
  }
  snapshot.schema_ = std::move(schema);
}

TableEditor::TableEditor(Snapshot& snapshot, TypeId type)
    : table_(unshared(snapshot.tables_.edit(std::to_underlying(type)))), store_(snapshot.store()) {}

void TableEditor::mark_written(CommitLabel label) {
  table_.version_ = label.version;
  table_.last_commit_ = label.id;
}

void TableEditor::record(Ordinal ordinal, RowState change, std::string_view row_bytes) {
  table_.tail_.record(*table_.layout_, ordinal, change, row_bytes);
  if (change == RowState::kAdded) ++table_.row_count_;
  if (change == RowState::kDeleted) --table_.row_count_;
  raise_limit(ordinal + 1);
}

void TableEditor::clear() {
  table_.segments_ = empty_stack();
  table_.tail_ = {};
  table_.row_count_ = 0;
  table_.ordinal_limit_ = 0;
}

void TableEditor::raise_limit(Ordinal limit) {
  table_.ordinal_limit_ = std::max(table_.ordinal_limit_, limit);
}

void TableEditor::add_segment(const SegmentRef& segment, std::optional<IdRange> ids) {
  std::vector<SegmentPtr> segments = table_.segments_->all();
  std::vector<IdRange> id_ranges = table_.segments_->id_ranges();
  segments.push_back(store_.open(segment));
  if (ids) id_ranges.push_back(*ids);
  auto stack = std::make_shared<SegmentStack>(std::move(segments), std::move(id_ranges));
  stack->inherit_memos(*table_.segments_, table_.tail_, false);
  table_.segments_ = std::move(stack);
  table_.row_count_ += segment.row_count - segment.replaced_count - segment.deleted_count;
  table_.row_count_ -= segment.deleted_count;
  raise_limit(segment.last_ordinal + 1);
}

void TableEditor::replace_layers(size_t first, size_t past, bool with_tail,
                                 const std::optional<SegmentRef>& replacement) {
  std::vector<SegmentPtr> segments = table_.segments_->all();
  const auto gap = segments.erase(segments.begin() + first, segments.begin() + past);
  if (replacement) segments.insert(gap, store_.open(*replacement));
  auto stack = std::make_shared<SegmentStack>(std::move(segments), table_.segments_->id_ranges());
  stack->inherit_memos(*table_.segments_, table_.tail_, with_tail);
  table_.segments_ = std::move(stack);
  if (with_tail) table_.tail_ = {};
}

void TableEditor::copy_contents(const Table& other) {
  table_.segments_ = other.segments_;
  table_.tail_ = other.tail_;
  table_.row_count_ = other.row_count_;
  // Never lowered, since a load may have reserved ordinals here.
  raise_limit(other.ordinal_limit_);
  if (table_.layout_->index_set() != other.layout_->index_set()) {
    table_.tail_.reindex(*table_.layout_);
  }
}

bool TableEditor::set_contents(const TableContents& contents) {
  std::vector<SegmentPtr> segments;
  for (const SegmentRef& ref : contents.segments) {
    if (ref.last_ordinal >= contents.ordinal_limit) return false;
    segments.push_back(store_.open(ref));
  }
  table_.segments_ = std::make_shared<const SegmentStack>(std::move(segments), contents.id_ranges);
  table_.tail_ = {};
  for (const TableContents::TailEntry& entry : contents.tail) {
    if (entry.ordinal >= contents.ordinal_limit || table_.tail_.find(entry.ordinal) != nullptr ||
        !is_well_formed_row(entry.bytes, table_.type_->is_edge())) {
      return false;
    }
    table_.tail_.record(*table_.layout_, entry.ordinal, entry.state, entry.bytes);
  }
  table_.row_count_ = contents.row_count;
  raise_limit(contents.ordinal_limit);
  return true;
}

}  // namespace omnigraph
