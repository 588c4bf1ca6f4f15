#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "query/write_evaluator.h"
#include "write/draft_writer.h"
#include "write/mutation/mutation.h"
#include "write/mutation/read_set.h"
#include "write/mutation/statement_reads.h"

namespace omnigraph {

// Runs a mutation's statements once, on one draft. Its arguments must outlive it.
class MutationAttempt {
 public:
  MutationAttempt(const BoundMutation& mutation, Encoding encoding, Draft& draft);

  // Writes and validates.
  Result<MutationResult> run();
  // Has an entry, perhaps empty, for each type that an update or a delete targets.
  MatchedRows& matched() { return matched_; }

 private:
  // A statement's assignments, computed for the rows of one type before any is written.
  struct Assigned {
    std::vector<size_t> properties;
    std::vector<std::vector<Value>> values;  // by assignment, then by row

    void copy_into(std::vector<Value>& row_values, size_t row) const;
    // E4 unless the two rows, which write the entity `id`, assign the same values.
    Status check_agree(const EntityType& type, std::string_view id, size_t row, size_t other) const;
  };

  // Which of a statement's assignments to compute.
  enum class Part : uint8_t { kAll, kKey, kRest };

  // The rows that an insert is about to write.
  struct NewRows {
    Assigned assigned;  // only the key, if the other values read the row that has it
    std::vector<Value> sources;
    std::vector<Value> targets;
    std::vector<std::string> ids;  // of a type with a key
    Selection firsts;              // for each of those, the first row that has the same id
    std::vector<Ordinal> ordinals;

    Entity entity(const EntityType& type, size_t row) const;
  };

  const Snapshot& snapshot() const { return writer_.snapshot(); }
  // The state in which to evaluate a match or a statement. It lasts until the next call or write.
  template <typename Part>
  Result<const Snapshot*> visible_to(const Part& part) {
    evaluator_.read_hidden_rows_from(nullptr);
    if (!has_promises_) return &snapshot();
    StatementReads reads(query_);
    reads.add(part);
    return hide_promised_nodes(reads);
  }
  Result<const Snapshot*> hide_promised_nodes(const StatementReads& reads);
  std::vector<PropertyId> dependence(const ir::Statement& statement, const EntityType& type,
                                     bool replaces_row) const;
  // With all their properties, even those that are hidden from the query.
  const std::vector<const EntityType*>& target_types(const ir::Statement& statement) const;
  Result<Assigned> assign(const Snapshot& visible, const ir::Statement& statement,
                          const EntityType& type, const Batch& rows, Part part = Part::kAll);
  Status return_rows(const ir::Statement& statement, const Batch& rows);
  void count(const EntityType& type, uint64_t rows);

  // mutation_insert.cpp
  Status insert(const ir::Statement& statement, Batch& rows);
  Result<NewRows> new_rows(const ir::Statement& statement, const Batch& rows);
  Status put_rows(const ir::Statement& statement, const Batch& rows, const Selection& distinct,
                  NewRows& added);
  Status read_stored_values(const ir::Statement& statement, std::span<const Ordinal> existing,
                            std::vector<Entity>& entities) const;
  Status assign_in_turn(const ir::Statement& statement, const Batch& rows, const Selection& firsts,
                        std::vector<Entity>& entities);
  Result<std::vector<Ordinal>> find_rows(const EntityType& type,
                                         std::span<const std::string_view> ids) const;
  Result<std::vector<Value>> endpoint_ids(const ir::Statement& statement, ColumnId end,
                                          const Batch& rows);
  // By type, the number of the last statement that inserts into it, counted from 1.
  const std::map<TypeId, size_t>& last_inserts();
  Status meet_existing_row(const ir::Statement& statement, Ordinal existing,
                           const std::vector<bool>& is_given, Entity& entity);

  // mutation_change.cpp
  Status change(const ir::Statement& statement, Batch& rows);
  Status check_guard(const ir::Statement& statement, const Batch& picked);
  Status update(const ir::Statement& statement, const Batch& picked);
  Status write_update(const ir::Statement& statement, const EntityType& type,
                      const std::vector<Ordinal>& targets, const Assigned& assigned);
  Status erase(const ir::Statement& statement, const Binding& targets);

  const ir::Query& query_;
  const Interrupt& interrupt_;
  uint64_t memory_limit_bytes_;
  Encoding encoding_;
  WriteEvaluator evaluator_;
  DraftWriter writer_;
  Dependence least_dependence_;  // of every statement
  // By variable. Empty unless the query was checked against a narrowed schema.
  std::vector<std::vector<const EntityType*>> whole_types_;

  const ir::Write* write_ = nullptr;  // the one that is running
  std::optional<Snapshot> without_promises_;
  size_t statements_begun_ = 0;
  std::map<TypeId, size_t> last_inserts_;
  bool has_promises_ = false;  // to edges that came before their nodes
  DraftWriter::Erased affected_;
  std::optional<QueryResult> returned_;
  MatchedRows matched_;
};

// kInvalidInput with the code E4.
Failure repeated_row_failure(std::string_view cause);

// kPreconditionFailed of the kind "guard". `type`, `id` and `values` may be null.
Failure guard_failure(const EntityType* type, std::string_view cause, std::string_view expected,
                      std::string_view actual, Json id, Json values);

}  // namespace omnigraph
