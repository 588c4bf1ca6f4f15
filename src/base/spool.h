#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/file.h"
#include "base/memory_budget.h"

namespace omnigraph {

// Where all work spills what may not fit in memory. It holds pieces of bytes up to a bound, while
// the memory budget has room for them, and the rest in a temporary file. Safe to share between
// threads.
class Spool {
 public:
  using Bytes = std::shared_ptr<const std::string>;
  struct Piece {
    Bytes held;  // null if it is in the file
    uint64_t offset = 0;
    size_t size = 0;
  };

  explicit Spool(size_t memory_bytes) : most_held_bytes_(spillable_bytes(memory_bytes)) {}

  Result<Piece> put(std::string bytes);
  // Straight to the file. Any range of the piece that it gives is a piece too.
  Result<Piece> spill(std::string_view bytes);
  Result<Bytes> get(const Piece& piece) const;

 private:
  std::mutex mutex_;
  size_t most_held_bytes_;
  size_t held_bytes_ = 0;
  MemoryReservation memory_;
  std::optional<File> file_;
  uint64_t file_bytes_ = 0;
};

}  // namespace omnigraph
