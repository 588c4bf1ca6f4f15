#include "write/unique_check.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>

#include "base/hash_map.h"
#include "base/thread_pool.h"
#include "write/repeat_finder.h"

namespace omnigraph {
namespace {

// About how many rows can be scanned for the cost of one look-up in a unique index.
constexpr uint64_t kRowsPerUniqueLookup = 32;
// Setting a scan up costs more than this many look-ups.
constexpr size_t kLeastRowsWorthUniqueScan = 256;

// A row that shares its tuple, and the first other row that has it.
struct SharedTuple {
  Ordinal row = kNoOrdinal;
  Ordinal other = kNoOrdinal;
};

std::vector<Value> unique_tuple(const EntityType& type, const Members& members, const Row& row) {
  std::vector<Value> tuple;
  tuple.reserve(members.size());
  for (const ColumnId member : members) {
    if (const std::optional<size_t> index = type.index_of(member)) {
      tuple.push_back(row.values[*index]);
    } else {
      tuple.emplace_back(int64_t{member == kSourceColumn ? row.source : row.target});
    }
  }
  return tuple;
}

// Those of the row group's tuples that hold no null.
Result<std::vector<Fingerprint>> tuple_fingerprints(const Table& table, const RowGroup& row_group,
                                                    const Members& members, uint64_t seed) {
  const IndexDefinition index = table.storage_layout().define_index(table.type(), members);
  std::vector<ColumnPtr> columns;
  for (const ColumnId member : members) columns.push_back(OG_TRY(table.read(row_group, member)));
  std::vector<Fingerprint> tuples;
  std::string scratch;
  for (size_t row = 0; row < row_group.ordinals.size(); ++row) {
    const auto cell_of = [&](size_t member) { return cell_at(*columns[member], row); };
    const auto tuple = tuple_fingerprint(index, cell_of, seed, row_group.ordinals[row], scratch);
    if (tuple) tuples.push_back(*tuple);
  }
  return tuples;
}

// Ascending.
Result<std::vector<SharedTuple>> scan_for_shared_tuples(const Snapshot& snapshot,
                                                        const EntityType& type,
                                                        const Members& members,
                                                        size_t memory_bytes) {
  const Table& table = snapshot.table(type.id);
  ThreadPool& threads = snapshot.store().threads();
  const uint64_t seed = snapshot.store().environment().random();
  RepeatFinder finder(threads, table.row_count(), memory_bytes);
  OG_TRY(threads.parallel_for(table.row_group_count(), [&](size_t index, size_t) -> Status {
    const RowGroup row_group = OG_TRY(table.row_group(index));
    return finder.add(OG_TRY(tuple_fingerprints(table, row_group, members, seed)));
  }));
  std::vector<SharedTuple> links;
  OG_TRY(finder.find([&](Ordinal row, Ordinal later_row) { links.push_back({row, later_row}); }));

  // The links of one tuple all lead to its last row, which here stands for the tuple.
  std::ranges::sort(links, std::greater(), &SharedTuple::row);
  HashMap<Ordinal, Ordinal> last_of;
  std::vector<std::pair<Ordinal, Ordinal>> holders;  // the last row, and any row
  for (const auto& [row, later_row] : links) {
    const auto [last, is_new] = last_of.try_emplace(later_row, later_row);
    if (is_new) holders.emplace_back(later_row, later_row);
    holders.emplace_back(last->second, row);
    last_of.emplace(row, holders.back().first);
  }
  std::ranges::sort(holders);
  std::vector<SharedTuple> shared;
  for (size_t index = 0, first = 0; index < holders.size(); ++index) {
    if (holders[index].first != holders[first].first) first = index;
    shared.push_back({holders[index].second, holders[index == first ? first + 1 : first].second});
  }
  std::ranges::sort(shared, {}, &SharedTuple::row);
  return shared;
}

Status list_shared_tuple(const Table& table, const Members& members, SharedTuple shared,
                         ViolationList& list) {
  const std::string id = OG_TRY(table.id_of(shared.row));
  const std::string other_id = OG_TRY(table.id_of(shared.other));
  list.add({Violation::Kind::kUnique, table.type().id, id,
            unique_violation(table.type(), members, id, other_id).message()});
  return {};
}

Status scan_for_violations(const Snapshot& snapshot, const EntityType& type,
                           std::vector<Ordinal>& written, ViolationList& list,
                           size_t memory_bytes) {
  // Of a row that breaks several rules, the first counts.
  std::map<Ordinal, std::pair<const Members*, Ordinal>> broken;
  for (const Members& members : type.uniques) {
    if (members == type.key) continue;
    const auto shared = OG_TRY(scan_for_shared_tuples(snapshot, type, members, memory_bytes));
    if (!shared.empty()) std::ranges::sort(written);
    size_t found = 0;
    for (const auto& [row, other] : shared) {
      if (!std::ranges::binary_search(written, row)) continue;
      broken.try_emplace(row, &members, other);
      if (++found >= list.limit) break;
    }
  }
  for (const auto& [row, rule] : broken) {
    if (list.is_full()) break;
    OG_TRY(list_shared_tuple(snapshot.table(type.id), *rule.first, {row, rule.second}, list));
  }
  return {};
}

}  // namespace

Result<std::vector<Ordinal>> tuple_holders(const Table& table, const Members& members,
                                           std::span<const Value> tuple) {
  if (std::ranges::any_of(tuple, &Value::is_null)) return std::vector<Ordinal>();
  return table.find_equal(members, tuple);
}

Status check_uniques(const Table& table, Ordinal self, const Row& row) {
  const EntityType& type = table.type();
  for (const Members& members : type.uniques) {
    if (members == type.key) continue;
    const std::vector<Value> tuple = unique_tuple(type, members, row);
    const std::vector<Ordinal> holders = OG_TRY(tuple_holders(table, members, tuple));
    for (const Ordinal holder : holders) {
      if (holder == self) continue;
      const std::string holder_id = OG_TRY(table.id_of(holder));
      return Failure(unique_violation(type, members, row.id, holder_id));
    }
  }
  return {};
}

Status find_unique_violations(const Snapshot& snapshot, const EntityType& type,
                              std::vector<Ordinal> written, ViolationList& list,
                              size_t memory_bytes) {
  if (written.empty() || list.is_full()) return {};
  const Table& table = snapshot.table(type.id);
  if (written.size() >= kLeastRowsWorthUniqueScan &&
      written.size() * kRowsPerUniqueLookup >= table.row_count()) {
    return scan_for_violations(snapshot, type, written, list, memory_bytes);
  }
  const std::vector<Ordinal> live = OG_TRY(distinct_live_rows(table, std::move(written)));
  return for_each_row(snapshot, type, live, [&](Ordinal ordinal, const Row& row) -> Status {
    if (list.is_full()) return {};
    Status checked = check_uniques(table, ordinal, row);
    if (checked || checked.error().reason() != Reason::kConstraintViolation) return checked;
    list.add({Violation::Kind::kUnique, type.id, row.id, checked.error().message()});
    return {};
  });
}

Result<std::vector<Violation>> check_stored_unique(const Snapshot& snapshot, const EntityType& type,
                                                   const Members& members, size_t limit,
                                                   uint64_t* count) {
  ViolationList list{.limit = limit};
  for (const SharedTuple shared :
       OG_TRY(scan_for_shared_tuples(snapshot, type, members, kUniqueScanBytes))) {
    if (shared.row < shared.other) continue;
    if (count != nullptr) ++*count;
    if (list.is_full()) continue;
    OG_TRY(list_shared_tuple(snapshot.table(type.id), members, shared, list));
  }
  return std::move(list.found);
}

}  // namespace omnigraph
