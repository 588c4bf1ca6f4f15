#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/memory_budget.h"
#include "lang/ir/ir.h"
#include "query/call/invocation.h"
#include "query/plan/plan.h"
#include "search/search.h"
#include "table/snapshot.h"

namespace omnigraph {

class IndexedCells;

// What all the operators of one run share. Safe from any thread.
class Execution {
 public:
  Execution(const ir::Query& checked, const QueryPlan& planned, const Snapshot& data,
            const Invocation& given, const Snapshot* before = nullptr)
      : query(checked), plan(planned), snapshot(data), invocation(given), before_deletes(before) {}

  const ir::Query& query;
  const QueryPlan& plan;
  const Snapshot& snapshot;
  const Invocation& invocation;
  // If set, variables may hold rows that are gone, whose values are read from here.
  const Snapshot* const before_deletes;

  SearchField search_field(const Table& table, const Property& property) const {
    return {.snapshot = snapshot,
            .table = table,
            .property = property,
            .interrupt = invocation.interrupt,
            .ann_nprobes = invocation.ann_nprobes,
            .on_approximation = invocation.on_approximation,
            .renews_indexes = invocation.renews_indexes};
  }
  // Of a variable that has one type.
  const Table& table_of(ir::VariableId variable) const {
    return snapshot.table(query.variables[variable].types.front()->id);
  }

  Status check() const { return invocation.interrupt.check(); }
  // Fails once the run has followed more edges than it may.
  Status count_edges(uint64_t count);
  // Fails if that much more memory would be over the run's limit, or the process's budget.
  Status check_room(uint64_t bytes) const;

  // What make() gave when this was first called with `key`. It lasts as long as the run.
  template <typename T, typename Make>
  Result<const T*> once(const void* key, Make make) {
    Shared& shared = shared_for(key);
    const std::scoped_lock lock(shared.mutex);
    if (!shared.value) shared.value = std::make_shared<T>(OG_TRY(make()));
    return static_cast<const T*>(shared.value.get());
  }

  // Keeps what an ordered scan has just seen of the table's rows, in place of what it saw before.
  void remember(const Table& table, std::shared_ptr<const IndexedCells> cells);
  // Null unless it remembers all of these cells.
  ColumnPtr recall(const Table& table, ColumnId column, std::span<const Ordinal> ordinals) const;

 private:
  friend class MemoryCharge;

  struct Shared {
    std::mutex mutex;
    std::shared_ptr<const void> value;
  };
  Shared& shared_for(const void* key);

  std::atomic<uint64_t> memory_bytes_ = 0;
  mutable MemoryReservation reservation_;
  std::atomic<uint64_t> edges_followed_ = 0;
  mutable std::mutex mutex_;
  std::atomic<const Table*> remembered_table_ = nullptr;  // set with the mutex held
  std::shared_ptr<const IndexedCells> remembered_;
  std::map<const void*, Shared> shared_;  // last, as its values may hold charges
};

// Memory counted against the run's limit until this is destroyed.
class MemoryCharge {
 public:
  explicit MemoryCharge(Execution& execution) : execution_(&execution) {}
  MemoryCharge(MemoryCharge&& other) noexcept
      : execution_(other.execution_), bytes_(std::exchange(other.bytes_, 0)) {}
  ~MemoryCharge() {
    if (bytes_ > 0) execution_->memory_bytes_ -= bytes_;
  }

  Status set(uint64_t bytes);
  Status add(uint64_t bytes) { return set(bytes_ + bytes); }
  // For memory that only saves time. It is granted while the run holds under half its limit.
  bool try_add(uint64_t bytes);

 private:
  Execution* execution_;
  uint64_t bytes_ = 0;
};

}  // namespace omnigraph
