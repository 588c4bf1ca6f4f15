#include "python/kept_buffers.h"

#include <sys/mman.h>

#include <cstring>

#include "base/limits.h"

namespace omnigraph::python {
namespace {

constexpr size_t kBlockBytes = 8 * kMiB;
// A larger batch stays where it is, since its buffers could leave much of a block unused.
constexpr size_t kLargestCopiedBytes = kBlockBytes / 4;
constexpr size_t kBufferAlignment = 64;  // as Arrow recommends

// Null if the system has no room.
std::shared_ptr<std::byte> new_block() {
  void* start =
      ::mmap(nullptr, kBlockBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  ::madvise(start, kBlockBytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [](std::byte* block) { ::munmap(block, kBlockBytes); }};
}

}  // namespace

void KeptBuffers::begin(const BatchPtr& batch) {
  copies_ = bytes_seen_ > kBlockBytes && !second_batch_.expired() &&
            batch->size_bytes() <= kLargestCopiedBytes;
  bytes_seen_ += batch->size_bytes();
  if (++batches_seen_ == 2) second_batch_ = batch;
}

std::shared_ptr<const void> KeptBuffers::keep(std::span<const std::byte> buffer,
                                              const BatchPtr& batch) {
  if (copies_ && (!block_ || used_bytes_ + buffer.size() >= kBlockBytes)) {
    block_ = new_block();
    used_bytes_ = 0;
  }
  if (!copies_ || !block_) return {batch, buffer.data()};
  std::byte* const copy = block_.get() + used_bytes_;
  if (!buffer.empty()) std::memcpy(copy, buffer.data(), buffer.size());
  used_bytes_ += (buffer.size() + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
  return {block_, copy};
}

}  // namespace omnigraph::python
