#include "graph/merge/row_merge.h"

#include <functional>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "graph/blob/blob_value.h"
#include "graph/stream_state.h"

namespace omnigraph {
namespace {

// The side whose value a cell takes; none if both changed it. A null `base` is unknown.
template <typename Cell, typename Same = std::equal_to<>>
std::optional<Side> side_that_changed(const Cell* base, const Cell& source, const Cell& target,
                                      Same same = {}) {
  if (same(source, target) || (base != nullptr && same(source, *base))) return Side::kTarget;
  if (base != nullptr && same(target, *base)) return Side::kSource;
  return std::nullopt;
}

auto endpoints_of(const Entity& entity) { return std::pair(entity.source_id, entity.target_id); }

// Combines two rows cell by cell, and lists the cells that both sides changed.
Entity combine_cells(const EntityType& type, const RowVersion& base, const Entity& source,
                     Entity target, std::optional<Side> prefer, std::vector<std::string>& clashes) {
  // Two inserts of one id both start from nulls.
  const Entity blank{.values = std::vector<Value>(type.properties.size())};
  const Entity* before = base.ambiguous ? nullptr : base.entity ? &*base.entity : &blank;
  const auto takes_source = [&](std::optional<Side> side, const std::string& name) {
    if (!side) clashes.push_back(name);
    return (side ? side : prefer) == Side::kSource;
  };

  const auto ends = endpoints_of(before != nullptr ? *before : blank);
  if (takes_source(side_that_changed(&ends, endpoints_of(source), endpoints_of(target)),
                   "the endpoints")) {
    target.source_id = source.source_id;
    target.target_id = source.target_id;
  }
  for (size_t index = 0; index < target.values.size(); ++index) {
    const Value* old = before != nullptr ? &before->values[index] : nullptr;
    if (takes_source(
            side_that_changed(old, source.values[index], target.values[index], has_same_content),
            type.properties[index].name)) {
      target.values[index] = source.values[index];
    }
  }
  return target;
}

}  // namespace

RowMerge merge_row(const EntityType& type, const RowVersion& base, const RowVersion& source,
                   const RowVersion& target, const MergeRules& rules) {
  if (source.has_same_values(target) || source.has_same_values(base)) return {target.entity};
  if (target.has_same_values(base)) return {source.entity};

  const bool both_have_it = source.entity && target.entity;
  std::vector<std::string> clashes;
  if (both_have_it) {
    Entity combined =
        combine_cells(type, base, *source.entity, *target.entity, rules.prefer, clashes);
    if (rules.per_property && (clashes.empty() || rules.prefer)) return {std::move(combined)};
  }
  if (rules.prefer) return {*rules.prefer == Side::kSource ? source.entity : target.entity};

  if (!both_have_it) {
    return {target.entity, ConflictKind::kDeleteVsUpdate,
            source.entity ? "changed on the source and deleted on the target"
                          : "deleted on the source and changed on the target"};
  }
  const bool is_new = !base.entity && !base.ambiguous;
  return {
      target.entity, is_new ? ConflictKind::kDivergentInsert : ConflictKind::kDivergentUpdate,
      fmt::format("{} on both sides, {}", is_new ? "inserted" : "changed",
                  clashes.empty() ? "in different properties, which --per-property would combine"
                                  : fmt::format("which disagree on {}", fmt::join(clashes, ", ")))};
}

Result<std::string> merge_row_stream(const RowVersion& base, const RowVersion& source,
                                     const RowVersion& target, const std::optional<Entity>& merged,
                                     Ulid commit) {
  const std::optional<Side> side =
      side_that_changed(&base.stream, source.stream, target.stream, have_same_token);
  const std::string stream = !side ? OG_TRY(merged_stream_state(target.stream, source.stream))
                             : side == Side::kSource ? source.stream
                                                     : target.stream;
  // A token stands for the values that it was issued with, also against a side that has none.
  const bool is_stale = (have_same_token(stream, source.stream) && !source.holds(merged)) ||
                        (have_same_token(stream, target.stream) && !target.holds(merged));
  return is_stale ? moved_stream_state(stream, commit) : stream;
}

}  // namespace omnigraph
