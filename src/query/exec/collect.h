#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"
#include "query/exec/batch.h"
#include "query/exec/execution.h"
#include "query/exec/pipeline.h"
#include "query/exec/row_queue.h"
#include "query/exec/sort.h"
#include "query/plan/plan.h"

namespace omnigraph {

inline constexpr uint64_t kNoLimit = UINT64_MAX;

struct RowChoice {
  std::span<const SortKey> order;
  uint64_t limit = kNoLimit;
  bool packs = false;  // the rows may wait for long, so many unsorted ones are worth packing
};

// Gathers rows without weights, sorted and cut as chosen. Under a limit it holds
// little more than that many rows, and with no order it stops the pipeline once it has them.
class CollectSink : public Sink {
 public:
  CollectSink(Execution& execution, RowChoice choice) : execution_(execution), choice_(choice) {}

  Status consume(Batch batch, Lane lane) override;
  bool is_parallel() const override { return !takes_first_rows(); }
  bool sorts() const override { return !choice_.order.empty(); }
  bool is_full() const override { return taken_ >= choice_.limit; }
  Result<RowQueue> finish();

 private:
  struct Held {
    explicit Held(Execution& execution) : charge(execution) {}

    std::vector<HeldBatch> batches;
    uint64_t rows = 0;
    std::optional<Cutoff> cutoff;
    MemoryCharge charge;
  };

  bool takes_first_rows() const { return choice_.order.empty() && choice_.limit != kNoLimit; }
  Result<Batch> without_weights(Batch batch) const;
  Result<Batch> choose(std::vector<HeldBatch> batches) const;

  Execution& execution_;
  RowChoice choice_;
  uint64_t taken_ = 0;  // only when it takes the first rows
  PerWorker<Held> held_;
};

Result<Batch> collect_rows(Execution& execution, const Pipeline& pipeline, Batch input,
                           RowChoice choice);

}  // namespace omnigraph
