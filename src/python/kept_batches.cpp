#include "python/kept_batches.h"

#include <sys/mman.h>

#include <algorithm>
#include <string>
#include <utility>

#include "arrow/ipc.h"
#include "base/limits.h"

namespace omnigraph::python {
namespace {

constexpr size_t kSlabBytes = 8 * kMiB;

struct ColumnsWithMessage {
  ColumnsWithMessage(const ArrowField& schema, std::shared_ptr<const ArrowColumn> batch)
      : columns(std::move(batch)), message(schema, *columns) {}

  std::shared_ptr<const ArrowColumn> columns;
  ArrowBatchMessage message;
};

}  // namespace

Batch Batch::of(const ArrowField& schema, std::shared_ptr<const ArrowColumn> columns) {
  const auto both = std::make_shared<const ColumnsWithMessage>(schema, std::move(columns));
  return {both->columns, both->message.buffers(), both};
}

Status KeptBatches::make_room() {
  if (!has_new_slab_) return {};
  for (const size_t index : full_slabs_) {
    Slab& slab = slabs_[index];
    if (slab.memory.use_count() != 1) continue;
    slab.spool_offset = OG_TRY(spool_.spill({slab.memory.get(), slab.used_bytes})).offset;
    slab.memory.reset();
  }
  std::erase_if(full_slabs_, [&](size_t index) { return !slabs_[index].memory; });
  has_new_slab_ = false;
  return {};
}

Status KeptBatches::add_slab(size_t least_bytes) {
  const size_t size = std::max(least_bytes, kSlabBytes);
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return fail(Reason::kResourceLimit, "there is no memory for more rows");
  ::madvise(start, size, MADV_HUGEPAGE);
  std::shared_ptr<char> memory(static_cast<char*>(start),
                               [size](char* slab) { ::munmap(slab, size); });
  if (!slabs_.empty()) full_slabs_.push_back(slabs_.size() - 1);
  slabs_.push_back({std::move(memory), size});
  has_new_slab_ = true;
  return {};
}

Result<Batch> KeptBatches::add(const ArrowField& schema, ArrowColumn columns) {
  auto shared = std::make_shared<const ArrowColumn>(std::move(columns));
  const ArrowBatchMessage message(schema, *shared);
  const size_t size = message.size();
  if (slabs_.empty() || slabs_.back().used_bytes + size > slabs_.back().capacity_bytes) {
    OG_TRY(add_slab(size));
  }
  Slab& slab = slabs_.back();
  Batch batch{shared, message.copy_to(slab.memory.get() + slab.used_bytes), slab.memory};
  places_.push_back({slabs_.size() - 1, slab.used_bytes, size});
  slab.used_bytes += size;
  return batch;
}

Result<Batch> KeptBatches::get(const ArrowField& schema, size_t index) const {
  const Place& place = places_[index];
  const Slab& slab = slabs_[place.slab];
  Spool::Bytes spilled;
  if (!slab.memory) {
    spilled = OG_TRY(spool_.get({.offset = slab.spool_offset + place.offset, .size = place.size}));
  }
  const std::string_view message =
      slab.memory ? std::string_view(slab.memory.get() + place.offset, place.size) : *spilled;
  ArrowColumn columns = OG_TRY(read_arrow_batch(schema, message));
  return Batch::of(schema, std::make_shared<const ArrowColumn>(std::move(columns)));
}

}  // namespace omnigraph::python
