#include "write/transaction_checks.h"

#include <algorithm>

#include "table/adjacency.h"
#include "table/endpoints.h"

namespace omnigraph {
namespace {

template <typename Rows>
Result<std::vector<Ordinal>> distinct_live_among(const Rows& rows, std::vector<Ordinal> ordinals) {
  std::ranges::sort(ordinals);
  ordinals.erase(std::unique(ordinals.begin(), ordinals.end()), ordinals.end());
  size_t kept = 0;
  for (const Ordinal ordinal : ordinals) {
    if (OG_TRY(rows.contains(ordinal))) ordinals[kept++] = ordinal;
  }
  ordinals.resize(kept);
  return ordinals;
}

}  // namespace

Result<std::vector<Ordinal>> distinct_live_rows(const Table& table, std::vector<Ordinal> ordinals) {
  return distinct_live_among(table, std::move(ordinals));
}

Status for_each_row(const Snapshot& snapshot, const EntityType& type,
                    std::span<const Ordinal> ordinals,
                    const std::function<Status(Ordinal, Row&)>& visit) {
  while (!ordinals.empty()) {
    const auto row_group = ordinals.first(std::min<size_t>(ordinals.size(), kRowsPerGroup));
    std::vector<Row> rows = OG_TRY(snapshot.table(type.id).rows(row_group));
    for (size_t index = 0; index < rows.size(); ++index)
      OG_TRY(visit(row_group[index], rows[index]));
    ordinals = ordinals.subspan(row_group.size());
  }
  return {};
}

Result<std::string> message_for_caller(const Snapshot& snapshot, const VisibleSchema& seen,
                                       const Violation& violation) {
  std::string bare = "the write breaks a rule about data that is hidden from its actor";
  const Table& table = snapshot.table(violation.type);
  const EntityType& type = table.type();
  if (!seen.shows(type)) return bare;
  if (violation.kind == Violation::Kind::kUnique &&
      seen.schema()->find(type.id)->uniques.size() < type.uniques.size()) {
    return bare;
  }
  if (violation.kind != Violation::Kind::kValue || seen.shows_all_of(type))
    return violation.message;

  const std::optional<Ordinal> ordinal = OG_TRY(table.find(violation.id));
  if (!ordinal) return bare;
  const Row row = OG_TRY(table.row(*ordinal));
  const RowChecker checker(type);
  for (size_t place = 0; place < row.values.size(); ++place) {
    if (!seen.shows(type, type.properties[place])) continue;
    const Status checked = checker.check_stored(place, row.values[place]);
    if (!checked) return checked.error().message();
  }
  return bare;
}

Status find_cardinality_violations(const Snapshot& snapshot, const EntityType& edge,
                                   const std::vector<Ordinal>& sources, ViolationList& list) {
  if (sources.empty() || list.is_full()) return {};
  const Endpoints nodes(snapshot, edge.source);
  const std::vector<Ordinal> surviving = OG_TRY(distinct_live_among(nodes, sources));
  AdjacencyReader reader(snapshot.table(edge.id), Direction::kForward, false);
  OG_TRY(reader.prefetch(surviving));
  for (const Ordinal source : surviving) {
    const uint64_t count = OG_TRY(reader.of(source)).nodes.size();
    if (allows_edge_count(edge, count)) continue;
    const std::string id = OG_TRY(nodes.id_of(source));
    list.add({Violation::Kind::kCardinality, edge.id, id,
              cardinality_violation(edge, id, count).message()});
    if (list.is_full()) break;
  }
  return {};
}

}  // namespace omnigraph
