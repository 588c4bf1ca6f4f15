#include "query/exec/grouping.h"

#include <utility>

#include "query/expr/cells.h"

namespace omnigraph {

GroupingSink::Groups::Groups(Execution& execution, const Grouping& grouping)
    : index(index_for(execution, grouping.keys)), charge(execution) {
  for (const AggregatePlan& aggregate : grouping.aggregates) {
    accumulators.push_back(make_accumulator(execution, aggregate, grouping.keys.empty()));
  }
}

Result<Selection> GroupingSink::assign(Groups& groups, const Batch& rows) {
  const uint32_t known = groups.first_rows.empty() ? 0 : groups.index.size();
  Selection numbers =
      groups.index.insert(OG_TRY(evaluate_keys(execution_, grouping_.keys, rows)), rows.size);
  if (groups.index.size() == known) return numbers;

  std::vector<Batch> first{rows.select(first_appearances(numbers, known), grouping_.keep)};
  first[0].weights.clear();
  groups.first_rows.push_back(concatenate(std::move(first)));
  groups.first_row_bytes += groups.first_rows.back().size_bytes();
  for (const auto& accumulator : groups.accumulators) accumulator->grow(groups.index.size());
  return numbers;
}

Status GroupingSink::consume(Batch batch, Lane lane) {
  if (grouping_.one_row_each) {
    const Selection numbers = row_range(0, batch.size);
    Accumulators accumulators;
    for (const AggregatePlan& aggregate : grouping_.aggregates) {
      accumulators.push_back(make_accumulator(execution_, aggregate, false));
      accumulators.back()->grow(batch.size);
      OG_TRY(accumulate(execution_, aggregate, batch, numbers, *accumulators.back()));
    }
    batch.weights.clear();
    return send(std::move(batch), accumulators, lane);
  }

  Groups& groups = groups_.of(lane.worker, execution_, grouping_);
  const Selection numbers = OG_TRY(assign(groups, batch));
  uint64_t bytes = groups.index.size_bytes() + groups.first_row_bytes;
  for (size_t i = 0; i < groups.accumulators.size(); ++i) {
    OG_TRY(
        accumulate(execution_, grouping_.aggregates[i], batch, numbers, *groups.accumulators[i]));
    bytes += groups.accumulators[i]->size_bytes();
  }
  return groups.charge.set(bytes);
}

Status GroupingSink::finish() {
  const std::vector<Groups*> all = groups_.all();
  if (all.empty() && grouping_.has_keys) return {};
  Groups& whole = all.empty() ? groups_.of(0, execution_, grouping_) : *all[0];
  if (all.empty()) OG_TRY(assign(whole, Batch::unit()));
  for (size_t part = 1; part < all.size(); ++part) {
    Selection numbers;
    for (Batch& rows : all[part]->first_rows) {
      OG_TRY(execution_.check());
      for (const Binding& binding : outer_.bindings)
        rows.bind(binding.select(Selection(rows.size)));
      const Selection own = OG_TRY(assign(whole, rows));
      numbers.insert(numbers.end(), own.begin(), own.end());
    }
    for (size_t i = 0; i < whole.accumulators.size(); ++i) {
      whole.accumulators[i]->merge(*all[part]->accumulators[i], numbers);
    }
  }
  return send(concatenate(std::move(whole.first_rows)), whole.accumulators, {});
}

Status GroupingSink::send(Batch rows, Accumulators& accumulators, Lane lane) {
  for (size_t i = 0; i < accumulators.size(); ++i) {
    ColumnPtr results = share(OG_TRY(accumulators[i]->finish()));
    rows.bindings.push_back(
        {.variable = grouping_.aggregates[i].result, .values = std::move(results)});
  }
  for (const Binding& binding : outer_.bindings) rows.bind(binding.select(Selection(rows.size)));
  return next_.consume(std::move(rows), lane);
}

}  // namespace omnigraph
