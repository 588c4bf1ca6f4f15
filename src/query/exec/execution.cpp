#include "query/exec/execution.h"

#include "query/exec/indexed_cells.h"
#include "segment/table_layout.h"

namespace omnigraph {

Status Execution::count_edges(uint64_t count) {
  const std::optional<uint64_t>& limit = invocation.traversal_work_limit;
  if (!limit) return {};
  const uint64_t total = edges_followed_ += count;
  if (total > *limit) return over_limit("traversal_work_limit", *limit, total);
  return {};
}

Status Execution::check_room(uint64_t bytes) const {
  const uint64_t limit = invocation.memory_limit_bytes;
  const uint64_t total = memory_bytes_ + bytes;
  if (total > limit) return over_limit("query_memory_bytes", limit, total);
  return reservation_.cover(total);
}

void Execution::remember(const Table& table, std::shared_ptr<const IndexedCells> cells) {
  const std::scoped_lock lock(mutex_);
  remembered_table_ = &table;
  remembered_ = std::move(cells);
}

ColumnPtr Execution::recall(const Table& table, ColumnId column,
                            std::span<const Ordinal> ordinals) const {
  if (remembered_table_ != &table || ordinals.size() > IndexedCells::kMostRows) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (remembered_table_ != &table) return nullptr;
  return remembered_->gather(table.storage_layout().stored_column(column), ordinals);
}

Execution::Shared& Execution::shared_for(const void* key) {
  const std::scoped_lock lock(mutex_);
  return shared_[key];
}

Status MemoryCharge::set(uint64_t bytes) {
  execution_->memory_bytes_ += bytes - bytes_;
  bytes_ = bytes;
  return execution_->check_room(0);
}

bool MemoryCharge::try_add(uint64_t bytes) {
  const uint64_t most = execution_->invocation.memory_limit_bytes / 2;
  if (execution_->memory_bytes_ + bytes > most || !execution_->check_room(bytes)) return false;
  execution_->memory_bytes_ += bytes;
  bytes_ += bytes;
  return true;
}

}  // namespace omnigraph
