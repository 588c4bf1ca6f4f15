#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "arrow/columns.h"
#include "base/error.h"
#include "python/interpreter.h"
#include "python/kept_batches.h"

namespace omnigraph::python {

// Where the batches of a result come from: this process, a server or a pickle.
class BatchSource {
 public:
  virtual ~BatchSource() = default;
  // None after the last.
  virtual Result<std::optional<ArrowColumn>> next() = 0;
};

// A result's rows. Each batch is taken from its source once, when it is first wanted, and kept. So
// every pass has the same rows, and the same failure if the source fails. Safe to share between
// threads. A forked child can use it if the source had ended by then.
class Rows {
 public:
  // Reads the first batch, and lets go of the source if that has all the rows.
  static Result<std::shared_ptr<Rows>> open(ArrowField schema, uint64_t row_count,
                                            std::unique_ptr<BatchSource> source);
  // `batch` has all the rows.
  Rows(ArrowField schema, ArrowColumn batch);

  const ArrowField& schema() const { return schema_; }
  uint64_t row_count() const { return row_count_; }
  const ArrowColumn& first_batch() const { return *first_; }
  bool is_whole() const { return !later_; }

  // Takes one more batch from the source. False if there is none.
  Result<bool> read_ahead();

 private:
  friend class RowsPass;
  class LaterBatches;

  ArrowField schema_;
  std::shared_ptr<const ArrowColumn> first_;
  uint64_t row_count_;
  std::shared_ptr<LaterBatches> later_;
};

// One pass over a result's rows. For one thread at a time.
class RowsPass {
 public:
  explicit RowsPass(std::shared_ptr<Rows> rows) : rows_(std::move(rows)) {}

  const ArrowField& schema() const { return rows_->schema(); }
  // None after the last. It runs signal handlers, and a failure is given again at each later call.
  Result<std::optional<Batch>> next();
  const std::optional<Error>& failure() const { return failure_; }

 private:
  Result<std::optional<Batch>> next_after_first();

  std::shared_ptr<Rows> rows_;
  bool has_given_first_ = false;
  size_t later_batches_given_ = 0;
  std::optional<Error> failure_;
  std::chrono::steady_clock::time_point signals_seen_;
};

}  // namespace omnigraph::python
