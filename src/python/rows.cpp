#include "python/rows.h"

#include <utility>

namespace omnigraph::python {

Result<std::shared_ptr<Rows>> Rows::open(ArrowField schema, uint64_t row_count,
                                         std::unique_ptr<BatchSource> source) {
  auto rows = std::make_shared<Rows>();
  std::optional<ArrowColumn> first = OG_TRY(source->next());
  rows->first_ = std::make_shared<ArrowColumn>(first ? *std::move(first) : ArrowColumn(schema));
  rows->schema_ = std::make_shared<ArrowField>(std::move(schema));
  rows->row_count_ = row_count;
  if (!rows->is_whole()) {
    rows->source_.emplace(std::move(source));
  } else if (row_count > 0) {
    // A connection can be used again only if its reply was read to the end.
    OG_TRY(source->next());
  }
  return rows;
}

std::shared_ptr<Rows> Rows::whole(ArrowField schema, ArrowColumn batch) {
  auto rows = std::make_shared<Rows>();
  rows->row_count_ = batch.length;
  rows->first_ = std::make_shared<ArrowColumn>(std::move(batch));
  rows->schema_ = std::make_shared<ArrowField>(std::move(schema));
  return rows;
}

std::shared_ptr<Rows> Rows::first_batch_alone() const {
  auto rows = std::make_shared<Rows>();
  rows->schema_ = schema_;
  rows->row_count_ = row_count_;
  rows->first_ = first_;
  return rows;
}

Result<BatchPtr> Rows::next() {
  const std::lock_guard lock(mutex_);
  if (failure_) return Failure(*failure_);
  if (!std::exchange(has_given_first_, true)) return first_;
  if (!source_) return BatchPtr();
  Result<BatchPtr> batch = next_of_source();
  if (!batch) failure_ = batch.error();
  if (!batch || !*batch) source_.reset();
  return batch;
}

Result<BatchPtr> Rows::next_of_source() {
  // A consumer of Arrow may read a whole result without going back to Python.
  if (const auto now = std::chrono::steady_clock::now(); now - signals_seen_ > kSignalInterval) {
    signals_seen_ = now;
    OG_TRY(run_signal_handlers());
  }
  std::optional<ArrowColumn> batch = OG_TRY(OG_TRY(source_->get())->next());
  return batch ? std::make_shared<ArrowColumn>(*std::move(batch)) : nullptr;
}

std::optional<Error> Rows::failure() {
  const std::lock_guard lock(mutex_);
  return failure_;
}

}  // namespace omnigraph::python
