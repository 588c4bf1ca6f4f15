#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "query/exec/evaluate.h"
#include "query/exec/operators.h"
#include "query/exec/weights.h"
#include "query/expr/cells.h"
#include "query/expr/convert.h"
#include "query/plan/analysis.h"
#include "table/adjacency.h"
#include "table/edge_lookup.h"

namespace omnigraph {
namespace {

struct ZoneTest {
  ColumnId column{};
  ir::Op op = ir::Op::kEqual;
  int64_t word = 0;

  bool rules_out(const WordRange& range) const {
    using enum ir::Op;
    if (op == kLess) return range.minimum >= word;
    if (op == kGreater) return range.maximum <= word;
    return (op != kGreaterEqual && range.minimum > word) ||
           (op != kLessEqual && range.maximum < word);
  }
};

// A bound that cannot be computed is left to its filter to report.
std::vector<ZoneTest> zone_tests(Execution& execution, const ScanStep& scan, const Batch& row) {
  std::vector<ZoneTest> tests;
  for (const ColumnBound& bound : scan.bounds) {
    const Result<Value> value = evaluate_one(execution, *bound.value, row);
    if (value && !value->is_null()) tests.push_back({bound.column, bound.op, word_of(*value)});
  }
  return tests;
}

Result<bool> is_ruled_out(const Table& table, size_t index, std::span<const ZoneTest> tests) {
  for (const ZoneTest& test : tests) {
    const std::optional<WordRange> range = OG_TRY(table.word_range(index, test.column));
    if (range && test.rules_out(*range)) return true;
  }
  return false;
}

Status scan_row_group(const Table& table, size_t index, ir::VariableId variable,
                      std::span<const ZoneTest> tests, const Batch& row, const Outlet& outlet) {
  if (OG_TRY(is_ruled_out(table, index, tests))) return {};
  auto row_group = std::make_shared<const RowGroup>(OG_TRY(table.row_group(index)));
  Batch batch{.size = row_group->ordinals.size()};
  if (!row.bindings.empty() || !row.origins.empty() || !row.weights.empty()) {
    batch = row.select(Selection(batch.size, 0), outlet.step().keep);
  }
  batch.bindings.push_back(
      {.variable = variable, .ordinals = row_group->ordinals, .row_group = row_group});
  return outlet.send(std::move(batch));
}

// Finds the rows that have given keys.
class KeyFinder {
 public:
  KeyFinder(const Execution& execution, const LookupStep& lookup)
      : execution_(execution), lookup_(lookup), table_(execution.table_of(lookup.variable)) {}

  // `keys` has a value for each of the step's keys. Appends to `found`.
  Status find(std::vector<Value>& keys, std::vector<Ordinal>& found) {
    if (!lookup_.any_of) return find_one(keys, found);
    if (keys[0].is_null()) return {};
    const size_t first = found.size();
    for (const Value& alternative : keys[0].as_list()) {
      std::vector<Value> one{alternative};
      OG_TRY(find_one(one, found));
    }
    const std::span<Ordinal> added = std::span(found).subspan(first);
    std::ranges::sort(added);
    found.resize(found.size() - std::ranges::unique(added).size());
    return {};
  }

 private:
  using By = LookupStep::By;

  Status find_one(std::vector<Value>& keys, std::vector<Ordinal>& found) {
    if (std::ranges::any_of(keys, &Value::is_null)) return {};
    if (lookup_.by == By::kSource || lookup_.by == By::kTarget) {
      if (keys.size() == 1) return find_edges(keys[0].as_string(), found);
      const size_t source = lookup_.by == By::kSource ? 0 : 1;
      return find_edges_between(keys[source].as_string(), keys[1 - source].as_string(), found);
    }
    if (lookup_.by != By::kIndex && keys.size() == 1 && keys[0].kind() == Value::Kind::kString) {
      return find_id(keys[0].as_string(), found);
    }
    const EntityType& type = table_.type();
    const Members& members = *lookup_.members;
    std::vector<Value> row(lookup_.by == By::kKey ? type.properties.size() : 0);
    for (size_t i = 0; i < members.size(); ++i) {
      const size_t place = *type.index_of(members[i]);
      std::optional<Value> exact = exactly_as(keys[i], type.properties[place].type);
      if (!exact) return {};
      (lookup_.by == By::kKey ? row[place] : keys[i]) = *std::move(exact);
    }
    if (lookup_.by == By::kKey) return find_id(derive_id(type, row), found);
    const std::vector<Ordinal> equal = OG_TRY(table_.find_equal(members, keys));
    found.insert(found.end(), equal.begin(), equal.end());
    return {};
  }

