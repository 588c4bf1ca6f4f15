#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "python/rows.h"

namespace omnigraph::python {

// Holds the buffers of one Arrow stream for its consumer. For one thread at a time.
//
// If the consumer collects a large result, most of the time would go into faulting in fresh memory
// 4 KiB at a time. So its buffers are copied into huge pages, and the next batch is made in the
// memory of the last, which is still in the processor's cache.
class KeptBuffers {
 public:
  // Call it with each batch, before its buffers.
  void begin(const BatchPtr& batch);
  // The buffer, which is a part of `batch`, or a copy of it.
  std::shared_ptr<const void> keep(std::span<const std::byte> buffer, const BatchPtr& batch);

 private:
  size_t batches_seen_ = 0;
  size_t bytes_seen_ = 0;
  // It lives while the consumer holds it. The first batch would live in any case.
  std::weak_ptr<const ArrowColumn> second_batch_;
  bool copies_ = false;

  std::shared_ptr<std::byte> block_;
  size_t used_bytes_ = 0;  // of that block
};

}  // namespace omnigraph::python
