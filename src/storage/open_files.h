#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "base/error.h"
#include "base/file.h"

namespace omnigraph {

// Keeps the most recently read immutable files open, so that reading a page is one system call.
// Safe to share between threads.
class OpenFiles {
 public:
  struct Entry {
    File file;
    uint64_t size = 0;
  };

  // An entry that is not kept.
  static Result<std::shared_ptr<const Entry>> open_once(const std::string& path);

  Result<std::shared_ptr<const Entry>> open(const std::string& path);
  void forget(const std::string& path);

 private:
  // Well below the usual limit of 1,024 descriptors, which a server's graphs and sockets share.
  static constexpr size_t kCapacity = 64;

  struct Slot {
    std::shared_ptr<const Entry> entry;
    uint64_t last_use = 0;
  };

  std::mutex mutex_;
  std::unordered_map<std::string, Slot> slots_;
  uint64_t uses_ = 0;
};

}  // namespace omnigraph
