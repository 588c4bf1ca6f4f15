#include "write/migrate/table_checks.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "table/adjacency.h"
#include "write/unique_check.h"

namespace omnigraph {
namespace {

// What the rows of one type have yet to be checked against.
struct NewRules {
  EntityType type;  // of its @check rules, with only the new ones
  std::vector<size_t> properties;
  std::vector<Members> uniques;
  bool has_cardinality = false;

  bool empty() const { return properties.empty() && uniques.empty() && !has_cardinality; }
};

bool has_new_values(const EntityType& before, const Property& property) {
  const auto place = before.index_of(property.id);
  return place && before.properties[*place].conversions != property.conversions;
}

bool has_new_value_rule(const EntityType& before, const EntityType& after,
                        const Property& property) {
  const auto place = before.index_of(property.id);
  const Property* old = place ? &before.properties[*place] : nullptr;
  if (property.is_required() && (old == nullptr || !old->is_required())) return true;
  if (old == nullptr) return false;
  if (has_new_values(before, property)) return true;
  const auto& allowed = property.type.enum_values;
  if (!allowed.empty() &&
      (!old->type.is_enum() || !std::ranges::includes(allowed, old->type.enum_values))) {
    return true;
  }
  // The bounds are rounded to the type, so the F32 0.1 lies in 0..0.1 only as an F32.
  if (old->type.element().is_float() && old->type.scalar != property.type.scalar &&
      std::ranges::count(after.ranges, property.column, &RangeConstraint::column) > 0) {
    return true;
  }
  const auto has_new = [&](const auto& rules, const auto& old_rules) {
    return std::ranges::any_of(rules, [&](const auto& rule) {
      return rule.column == property.column && std::ranges::count(old_rules, rule) == 0;
    });
  };
  return has_new(after.ranges, before.ranges) || has_new(after.checks, before.checks);
}

NewRules new_rules_of(const EntityType* old, const EntityType& type) {
  NewRules rules{type};
  const Cardinality had = old != nullptr ? old->cardinality : Cardinality();
  const auto& [least, most] = type.cardinality;
  rules.has_cardinality =
      least > had.minimum || (old != nullptr && most && *most < had.maximum.value_or(UINT64_MAX));
  if (old == nullptr) return rules;

  const auto is_converted = [&](ColumnId column) {
    const auto place = type.index_of(column);
    return place && has_new_values(*old, type.properties[*place]);
  };
  for (size_t place = 0; place < type.properties.size(); ++place) {
    if (has_new_value_rule(*old, type, type.properties[place])) rules.properties.push_back(place);
  }
  std::erase_if(rules.type.checks, [&](const CheckConstraint& check) {
    return std::ranges::count(old->checks, check) > 0 && !is_converted(check.column);
  });
  for (const Members& members : type.uniques) {
    if (std::ranges::count(old->uniques, members) == 0 ||
        std::ranges::any_of(members, is_converted)) {
      rules.uniques.push_back(members);
    }
  }
  return rules;
}

// Without those that are unchanged.
std::vector<NewRules> new_rules_of(const Schema& before, const Schema& after) {
  std::vector<NewRules> all;
  for (const EntityTypePtr& type : after.types) {
    const EntityType* old = before.find(type->id);
    if (old != nullptr && *old == *type) continue;
    if (NewRules rules = new_rules_of(old, *type); !rules.empty()) all.push_back(std::move(rules));
  }
  return all;
}

Result<BrokenRule> check_stored_cardinality(const Snapshot& snapshot, const EntityType& edge,
                                            size_t limit) {
  const auto& [least, most] = edge.cardinality;
  BrokenRule broken{"OG-MF-107", fmt::format("give {} @card({}..{})", edge.name, least,
                                             most ? std::to_string(*most) : "")};
  const Table& sources = snapshot.table(edge.source);
  AdjacencyReader adjacency(snapshot.table(edge.id), Direction::kForward, false);
  for (size_t index = 0; index < sources.row_group_count(); ++index) {
    const RowGroup row_group = OG_TRY(sources.row_group(index));
    OG_TRY(adjacency.prefetch(row_group.ordinals));
    for (const Ordinal node : row_group.ordinals) {
      const size_t count = OG_TRY(adjacency.of(node)).nodes.size();
      if (allows_edge_count(edge, count) || ++broken.row_count > limit) continue;
      const std::string id = OG_TRY(sources.id_of(node));
      broken.rows.push_back({Violation::Kind::kCardinality, edge.id, id,
                             cardinality_violation(edge, id, count).message()});
    }
  }
  return broken;
}

using ValueCheck = Status (RowChecker::*)(size_t, const Value&) const;

// The rules of one property by itself: being required, its enum, and its @range and @check.
Result<std::array<BrokenRule, 3>> check_stored_values(const Table& table, const EntityType& type,
                                                      size_t place, ValueCheck check,
                                                      size_t limit) {
  const Property& property = type.properties[place];
  const std::string label = type.name + '.' + property.name;
  std::array<BrokenRule, 3> rules = {
      BrokenRule{"OG-MF-104", fmt::format("make {} required", label)},
      BrokenRule{"OG-MF-106", fmt::format("change {} to {}", label, property.type.text())},
      BrokenRule{"OG-MF-109", fmt::format("apply the @range or @check of {}", label)}};
  auto& [of_nulls, of_enum, of_others] = rules;
  const RowChecker checker(type);
  for (size_t index = 0; index < table.row_group_count(); ++index) {
    const RowGroup row_group = OG_TRY(table.row_group(index));
    const ColumnPtr cells = OG_TRY(table.read(row_group, property.column));
    for (size_t row = 0; row < row_group.ordinals.size(); ++row) {
      const Value value = cells->value(row, property.type);
      const Status valid = (checker.*check)(place, value);
      if (valid) continue;
      const bool is_outside_enum =
          !value.is_null() && property.type.is_enum() &&
          !std::ranges::binary_search(property.type.enum_values, value.as_string());
      BrokenRule& broken = value.is_null() ? of_nulls : is_outside_enum ? of_enum : of_others;
      if (++broken.row_count > limit) continue;
      std::string id = OG_TRY(table.id_of(row_group.ordinals[row]));
      broken.rows.push_back(
          {Violation::Kind::kValue, type.id, std::move(id), valid.error().message()});
    }
  }
  return rules;
}

Result<BrokenRule> check_new_unique(const Snapshot& snapshot, const EntityType& type,
                                    const Members& members, size_t limit) {
  std::vector<std::string_view> names;
  for (const ColumnId column : members) {
    const auto place = type.index_of(column);
    names.push_back(place                     ? std::string_view(type.properties[*place].name)
                    : column == kSourceColumn ? "@src"
                                              : "@dst");
  }
  BrokenRule broken{"OG-MF-108",
                    fmt::format("give {} @unique({})", type.name, fmt::join(names, ", "))};
  broken.rows = OG_TRY(check_stored_unique(snapshot, type, members, limit, &broken.row_count));
  return broken;
}

}  // namespace

Result<std::vector<Violation>> check_all_rules(const Snapshot& snapshot, const EntityType& type,
                                               size_t limit) {
  const Table& table = snapshot.table(type.id);
  for (size_t place = 0; place < type.properties.size(); ++place) {
    auto rules = OG_TRY(check_stored_values(table, type, place, &RowChecker::check_stored, limit));
    for (BrokenRule& rule : rules) {
      if (rule.row_count > 0) return std::move(rule.rows);
    }
  }
  for (const Members& members : type.uniques) {
    std::vector<Violation> found = OG_TRY(check_stored_unique(snapshot, type, members, limit));
    if (!found.empty()) return found;
  }
  if (type.cardinality == Cardinality()) return {};
  return OG_TRY(check_stored_cardinality(snapshot, type, limit)).rows;
}

uint64_t rows_of_redefined_types(const Snapshot& snapshot, const Schema& next) {
  // This only says where the work should be done, so the write does not depend on it.
  const Snapshot counted = snapshot.without_record_of_reads();
  uint64_t rows = 0;
  for (const EntityTypePtr& type : counted.schema().types) {
    const EntityType* kept = next.find(type->id);
    if (kept == nullptr || *kept != *type) rows += counted.table(type->id).row_count();
  }
  for (const NewRules& rules : new_rules_of(counted.schema(), next)) {
    if (rules.has_cardinality && counted.schema().find(rules.type.source) != nullptr) {
      rows += counted.table(rules.type.source).row_count();
    }
  }
  return rows;
}

bool has_new_rules(const Schema& before, const Schema& after) {
  return !new_rules_of(before, after).empty();
}

Result<std::vector<BrokenRule>> find_broken_rules(const Schema& before, const Snapshot& snapshot,
                                                  size_t limit) {
  std::vector<BrokenRule> broken;
  for (const NewRules& rules : new_rules_of(before, snapshot.schema())) {
    const EntityType& type = rules.type;
    for (const size_t place : rules.properties) {
      std::ranges::move(OG_TRY(check_stored_values(snapshot.table(type.id), type, place,
                                                   &RowChecker::check, limit)),
                        std::back_inserter(broken));
    }
    for (const Members& members : rules.uniques) {
      broken.push_back(OG_TRY(check_new_unique(snapshot, type, members, limit)));
    }
    if (rules.has_cardinality) {
      broken.push_back(OG_TRY(check_stored_cardinality(snapshot, type, limit)));
    }
  }
  std::erase_if(broken, [](const BrokenRule& rule) { return rule.row_count == 0; });
  return broken;
}

Result<std::vector<Violation>> check_new_rules(const Schema& before, const Snapshot& snapshot,
                                               size_t limit) {
  std::vector<Violation> found;
  for (BrokenRule& rule : OG_TRY(find_broken_rules(before, snapshot, limit))) {
    std::ranges::move(rule.rows, std::back_inserter(found));
  }
  if (found.size() > limit) found.resize(limit);
  return found;
}

}  // namespace omnigraph
