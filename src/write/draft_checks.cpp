#include "write/draft_checks.h"

#include <algorithm>

#include "branch/write_rights.h"
#include "lang/migration/migration.h"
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

// Other than the defaults.
bool has_hidden_values(const VisibleSchema& seen, const EntityType& type, const Row& row) {
  for (size_t place = 0; place < row.values.size(); ++place) {
    const Property& property = type.properties[place];
    const Value& value = row.values[place];
    if (!seen.shows(type, property) && !value.is_null() && value != property.default_value)
      return true;
  }
  return false;
}

// Whether `members` has a hidden one, and the row's tuple may be new and free of nulls. This looks
// at no hidden value but those of a new row, which are the defaults. `old` is none for such a row.
bool tests_hidden_unique(const VisibleSchema& seen, const EntityType& type, const Members& members,
                         const std::optional<Row>& old, const Row& row) {
  bool is_hidden = false;
  bool is_new_tuple = !old;
  for (const ColumnId member : members) {
    const std::optional<size_t> place = type.index_of(member);
    if (!place) continue;  // an endpoint, which an edge's ordinal keeps
    const bool is_seen = seen.shows(type, type.properties[*place]);
    is_hidden |= !is_seen;
    if (old && !is_seen) continue;
    if (row.values[*place].is_null()) return false;
    is_new_tuple |= old && old->values[*place] != row.values[*place];
  }
  return is_hidden && is_new_tuple;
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

Status check_no_hidden_unique_is_tested(const Draft& draft, TypeId type_id,
                                        const std::vector<Ordinal>& written) {
  const Visibility& visible = draft.options.rights.visible;
  if (visible.is_everything() || written.empty()) return {};
  const Snapshot& snapshot = draft.editor.snapshot();
  const EntityType& type = *snapshot.schema().find(type_id);
  const VisibleSchema seen = visible.of(snapshot.shared_schema());
  if (seen.shows_every_unique_of(type)) return {};
  // A merge can bring back a hidden edge with its node.
  if (!seen.shows(type)) return unwritable(draft.options, snapshot.shared_schema(), type);
  // Only a merge or a revert can have changed the schema, for which it is refused.
  const Schema& old_schema = draft.base.snapshot.schema();
  if (&old_schema != &snapshot.schema() && schemas_differ(old_schema, snapshot.schema())) {
    OG_TRY(check_write_rights(draft));
    return denied_write(draft.options, nullptr, "it would change the schema");
  }
  const Table& base = draft.base.snapshot.table(type.id);
  const std::vector<Ordinal> live = OG_TRY(distinct_live_rows(snapshot.table(type.id), written));
  return for_each_row(snapshot, type, live, [&](Ordinal ordinal, const Row& row) -> Status {
    std::optional<Row> old;
    if (OG_TRY(base.contains(ordinal))) old = OG_TRY(base.row(ordinal));
    // An edge that was given other ends has a new ordinal, but keeps its hidden values. So does a
    // row that a merge brings back.
    if (!old &&
        (has_hidden_values(seen, type, row) || (type.is_edge() && OG_TRY(base.find(row.id))))) {
      return unwritable(draft.options, snapshot.shared_schema(), type);
    }
    const auto is_tested = [&](const Members& members) {
      return tests_hidden_unique(seen, type, members, old, row);
    };
    if (std::ranges::none_of(type.uniques, is_tested)) return {};
    return denied_write(
        draft.options, &type,
        fmt::format("it would test a @unique of {} that has a hidden member", type.name));
  });
}

Result<std::string> message_for_caller(const Snapshot& snapshot, const VisibleSchema& seen,
                                       const Violation& violation) {
  std::string bare = "the write breaks a rule about data that is hidden from its actor";
  const Table& table = snapshot.table(violation.type);
  const EntityType& type = table.type();
  if (!seen.shows(type)) return bare;
  if (violation.kind == Violation::Kind::kUnique && !seen.shows_every_unique_of(type)) return bare;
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
