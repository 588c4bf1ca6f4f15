#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "write/draft_checks.h"
#include "write/mutation/mutation_attempt.h"

// `update` and `delete`.
namespace omnigraph {
namespace {

Selection rows_of_type(const Binding& targets, size_t type) {
  Selection rows;
  for (uint32_t row = 0; row < targets.ordinals.size(); ++row) {
    if (targets.type_at(row) == type) rows.push_back(row);
  }
  return rows;
}

}  // namespace

Status MutationAttempt::change(const ir::Statement& statement, Batch& rows) {
  // What a limit leaves out is also left out of the later statements under the same match.
  Batch own;
  Batch& picked = statement.limit ? rows : own;
  const Snapshot* visible = OG_TRY(visible_to(statement));
  picked = OG_TRY(evaluator_.pick(*visible, statement, rows));
  OG_TRY(writer_.check_size(picked.size));
  OG_TRY(check_guard(statement, picked));

  for (const EntityType* type : target_types(statement)) matched_.try_emplace(type->id);
  if (picked.size == 0) return return_rows(statement, picked);
  const Binding& targets = picked.at(statement.target);
  for (size_t row = 0; row < picked.size; ++row) {
    matched_[target_types(statement)[targets.type_at(row)]->id].push_back(targets.ordinals[row]);
  }

  if (statement.kind == ir::Statement::Kind::kDelete) {
    OG_TRY(return_rows(statement, picked));
    return erase(statement, targets);
  }
  OG_TRY(update(statement, picked));
  return return_rows(statement, picked);
}

Status MutationAttempt::check_guard(const ir::Statement& statement, const Batch& picked) {
  if (!statement.guard) return {};
  if (picked.size == 0) {
    if (statement.limit) return {};  // an empty queue
    const auto& types = target_types(statement);
    return guard_failure(types.empty() ? nullptr : types.front(),
                         "no row matches the guarded write", "a matching row", "no matching row",
                         {}, {});
  }
  const Snapshot* visible = OG_TRY(visible_to(statement));
  const std::vector<Value> verdicts =
      OG_TRY(evaluator_.evaluate(*visible, *statement.guard, picked));
  const auto lost = std::ranges::find_if(
      verdicts, [](const Value& verdict) { return verdict.is_null() || !verdict.as_bool(); });
  if (lost == verdicts.end()) return {};

  const Binding& targets = picked.at(statement.target);
  const size_t place = lost - verdicts.begin();
  const EntityType& type = *target_types(statement)[targets.type_at(place)];
  const Row row = OG_TRY(snapshot().table(type.id).row(targets.ordinals[place]));
  Json values = Json::object();
  for (const std::string& name : statement.guard_properties) {
    const size_t index = *type.index_of(name);
    values.set(name, value_to_json(row.values[index], type.properties[index].type, encoding_));
  }
  return guard_failure(&type,
                       fmt::format("the guard is not true of {} {}", type.name, in_quotes(row.id)),
                       "true", lost->is_null() ? "null" : "false", row.id, std::move(values));
}

Status MutationAttempt::update(const ir::Statement& statement, const Batch& picked) {
  const std::vector<const EntityType*>& types = target_types(statement);
  const Snapshot& visible = *OG_TRY(visible_to(statement));
  if (types.size() == 1) {
    const Assigned assigned = OG_TRY(assign(visible, statement, *types.front(), picked));
    return write_update(statement, *types.front(), picked.at(statement.target).ordinals, assigned);
  }
  // Values are computed for every type first, so that none sees another's new rows.
  std::vector<Batch> parts;
  std::vector<Assigned> assigned;
  for (size_t index = 0; index < types.size(); ++index) {
    parts.push_back(picked.select(rows_of_type(picked.at(statement.target), index)));
    assigned.push_back(OG_TRY(assign(visible, statement, *types[index], parts.back())));
  }
  for (size_t index = 0; index < types.size(); ++index) {
    OG_TRY(write_update(statement, *types[index], parts[index].at(statement.target).ordinals,
                        assigned[index]));
  }
  return {};
}

Status MutationAttempt::write_update(const ir::Statement& statement, const EntityType& type,
                                     const std::vector<Ordinal>& targets,
                                     const Assigned& assigned) {
  Selection order = row_range(0, targets.size());
  std::ranges::sort(order, {}, [&](uint32_t row) { return targets[row]; });
  std::vector<Ordinal> distinct;
  for (const uint32_t row : order) {
    if (distinct.empty() || distinct.back() != targets[row]) distinct.push_back(targets[row]);
  }
  count(type, distinct.size());

  const std::vector<PropertyId> depended_on = dependence(statement, type, true);
  const bool refuses_repeats =
      distinct.size() < targets.size() &&
      StatementReads::accumulates_over_list(query_, write_->match, statement, type);
  size_t next = 0;
  return for_each_row(snapshot(), type, distinct, [&](Ordinal ordinal, Row& row) -> Status {
    if (next % kRowsPerGroup == kRowsPerGroup - 1) OG_TRY(interrupt_.check());
    const uint32_t first = order[next];
    for (++next; next < order.size() && targets[order[next]] == ordinal; ++next) {
      if (refuses_repeats) {
        return repeated_row_failure(fmt::format(
            "this update reads {} {} and meets it twice through `unnest`, but can write it only "
            "once; use `upsert`, which runs for each element, or give each row one element",
            type.name, in_quotes(row.id)));
      }
      OG_TRY(assigned.check_agree(type, row.id, first, order[next]));
    }
    assigned.copy_into(row.values, first);
    return writer_.rewrite(type, ordinal, std::move(row), assigned.properties, depended_on);
  });
}

Status MutationAttempt::erase(const ir::Statement& statement, const Binding& targets) {
  const std::vector<const EntityType*>& types = target_types(statement);
  for (size_t index = 0; index < types.size(); ++index) {
    std::vector<Ordinal> ordinals;
    for (const uint32_t row : rows_of_type(targets, index))
      ordinals.push_back(targets.ordinals[row]);
    const DraftWriter::Erased erased = OG_TRY(
        writer_.erase_all(*types[index], ordinals, dependence(statement, *types[index], true)));
    affected_.nodes += erased.nodes;
    affected_.edges += erased.edges;
  }
  return {};
}

}  // namespace omnigraph
