#include "admin/repair/row_checks.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "table/layer_merge.h"
#include "table/segment_stack.h"
#include "transfer/load/load_rules.h"
#include "write/constraints.h"
#include "write/draft_checks.h"
#include "write/migrate/table_checks.h"
#include "write/unique_check.h"

namespace omnigraph {
namespace {

// About how many rows a scan checks in the time that one row takes by itself.
constexpr uint64_t kRowsScannedPerLookup = 8;

// The key index, the row count and the edges' endpoints must agree with the rows themselves.
Result<std::optional<std::string>> find_structural_fault(const Snapshot& snapshot,
                                                         const Table& table) {
  uint64_t rows = 0;
  for (size_t index = 0; index < table.row_group_count(); ++index) {
    const RowGroup row_group = OG_TRY(table.row_group(index));
    rows += row_group.ordinals.size();
    const ColumnPtr ids = OG_TRY(table.read(row_group, kIdColumn));
    const std::vector<Ordinal> found = OG_TRY(table.find_many(ids->bytes));
    if (const size_t row = std::ranges::mismatch(found, row_group.ordinals).in1 - found.begin();
        row < found.size()) {
      return fmt::format("id {} does not lead to its row", in_quotes(ids->bytes[row]));
    }
    if (!table.type().is_edge()) continue;
    for (const auto& [column, nodes] : {std::pair(kSourceColumn, table.type().source),
                                        std::pair(kTargetColumn, table.type().target)}) {
      const ColumnPtr ends = OG_TRY(table.read(row_group, column));
      for (size_t row = 0; row < ends->size(); ++row) {
        if (OG_TRY(snapshot.table(nodes).contains(static_cast<Ordinal>(ends->words[row]))))
          continue;
        return fmt::format("edge {} has an endpoint that is gone", in_quotes(ids->bytes[row]));
      }
    }
  }
  if (rows == table.row_count()) return std::nullopt;
  return fmt::format("it has {} rows, and counts {}", rows, table.row_count());
}

// The ordinals that either table mentions above the segments that they share, ascending, by where
// they are live. Every other ordinal is the same stored row in both.
struct UnsharedRows {
  std::vector<Ordinal> ours;
  std::vector<Ordinal> theirs;
};

// None if there are more than `limit`.
Result<std::optional<UnsharedRows>> unshared_rows(const Table& ours, const Table& theirs,
                                                  uint64_t limit) {
  const auto id = [](const SegmentPtr& segment) { return segment->ref().id; };
  const std::vector<SegmentPtr>& layers = ours.segments().all();
  const size_t shared =
      std::ranges::mismatch(layers, theirs.segments().all(), {}, id, id).in1 - layers.begin();
  std::vector<Ordinal> mentioned;
  for (const Table* table : {&ours, &theirs}) {
    LayerMerger merger(*table, {shared, table->segments().size(), true});
    for (const MergedRow& row : OG_TRY(merger.next(limit + 1))) mentioned.push_back(row.ordinal);
    if (mentioned.size() > limit) return std::nullopt;
  }
  const auto live_in = [&](const Table& table) {
    std::vector<Ordinal> ordinals = mentioned;
    std::erase_if(ordinals, [&](Ordinal ordinal) { return ordinal >= table.ordinal_limit(); });
    return distinct_live_rows(table, std::move(ordinals));
  };
  UnsharedRows rows;
  rows.ours = OG_TRY(live_in(ours));
  rows.theirs = OG_TRY(live_in(theirs));
  return rows;
}

Result<bool> are_rows_sound(const Snapshot& snapshot, const Table& table, const Table& sound,
                            const UnsharedRows& unshared) {
  if (table.row_count() - unshared.ours.size() != sound.row_count() - unshared.theirs.size()) {
    return false;
  }
  const EntityType& type = table.type();
  const RowChecker checker(type);
  bool is_sound = true;
  OG_TRY(for_each_row(snapshot, type, unshared.ours, [&](Ordinal ordinal, Row& row) -> Status {
    is_sound &= OG_TRY(table.find(row.id)) == ordinal;
    // Or it would hide a shared row of the same id from the index.
    const std::optional<Ordinal> namesake = OG_TRY(sound.find(row.id));
    is_sound &= !namesake || std::ranges::binary_search(unshared.theirs, *namesake);
    for (size_t index = 0; index < type.properties.size(); ++index) {
      is_sound &= checker.check_stored(index, row.values[index]).has_value();
    }
    if (!type.is_edge()) return {};
    is_sound &= OG_TRY(snapshot.table(type.source).contains(row.source));
    is_sound &= OG_TRY(snapshot.table(type.target).contains(row.target));
    return {};
  }));
  ViolationList repeats{.limit = 1};
  if (is_sound) OG_TRY(find_unique_violations(snapshot, type, unshared.ours, repeats));
  return is_sound && repeats.found.empty();
}

// A shared edge may have lost its endpoint, and a node may have too many edges or too few.
Result<bool> are_endpoints_sound(const Snapshot& snapshot, const Snapshot& sound,
                                 const EntityType& edge, const UnsharedRows& edges,
                                 uint64_t limit) {
  std::vector<Ordinal> sources;
  for (const TypeId end : {edge.source, edge.target}) {
    const auto nodes = OG_TRY(unshared_rows(snapshot.table(end), sound.table(end), limit));
    if (!nodes) return false;
    if (end == edge.source) sources = nodes->ours;
    std::vector<Ordinal> gone;
    std::ranges::set_difference(nodes->theirs, nodes->ours, std::back_inserter(gone));
    if (!check_no_edge_needs(snapshot.table(edge.id), sound.table(end), gone)) return false;
  }
  if (edge.cardinality == Cardinality()) return true;
  for (const auto& [state, rows] : {std::pair(&snapshot, &edges.ours), {&sound, &edges.theirs}}) {
    const Column ends = OG_TRY(state->table(edge.id).gather(kSourceColumn, *rows));
    sources.insert(sources.end(), ends.words.begin(), ends.words.end());
  }
  std::erase_if(sources,
                [&](Ordinal node) { return node >= snapshot.table(edge.source).ordinal_limit(); });
  ViolationList violations{.limit = 1};
  OG_TRY(find_cardinality_violations(snapshot, edge, sources, violations));
  return violations.found.empty();
}

}  // namespace

Result<std::optional<std::string>> find_fault_in_rows(const Snapshot& snapshot,
                                                      const EntityType& type) {
  if (auto fault = OG_TRY(find_structural_fault(snapshot, snapshot.table(type.id)))) return fault;
  const std::vector<Violation> violations = OG_TRY(check_all_rules(snapshot, type, 1));
  if (violations.empty()) return std::nullopt;
  return fmt::format("row {}: {}", in_quotes(violations[0].id), violations[0].message);
}

Result<bool> is_as_sound_as(const Snapshot& snapshot, const Snapshot& sound,
                            const EntityType& type) {
  const EntityType* earlier = sound.schema().find(type.id);
  if (earlier == nullptr || *earlier != type) return false;
  const Table& table = snapshot.table(type.id);
  const uint64_t limit = table.row_count() / kRowsScannedPerLookup;
  const auto unshared = OG_TRY(unshared_rows(table, sound.table(type.id), limit));
  if (!unshared || !OG_TRY(are_rows_sound(snapshot, table, sound.table(type.id), *unshared))) {
    return false;
  }
  return type.is_edge() ? are_endpoints_sound(snapshot, sound, type, *unshared, limit) : true;
}

}  // namespace omnigraph
