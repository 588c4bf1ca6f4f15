#include "history/merge/merge_outcome.h"

#include <algorithm>
#include <utility>

namespace omnigraph {
namespace {

template <typename Enum, size_t kCount>
Enum recorded_enum(const std::array<std::string_view, kCount>& names, const Json& name) {
  // The last name stands for any that a later release may record.
  return static_cast<Enum>(std::find(names.begin(), names.end() - 1, plain(name)) - names.begin());
}

}  // namespace

Json MergeOutcome::record(std::span<const MigrationStep> steps, const ConflictReport* conflicts,
                          std::optional<MergeKind> kind, Ulid source_commit) {
  Json record = Json::object({{"schema_steps", steps_json(steps)}});
  if (kind) {
    record.set("outcome", kMergeKindNames.at(std::to_underlying(*kind)));
    record.set("source_commit_id", source_commit.text());
  }
  if (conflicts == nullptr) return record;
  Json settled;
  for (const ConflictTotal& total : conflicts->settled) {
    settled.push(Json::object({{"kind", conflict_kind_name(total.kind)},
                               {"entity_kind", entity_kind_name(total.entity_kind)},
                               {"type_name", total.type_name},
                               {"side", side_name(*total.side)},
                               {"count", total.count}}));
  }
  record.set("conflict_digest", conflicts->digest);
  if (!settled.is_null()) record.set("settled_conflicts", std::move(settled));
  return record;
}

MergeKind MergeOutcome::kind() const {
  return recorded_enum<MergeKind>(kMergeKindNames, result["outcome"]);
}

Ulid MergeOutcome::source_commit() const {
  return Ulid::parse(plain(result["source_commit_id"])).value_or(Ulid{});
}

std::optional<std::string> MergeOutcome::conflict_digest() const {
  const std::string* digest = result["conflict_digest"].as_string();
  return digest != nullptr ? std::optional(*digest) : std::nullopt;
}

std::vector<ConflictTotal> MergeOutcome::settled_conflicts() const {
  std::vector<ConflictTotal> totals;
  for (const Json& total : items_of(result["settled_conflicts"])) {
    totals.push_back({recorded_enum<ConflictKind>(kConflictKindNames, total["kind"]),
                      total["entity_kind"] == Json("edge") ? EntityKind::kEdge : EntityKind::kNode,
                      plain(total["type_name"]),
                      total["side"] == Json("source") ? Side::kSource : Side::kTarget,
                      total["count"].as_uint().value_or(0)});
  }
  return totals;
}

}  // namespace omnigraph
