#include "query/exec/block.h"

#include <memory>
#include <utility>
#include <vector>

#include "query/exec/accumulator.h"
#include "query/exec/pipeline.h"
#include "query/expr/cells.h"

namespace omnigraph {
namespace {

class ExistenceSink : public Sink {
 public:
  explicit ExistenceSink(size_t origins) : found_(origins), missing_(origins) {}

  Status consume(Batch batch, Lane) override {
    for (const uint32_t origin : batch.origins) missing_ -= 1 - std::exchange(found_[origin], 1);
    return {};
  }
  bool is_full() const override { return missing_ == 0; }
  const uint8_t* settled_origins() const override { return found_.data(); }

  Column finish() const {
    Column found;
    found.words.assign(found_.begin(), found_.end());
    return found;
  }

 private:
  std::vector<uint8_t> found_;
  size_t missing_;
};

class BlockAggregateSink : public Sink {
 public:
  BlockAggregateSink(Execution& execution, const AggregatePlan& aggregate, size_t origins)
      : execution_(execution),
        aggregate_(aggregate),
        charge_(execution),
        accumulator_(make_accumulator(execution, aggregate, origins == 1)) {
    accumulator_->grow(origins);
  }

  Status consume(Batch batch, Lane) override {
    OG_TRY(accumulate(execution_, aggregate_, batch, batch.origins, *accumulator_));
    return charge_.set(accumulator_->size_bytes());
  }

  Result<Column> finish() { return accumulator_->finish(); }

 private:
  Execution& execution_;
  const AggregatePlan& aggregate_;
  MemoryCharge charge_;
  std::unique_ptr<Accumulator> accumulator_;
};

}  // namespace

Result<ColumnPtr> evaluate_block(Execution& execution, const ir::Expr& expr, const Batch& rows) {
  const BlockPlan& block = *execution.plan.blocks.at(expr.block.get());
  Batch seed = seed_of(rows, block.pipeline);
  if (!block.aggregate) {
    ExistenceSink sink(rows.size);
    OG_TRY(run_pipeline(execution, block.pipeline, std::move(seed), sink));
    return share(sink.finish());
  }
  BlockAggregateSink sink(execution, *block.aggregate, rows.size);
  OG_TRY(run_pipeline(execution, block.pipeline, std::move(seed), sink));
  return share(OG_TRY(sink.finish()));
}

}  // namespace omnigraph