  Status find_id(std::string_view id, std::vector<Ordinal>& found) const {
    if (const std::optional<Ordinal> ordinal = OG_TRY(table_.find(id))) found.push_back(*ordinal);
    return {};
  }

  Status find_edges(std::string_view end_id, std::vector<Ordinal>& found) {
    const bool is_source = lookup_.by == By::kSource;
    const EntityType& type = table_.type();
    const Table& nodes = execution_.snapshot.table(is_source ? type.source : type.target);
    const std::optional<Ordinal> node = OG_TRY(nodes.find(end_id));
    if (!node) return {};
    if (!reader_)
      reader_.emplace(table_, is_source ? Direction::kForward : Direction::kBackward, true);
    const Neighbors neighbors = OG_TRY(reader_->of(*node));
    found.insert(found.end(), neighbors.edges.begin(), neighbors.edges.end());
    return {};
  }

  Status find_edges_between(std::string_view source_id, std::string_view target_id,
                            std::vector<Ordinal>& found) const {
    const Snapshot& snapshot = execution_.snapshot;
    const auto source = OG_TRY(snapshot.table(table_.type().source).find(source_id));
    const auto target = OG_TRY(snapshot.table(table_.type().target).find(target_id));
    if (!source || !target) return {};
    const std::vector<Ordinal> edges = OG_TRY(edges_between(table_, *source, *target));
    found.insert(found.end(), edges.begin(), edges.end());
    return {};
  }

