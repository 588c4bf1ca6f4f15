#include "storage/open_files.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

namespace omnigraph {

Result<std::shared_ptr<const OpenFiles::Entry>> OpenFiles::open_once(const std::string& path) {
  auto entry = std::make_shared<Entry>();
  entry->file = OG_TRY(File::open(path, O_RDONLY));
  entry->size = OG_TRY(entry->file.size());
  return entry;
}

Result<std::shared_ptr<const OpenFiles::Entry>> OpenFiles::open(const std::string& path) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = slots_.find(path); found != slots_.end()) {
      found->second.last_use = ++uses_;
      return found->second.entry;
    }
  }
  auto entry = OG_TRY(open_once(path));
  const std::lock_guard lock(mutex_);
  if (slots_.size() >= kCapacity) {
    const auto last_use = [](const auto& slot) { return slot.second.last_use; };
    slots_.erase(std::ranges::min_element(slots_, {}, last_use));
  }
  slots_[path] = {entry, ++uses_};
  return entry;
}

void OpenFiles::forget(const std::string& path) {
  const std::lock_guard lock(mutex_);
  slots_.erase(path);
}

}  // namespace omnigraph
