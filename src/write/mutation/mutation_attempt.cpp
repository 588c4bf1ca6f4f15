#include "write/mutation/mutation_attempt.h"

#include <algorithm>
#include <utility>

#include "base/hash_map.h"
#include "base/strings.h"
#include "blob/blob_value.h"
#include "write/constraints.h"

namespace omnigraph {

MutationAttempt::MutationAttempt(const BoundMutation& mutation, Encoding encoding, Draft& draft)
    : query_(mutation.query->query()),
      interrupt_(mutation.invocation.interrupt),
      memory_limit_bytes_(mutation.invocation.memory_limit_bytes),
      encoding_(encoding),
      evaluator_(*mutation.query, mutation.invocation),
      writer_(draft),
      least_dependence_(dependence_of(draft.options)) {
  if (query_.schema == snapshot().shared_schema()) return;
  for (const ir::Variable& variable : query_.variables) {
    std::vector<const EntityType*>& whole = whole_types_.emplace_back();
    for (const EntityType* type : variable.types)
      whole.push_back(snapshot().schema().find(type->id));
  }
}

Result<MutationResult> MutationAttempt::run() {
  Batch outer = Batch::unit();
  for (const ir::Write& write : query_.writes) {
    write_ = &write;
    const Snapshot* visible = OG_TRY(visible_to(write.match));
    Batch rows = OG_TRY(evaluator_.match(*visible, write, outer));
    for (const ir::Statement& statement : write.statements) {
      ++statements_begun_;
      OG_TRY(statement.is_insert() ? insert(statement, rows) : change(statement, rows));
    }
    for (const ir::Statement& statement : write.statements) {
      const bool is_named = !query_.variables[statement.target].name.empty();
      if (is_named && write.match.clauses.empty())
        outer.bindings.push_back(rows.at(statement.target));
    }
  }
  OG_TRY(writer_.validate());

  MutationResult result{query_.name, affected_.nodes, affected_.edges, std::move(returned_)};
  if (result.rows) {
    result.spelt = OG_TRY(SpeltRows::of(*result.rows, encoding_));
    result.json_columns = result.rows->json_columns();
  }
  return result;
}

// A node that an edge is only waiting for does not exist yet. A pattern that looks for no node of
// its type, as in `delete E where …`, cannot come upon it, and still sees that edge.
Result<const Snapshot*> MutationAttempt::hide_promised_nodes(const StatementReads& reads) {
  std::vector<TypeId> hidden = writer_.promised_types();
  std::erase_if(hidden, [&](TypeId type) { return !reads.ranges_over(type); });
  if (hidden.empty()) return &snapshot();
  without_promises_ = OG_TRY(writer_.without_promised_nodes(hidden));
  evaluator_.read_hidden_rows_from(&snapshot());
  return &*without_promises_;
}

std::vector<PropertyId> MutationAttempt::dependence(const ir::Statement& statement,
                                                    const EntityType& type,
                                                    bool replaces_row) const {
  if (!least_dependence_.empty()) return {least_dependence_.begin(), least_dependence_.end()};
  StatementReads reads(query_);
  reads.add(write_->match);
  reads.add(statement);
  return reads.dependence(statement, type, replaces_row);
}

const std::vector<const EntityType*>& MutationAttempt::target_types(
    const ir::Statement& statement) const {
  return whole_types_.empty() ? query_.variables[statement.target].types
                              : whole_types_[statement.target];
}

Result<MutationAttempt::Assigned> MutationAttempt::assign(const Snapshot& visible,
                                                          const ir::Statement& statement,
                                                          const EntityType& type, const Batch& rows,
                                                          Part part) {
  Assigned assigned;
  for (const ir::Assignment& assignment : statement.assignments) {
    const size_t index = *type.index_of(assignment.property);
    const Property& property = type.properties[index];
    const bool is_key = std::ranges::count(type.key, property.column) > 0;
    if (part != Part::kAll && is_key != (part == Part::kKey)) continue;
    std::vector<Value> values =
        OG_TRY(evaluator_.evaluate_for(visible, property, assignment.value, rows));
    // Rows that are given one Blob share its object.
    Value text;
    Result<Value> reference;
    for (Value& value : values) {
      if (!property.type.is(Scalar::kBlob) || value.is_null()) continue;
      if (value != text) {
        text = std::move(value);
        reference = blob_from_text(snapshot().store(), text.as_string());
      }
      if (!reference) return Failure(reference.error().within(type.name + "." + property.name));
      value = *reference;
    }
    OG_TRY(refuse_outdated_matches(type, index, values));
    assigned.properties.push_back(index);
    assigned.values.push_back(std::move(values));
  }
  return assigned;
}

Status MutationAttempt::return_rows(const ir::Statement& statement, const Batch& rows) {
  if (statement.returning.empty()) return {};
  // One row for each target, however many rows of the match hold it.
  HashSet<uint64_t> seen;
  Selection firsts;
  for (uint32_t row = 0; row < rows.size; ++row) {
    const Binding& targets = rows.at(statement.target);
    if (seen.insert(uint64_t{targets.type_at(row)} << 32 | targets.ordinals[row]).second) {
      firsts.push_back(row);
    }
  }
  const Snapshot* visible = OG_TRY(visible_to(statement));
  returned_ = OG_TRY(evaluator_.project(*visible, statement.returning, rows.select(firsts)));
  return {};
}

void MutationAttempt::count(const EntityType& type, uint64_t rows) {
  (type.is_edge() ? affected_.edges : affected_.nodes) += rows;
}

void MutationAttempt::Assigned::copy_into(std::vector<Value>& row_values, size_t row) const {
  for (size_t index = 0; index < properties.size(); ++index) {
    row_values[properties[index]] = values[index][row];
  }
}

Status MutationAttempt::Assigned::check_agree(const EntityType& type, std::string_view id,
                                              size_t row, size_t other) const {
  for (size_t index = 0; index < properties.size(); ++index) {
    if (has_same_content(values[index][row], values[index][other])) continue;
    return repeated_row_failure(fmt::format("one statement gives {}.{} of {} two different values",
                                            type.name, type.properties[properties[index]].name,
                                            in_quotes(id)));
  }
  return {};
}

Failure repeated_row_failure(std::string_view cause) {
  return Failure(make_error(Reason::kInvalidInput, "E4: {}", cause)
                     .with("diagnostic", Json::object({{"code", "E4"}})));
}

Failure guard_failure(const EntityType* type, std::string_view cause, std::string_view expected,
                      std::string_view actual, Json id, Json values) {
  Json detail = Json::object({{"kind", "guard"}, {"expected", expected}, {"actual", actual}});
  if (type != nullptr) detail.set("table", type->table_key());
  if (!id.is_null()) detail.set("id", std::move(id));
  if (!values.is_null()) detail.set("values", std::move(values));
  return Failure(make_error(Reason::kPreconditionFailed, "precondition failed: {}", cause)
                     .with("precondition_failure", std::move(detail)));
}

}  // namespace omnigraph