  const Execution& execution_;
  const LookupStep& lookup_;
  const Table& table_;
  std::optional<AdjacencyReader> reader_;
};

Result<std::vector<Ordinal>> look_up_row(Execution& execution, const LookupStep& lookup,
                                         KeyFinder& finder, const Batch& row) {
  if (lookup.by == LookupStep::By::kText) {
    const ir::Expr& call = *lookup.keys[0];
    Value text;
    const std::optional<TextQuery> query = OG_TRY(text_query_of(execution, call, row, text));
    if (!query) return std::vector<Ordinal>();
    const Property& property = property_read_by(execution.query, call.arguments[0]);
    return find_text(execution.search_field(execution.table_of(lookup.variable), property), *query);
  }
  std::vector<Value> keys;
  for (const ir::Expr* key : lookup.keys)
    keys.push_back(OG_TRY(evaluate_one(execution, *key, row)));
  std::vector<Ordinal> found;
  OG_TRY(finder.find(keys, found));
  return found;
}

bool has_constant_keys(const LookupStep& lookup) {
  if (lookup.by != LookupStep::By::kText) {
    return std::ranges::all_of(lookup.keys, [](const ir::Expr* key) { return is_constant(*key); });
  }
  return is_constant(lookup.keys[0]->arguments[1]) && is_constant(lookup.keys[0]->arguments[2]);
}

Status send_found(const Batch& input, Selection& rows, std::vector<Ordinal>& found,
                  ir::VariableId variable, const Outlet& outlet) {
  Batch batch = input.select(rows, outlet.step().keep);
  batch.bindings.push_back({.variable = variable, .ordinals = std::exchange(found, {})});
  rows.clear();
  return outlet.send(std::move(batch));
}

}  // namespace

Result<double> share_scanned(Execution& execution, const ScanStep& scan) {
  const auto is_known = [](const ColumnBound& bound) { return is_constant(*bound.value); };
  const Table& table = execution.table_of(scan.variable);
  const size_t count = table.row_group_count();
  if (count == 0 || scan.bounds.empty() || !std::ranges::all_of(scan.bounds, is_known)) return 1.0;
  const std::vector<ZoneTest> tests = zone_tests(execution, scan, Batch::unit());
  size_t scanned = 0;
  for (size_t index = 0; index < count; ++index) {
    scanned += OG_TRY(is_ruled_out(table, index, tests)) ? 0 : 1;
  }
  return static_cast<double>(scanned) / static_cast<double>(count);
}

Result<std::optional<Batch>> look_up_alone(Execution& execution, const Pipeline& pipeline) {
  if (pipeline.steps.size() != 1 || !pipeline.inputs.empty()) return std::nullopt;
  const auto* lookup = std::get_if<LookupStep>(&pipeline.steps[0].action);
  if (lookup == nullptr || lookup->any_of ||
      (lookup->by != LookupStep::By::kKey && lookup->by != LookupStep::By::kId)) {
    return std::nullopt;
  }
  OG_TRY(execution.check());
  KeyFinder finder(execution, *lookup);
  std::vector<Ordinal> found = OG_TRY(look_up_row(execution, *lookup, finder, Batch::unit()));
  std::optional<Batch> row(Batch{.size = found.size()});
  if (!found.empty()) row->bindings.push_back({lookup->variable, std::move(found)});
  return row;
}

Status run_step(const ScanStep& scan, const Batch& input, const Outlet& outlet) {
  Execution& execution = outlet.execution();
  const Table& table = execution.table_of(scan.variable);
  if (table.row_count() == 0) return {};
  for (size_t place = 0; place < input.size; ++place) {
    Batch row = input.select(row_range(place, 1));
    if (!has_variable(outlet.step().keep, scan.variable)) {
      row.retain(outlet.step().keep);
      multiply_weights(row, {table.row_count()});
      OG_TRY(outlet.send(std::move(row)));
      continue;
    }
    const std::vector<ZoneTest> tests = zone_tests(execution, scan, row);
    OG_TRY(outlet.share_out(table.row_group_count(), [&](size_t index, const Outlet& own) {
      return scan_row_group(table, index, scan.variable, tests, row, own);
    }));
  }
  return {};
}

Status run_step(const LookupStep& lookup, const Batch& input, const Outlet& outlet) {
  Execution& execution = outlet.execution();
  KeyFinder finder(execution, lookup);
  Selection rows;
  std::vector<Ordinal> found;
  if (input.size == 1 && input.origins.empty()) {
    found = OG_TRY(look_up_row(execution, lookup, finder, input));
    rows.resize(found.size());
    return send_found(input, rows, found, lookup.variable, outlet);
  }

  const std::vector<Ordinal>* shared = nullptr;
  std::vector<ColumnPtr> columns;
  if (has_constant_keys(lookup)) {
    shared = OG_TRY(execution.once<std::vector<Ordinal>>(
        &lookup, [&] { return look_up_row(execution, lookup, finder, Batch::unit()); }));
  } else if (lookup.by != LookupStep::By::kText) {
    for (const ir::Expr* key : lookup.keys) {
      columns.push_back(OG_TRY(evaluate_each(execution, *key, input)));
    }
  }
  std::vector<Value> keys(columns.size());
  for (uint32_t row = 0; row < input.size && !outlet.sink().is_full(); ++row) {
    if (shared != nullptr) {
      found.insert(found.end(), shared->begin(), shared->end());
    } else if (columns.empty()) {
      const auto own =
          OG_TRY(look_up_row(execution, lookup, finder, input.select(row_range(row, 1))));
      found.insert(found.end(), own.begin(), own.end());
    } else {
      for (size_t i = 0; i < keys.size(); ++i)
        keys[i] = columns[i]->value(row, lookup.keys[i]->type);
      OG_TRY(finder.find(keys, found));
    }
    rows.resize(found.size(), row);
    if (rows.size() >= kBatchRows) OG_TRY(send_found(input, rows, found, lookup.variable, outlet));
  }
  return send_found(input, rows, found, lookup.variable, outlet);
}

}  // namespace omnigraph
