#include "python/rows.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "base/exceptions.h"

namespace omnigraph::python {

// Those after the first.
class Rows::LaterBatches {
 public:
  LaterBatches(const ArrowField& schema, std::unique_ptr<BatchSource> source)
      : schema_(schema), source_(std::in_place, std::move(source)) {}

  // An index past those that are kept stands for the source's next batch.
  Result<std::optional<Batch>> get(size_t index, bool is_wanted_again) {
    // Nothing changes after the end. So a forked child needs no lock, which another thread of its
    // parent may have held.
    std::unique_lock lock(mutex_, std::defer_lock);
    if (!has_ended_) {
      if (process_ != this_process()) return begun_before_fork();
      lock.lock();
    }
    if (index < kept_.count()) return kept_.get(schema_, index);
    if (!has_ended_) {
      OG_TRY(kept_.make_room());
      Result<std::optional<Batch>> batch = catching([&] { return take(is_wanted_again); });
      if (batch && *batch) return batch;
      if (!batch) failure_ = batch.error();
      source_.reset();
      has_ended_ = true;
    }
    if (failure_) return Failure(*failure_);
    return std::nullopt;
  }

 private:
  Result<std::optional<Batch>> take(bool is_wanted_again) {
    std::optional<ArrowColumn> columns = OG_TRY(OG_TRY(source_->get())->next());
    if (!columns) return std::nullopt;
    if (is_wanted_again) return kept_.add(schema_, *std::move(columns));
    return Batch::of(schema_, std::make_shared<const ArrowColumn>(*std::move(columns)));
  }

  const ArrowField& schema_;
  const pid_t process_ = this_process();
  std::atomic<bool> has_ended_ = false;

  std::mutex mutex_;
  std::optional<OfThisProcess<BatchSource>> source_;
  KeptBatches kept_;
  std::optional<Error> failure_;
};

Rows::Rows(ArrowField schema, ArrowColumn batch)
    : schema_(std::move(schema)),
      first_(std::make_shared<const ArrowColumn>(std::move(batch))),
      row_count_(first_->length) {}

Result<std::shared_ptr<Rows>> Rows::open(ArrowField schema, uint64_t row_count,
                                         std::unique_ptr<BatchSource> source) {
  ArrowColumn first = OG_TRY(source->next()).value_or(ArrowColumn(schema));
  auto rows = std::make_shared<Rows>(std::move(schema), std::move(first));
  if (rows->row_count_ != row_count) {
    rows->row_count_ = row_count;
    rows->later_ = std::make_shared<LaterBatches>(rows->schema_, std::move(source));
  } else if (row_count > 0) {
    // A connection can be used again only if its reply was read to the end.
    OG_TRY(source->next());
  }
  return rows;
}

Result<bool> Rows::read_ahead() {
  if (is_whole()) return false;
  return OG_TRY(later_->get(SIZE_MAX, true)).has_value();
}

Result<std::optional<Batch>> RowsPass::next() {
  if (failure_) return Failure(*failure_);
  if (!std::exchange(has_given_first_, true)) {
    return Batch::of(schema(), rows_->first_);
  }
  Result<std::optional<Batch>> batch = next_after_first();
  if (!batch) failure_ = batch.error();
  return batch;
}

Result<std::optional<Batch>> RowsPass::next_after_first() {
  if (rows_->is_whole()) return std::nullopt;
  // A consumer of Arrow may read a whole result without going back to Python.
  if (const auto now = std::chrono::steady_clock::now(); now - signals_seen_ > kSignalInterval) {
    signals_seen_ = now;
    OG_TRY(run_signal_handlers());
  }
  // If only this pass holds the rows, as in a loop over a call, there can be no other.
  return rows_->later_->get(later_batches_given_++, rows_.use_count() > 1);
}

}  // namespace omnigraph::python
