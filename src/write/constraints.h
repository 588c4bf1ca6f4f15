#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "lang/schema/schema.h"

// The schema's rules for one row, and the wording of every violation, for all kinds of write.
namespace omnigraph {

// Checks what a row must satisfy by itself: required values, enums, @range and @check.
// The type must outlive it. Safe to share between
// threads. Failures are kConstraintViolation.
class RowChecker {
 public:
  explicit RowChecker(const EntityType& type) : type_(&type) {}

  // A whole row, which may keep values that are stored already: each as check_stored() has it.
  Status check(std::span<const Value> values) const;
  // One property's new value.
  Status check(size_t property, const Value& value) const;
  // The classes in a @check, such as \W, once went by ASCII. What was stored under that rule stays
  // valid, so that its row can still be updated and merged.
  Status check_stored(size_t property, const Value& value) const;

 private:
  Status check_value(size_t property, const Value& value, bool may_be_stored) const;

  const EntityType* type_;
};

// Refuses what passes a @check only as a stored value. For new values on their way into a whole
// row.
Status refuse_outdated_matches(const EntityType& type, size_t property,
                               std::span<const Value> values);

// No input can spell infinity or NaN, so a row with one could not be loaded from its export.
Status check_finite(const EntityType& type, const Property& property, const Value& value);

// `members` are a @unique or the @key, in which the rows `id` and `other_id` are equal.
Error unique_violation(const EntityType& type, const Members& members, std::string_view id,
                       std::string_view other_id);
bool allows_edge_count(const EntityType& edge, uint64_t count);
Error cardinality_violation(const EntityType& edge, std::string_view source_id, uint64_t count);
// `end` is kSourceColumn or kTargetColumn.
Error missing_endpoint(const Schema& schema, const EntityType& edge, ColumnId end,
                       std::string_view node_id);
// kKeyConflict: a row with this id exists.
Error key_conflict(const EntityType& type, std::string_view id);

}  // namespace omnigraph
