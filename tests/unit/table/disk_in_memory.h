#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "storage/forwarding_store.h"
#include "storage/memory_store.h"

namespace omnigraph::testing {

// A store in memory that tables take for a local disk, which they read in other ways than S3.
class DiskInMemory final : public ForwardingStore {
 public:
  explicit DiskInMemory(std::shared_ptr<Environment> environment)
      : ForwardingStore(std::make_shared<MemoryStore>(std::move(environment))) {}

  std::optional<std::string> directory() const override { return "memory"; }
};

}  // namespace omnigraph::testing
