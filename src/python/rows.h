#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "arrow/columns.h"
#include "base/error.h"
#include "python/interpreter.h"

namespace omnigraph::python {

using BatchPtr = std::shared_ptr<const ArrowColumn>;

// Where the batches of a result come from: this process, or a server.
class BatchSource {
 public:
  virtual ~BatchSource() = default;
  // None after the last.
  virtual Result<std::optional<ArrowColumn>> next() = 0;
};

// One pass over a result's rows. Its first batch stays at hand. Safe to share between threads.
class Rows {
 public:
  // Reads the first batch, and lets go of the source if that has all the rows.
  static Result<std::shared_ptr<Rows>> open(ArrowField schema, uint64_t row_count,
                                            std::unique_ptr<BatchSource> source);
  // `batch` has all the rows.
  static std::shared_ptr<Rows> whole(ArrowField schema, ArrowColumn batch);

  const ArrowField& schema() const { return *schema_; }
  uint64_t row_count() const { return row_count_; }
  const ArrowColumn& first_batch() const { return *first_; }
  bool is_whole() const { return first_->length == row_count_; }
  // A new pass, which ends after the first batch.
  std::shared_ptr<Rows> first_batch_alone() const;

  // Null after the last. It runs signal handlers, and a failure is given again at each later call.
  Result<BatchPtr> next();
  std::optional<Error> failure();

 private:
  Result<BatchPtr> next_of_source();

  std::shared_ptr<const ArrowField> schema_;
  uint64_t row_count_ = 0;
  BatchPtr first_;

  std::mutex mutex_;
  bool has_given_first_ = false;
  std::optional<OfThisProcess<BatchSource>> source_;
  std::optional<Error> failure_;
  std::chrono::steady_clock::time_point signals_seen_;
};

}  // namespace omnigraph::python
