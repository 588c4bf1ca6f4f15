#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "arrow/columns.h"
#include "base/error.h"
#include "base/spool.h"

namespace omnigraph::python {

// Some of a result's rows, as columns and as the buffers that a reader of Arrow takes.
struct Batch {
  // With buffers that are mostly the columns' own.
  static Batch of(const ArrowField& schema, std::shared_ptr<const ArrowColumn> columns);

  std::shared_ptr<const ArrowColumn> columns;
  std::vector<std::string_view> buffers;  // as ArrowBatchMessage lists them
  std::shared_ptr<const void> owner;      // of the buffers
};

// The batches that a result has given, so that a later pass gets the very same rows.
//
// They are copied into slabs of huge pages, and a reader of Arrow is given those copies. A slab
// goes to a temporary file once no reader holds it. So a reader that lets go of each batch needs
// little memory. One that collects them all needs no file, and is spared most of its page faults.
//
// get() is safe from any thread while nothing else is called.
class KeptBatches {
 public:
  size_t count() const { return places_.size(); }
  // Call it before each batch is made. A failure loses nothing.
  Status make_room();
  Result<Batch> add(const ArrowField& schema, ArrowColumn columns);
  Result<Batch> get(const ArrowField& schema, size_t index) const;

 private:
  struct Slab {
    std::shared_ptr<char> memory;  // null once it is in the file
    size_t capacity_bytes = 0;
    size_t used_bytes = 0;
    uint64_t spool_offset = 0;
  };
  // Of a batch's IPC message.
  struct Place {
    size_t slab = 0;
    size_t offset = 0;
    size_t size = 0;
  };

  Status add_slab(size_t least_bytes);

  std::vector<Slab> slabs_;
  std::vector<Place> places_;
  std::vector<size_t> full_slabs_;  // that are still in memory
  bool has_new_slab_ = false;       // since the last make_room()
  Spool spool_{0};
};

}  // namespace omnigraph::python
