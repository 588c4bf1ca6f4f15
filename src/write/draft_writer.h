#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/memory_budget.h"
#include "branch/write.h"
#include "write/constraints.h"
#include "write/write_marks.h"

namespace omnigraph {

// A row as users name it: an edge's endpoints are ids, which mean the same on every branch.
struct Entity {
  std::string id;  // may be left empty: then derived from the key, or generated
  std::string source_id;
  std::string target_id;
  std::vector<Value> values;  // in the order of the type's properties, each of its own kind

  bool operator==(const Entity&) const = default;
};

// The id of a row of a keyed type; kConstraintViolation if a member of the key is null.
Result<std::string> key_id(const EntityType& type, const Entity& entity);

// What to reserve for a write that has changed so many rows in the editor.
uint64_t memory_of_changes(const SnapshotEditor& editor, uint64_t rows);

struct Violation {
  enum class Kind : uint8_t { kValue, kUnique, kCardinality, kMissingEndpoint };
  Kind kind = Kind::kValue;
  TypeId type{};   // for kCardinality and kMissingEndpoint, the edge type
  std::string id;  // of the row; for those two, of the node
  std::string message;
};

// Row writes on a draft, with the schema's rules: ids, endpoints, cascades, constraints, and the
// moving of stream tokens. Each write sees those before it, and costs nothing that grows with the
// table. The schema must not change meanwhile. After a failure, discard the draft.
//
// A `stream` argument sets the row's streaming metadata, which otherwise moves if there is any.
// A `dependence` marks the row, so that a merge can tell this write from an equal one.
class DraftWriter {
 public:
  struct Written {
    Ordinal ordinal = kNoOrdinal;
    bool replaced = false;
  };
  struct Erased {
    uint64_t nodes = 0;
    uint64_t edges = 0;
  };

  explicit DraftWriter(Draft& draft) : draft_(draft) {}

  const Snapshot& snapshot() const { return draft_.editor.snapshot(); }
  // The state before any of the draft's writes.
  const Snapshot& base() const { return draft_.base.snapshot; }

  // As Draft::check_size, for rows that are about to be written.
  Status check_size(uint64_t rows) const { return draft_.check_size(rows); }

  // Adds the row or replaces the one with its id. An edge's endpoints must exist by now, or have
  // been promised.
  Result<Written> put(const EntityType& type, Entity entity, std::optional<std::string> stream = {},
                      Dependence dependence = {});
  // The same for a merge, which gives the row's stored marks outright.
  Status put_merged(const EntityType& type, Entity entity, std::optional<std::string> stream,
                    std::string marks);
  // Writes back a live row that the caller has read. Only `properties` differ, none in its key.
  // An @embed vector that is not among them is cleared if its text changes.
  Status rewrite(const EntityType& type, Ordinal ordinal, Row row,
                 std::span<const size_t> properties, Dependence dependence = {});
  // Erases a row, and a node's edges with it. A row that is already gone counts nothing. The
  // caller's rights are left to the commit, so that a merge can first list its conflicts.
  Result<Erased> erase(const EntityType& type, Ordinal ordinal,
                       std::optional<std::string> stream = {});
  // The same for many rows, with repeats, fetching their pages together. This checks the rights
  // at once.
  Result<Erased> erase_all(const EntityType& type, std::span<const Ordinal> ordinals,
                           Dependence dependence = {});

  // Lets edges lead to a node that will be put later. If it is absent, a row of nulls holds its
  // ordinal until then, and fails validation otherwise. `end` is kSourceColumn or kTargetColumn.
  Status promise_endpoint(const EntityType& edge, ColumnId end, const std::string& node_id);
  bool is_promised(TypeId type, Ordinal ordinal) const;
  // The types that have nodes which are promised and not yet put.
  std::vector<TypeId> promised_types() const;
  // The snapshot without those nodes of `types`, and without the edges that wait for them.
  Result<Snapshot> without_promised_nodes(std::span<const TypeId> types) const;

  // Checks every constraint on the final state of what was written: kConstraintViolation. It is
  // kForbidden if the verdict could depend on values that are hidden from the write's caller.
  Status validate();
  // Up to `limit` violations. It too is kForbidden if the write tests a @unique with a hidden
  // member.
  Result<std::vector<Violation>> violations(size_t limit);

  // Writes that stand or fall alone: each is validated at once, and kConstraintViolation or
  // kForbidden leaves the draft as it was. `row` is complete and has passed a RowChecker;
  // `existing` is the ordinal that has its id now, or kNoOrdinal, and `row` has its marks.
  Result<Ordinal> put_alone(const EntityType& type, Ordinal existing, const Row& row);
  Status erase_alone(const EntityType& type, Ordinal ordinal, const std::string& stream);

 private:
  // What validation has to look at, for one type.
  struct Pending {
    explicit Pending(const EntityType& type) : checker(type) {}

    RowChecker checker;
    std::map<Ordinal, Violation> invalid_rows;  // until a later write mends or erases them
    std::vector<Ordinal> written;               // whose @unique tuples may be new
    std::vector<Ordinal> sources;               // of an edge type, whose @card may be broken
  };

  // A row that is about to be put, and the ordinal that has its id now.
  struct Placed {
    Row row;
    Ordinal existing = kNoOrdinal;
  };

  Pending& pending(const EntityType& type);
  Result<Placed> place(const EntityType& type, Entity entity, std::optional<std::string> stream);
  Result<Written> put_placed(const EntityType& type, const Placed& placed);
  Result<Ordinal> find_endpoint(const EntityType& edge, ColumnId end, std::string_view id) const;
  std::string generate_id();
  // Before each row, so that a write too large for the process's memory fails alone, and one too
  // large for the committer leaves it.
  Status reserve_for_row();
  Result<Ordinal> store(const EntityType& type, Ordinal existing, const Row& row);
  void note_written(const EntityType& type, Ordinal ordinal, const Row& row, bool may_collide);
  void note_source(const EntityType& edge, Ordinal source, bool gained);
  Status erase_row(const EntityType& type, Ordinal ordinal, const Row& row,
                   const std::optional<std::string>& stream);
  Result<Erased> erase_live(const EntityType& type, std::span<const Ordinal> live,
                            Dependence dependence);
  Result<uint64_t> erase_edges_of(const EntityType& node_type, std::span<const Ordinal> nodes);
  Draft scratch_draft() const;
  Status validate_on_copy(const std::function<Status(DraftWriter&)>& write);

  Draft& draft_;
  std::map<TypeId, Pending> pending_;
  std::map<TypeId, std::set<Ordinal>> promised_;
  std::optional<Ulid> last_generated_id_;
  uint64_t rows_changed_ = 0;
  MemoryReservation memory_;
};

}  // namespace omnigraph
