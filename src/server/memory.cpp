#include "server/memory.h"

#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <string>

#include "base/file.h"
#include "base/limits.h"

namespace omnigraph {

MemoryUse memory_use() {
  std::istringstream pages(read_file("/proc/self/statm", kKiB).value_or(""));
  uint64_t mapped = 0;
  uint64_t resident = 0;
  uint64_t of_files = 0;
  pages >> mapped >> resident >> of_files;
  const auto page_bytes = static_cast<uint64_t>(::getpagesize());
  return {resident * page_bytes, (resident - of_files) * page_bytes};
}

uint64_t usable_memory_bytes() {
  uint64_t usable = static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::getpagesize();
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    std::istringstream text(read_file(path, kKiB).value_or(""));
    if (uint64_t limit = 0; text >> limit) usable = std::min(usable, limit);
  }
  return usable;
}

}  // namespace omnigraph
