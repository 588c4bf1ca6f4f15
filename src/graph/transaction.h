#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "graph/write.h"

namespace omnigraph {

// A row as users name it: an edge's endpoints are ids, which mean the same on every branch.
struct Entity {
  std::string id;  // may be left empty: then derived from the key, or generated
  std::string source_id;
  std::string target_id;
  std::vector<Value> values;  // in the order of the type's properties, each of its own kind

  bool operator==(const Entity&) const = default;
};
Result<Entity> read_entity(const Snapshot& snapshot, const EntityType& type, Ordinal ordinal);

// Checks what a row must satisfy by itself: required values, enums, @range and @check. Holds the
// compiled patterns, so make one per type. Safe to share between threads.
class RowChecker {
 public:
  explicit RowChecker(const EntityType& type);
  ~RowChecker();
  Status check(std::span<const Value> values) const;
  // One property's value.
  Status check(size_t property, const Value& value) const;

 private:
  struct Rules;
  std::unique_ptr<Rules> rules_;
};

// Row writes on a draft, with the schema's rules: ids, endpoints, cascades, constraints, and the
// moving of stream tokens. Each write sees those before it. After a failure, discard the draft.
class Transaction {
 public:
  struct Written {
    Ordinal ordinal = kNoOrdinal;
    bool replaced = false;
  };
  struct Erased {
    uint64_t nodes = 0;
    uint64_t edges = 0;
  };

  explicit Transaction(Draft& draft);
  ~Transaction();

  const Snapshot& snapshot() const;

  // Adds the row or replaces the one with its id. An edge's endpoints must exist by now.
  // `stream` sets the row's streaming metadata, which otherwise moves if there is any.
  Result<Written> put(const EntityType& type, Entity entity,
                      std::optional<std::string> stream = {});
  // Replaces the values of a live row; its key members must be unchanged.
  Status update(const EntityType& type, Ordinal ordinal, std::vector<Value> values);
  // Erases a row, and a node's edges with it. A row that is already gone counts nothing.
  Result<Erased> erase(const EntityType& type, Ordinal ordinal,
                       std::optional<std::string> stream = {});

  // Checks every constraint on the final state of what was written: kConstraintViolation.
  Status validate();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace omnigraph
