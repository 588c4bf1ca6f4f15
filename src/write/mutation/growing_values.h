#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "lang/ir/ir.h"

namespace omnigraph {

// The lists and texts that an upsert only adds to, as in `tags: coalesce(tags, []) || [$tag]`.
// What it adds is the same whatever they hold. So between the runs for one key their contents are
// set aside, and joined at the end, instead of being copied by every run.
class GrowingValues {
 public:
  GrowingValues(const ir::Statement& upsert, const EntityType& type, size_t key_count);

  // Empties those of a key's values that grow. Null stays null.
  void set_aside(size_t key, std::vector<Value>& values);
  // Once, after the last run.
  void restore(size_t key, std::vector<Value>& values);
  uint64_t size_bytes() const { return size_bytes_; }

 private:
  struct Growing {
    size_t property = 0;
    bool at_front = false;
    std::vector<std::vector<Value>> parts;  // by key, oldest first
  };

  std::vector<Growing> growing_;
  uint64_t size_bytes_ = 0;
};

}  // namespace omnigraph
