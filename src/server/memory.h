#pragma once

#include <cstdint>

namespace omnigraph {

struct MemoryUse {
  uint64_t resident_bytes = 0;
  uint64_t private_bytes = 0;  // without mapped files, which the system can take back
};

// Of this process, now.
MemoryUse memory_use();
// The machine's, or the container's if that is less.
uint64_t usable_memory_bytes();

}  // namespace omnigraph
