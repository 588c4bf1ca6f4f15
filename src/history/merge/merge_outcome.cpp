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

Json MergeResult::to_json() const {
  Json record = Json::object({{"schema_steps", steps_json(schema_steps)}});
  if (kind) {
    record.set("outcome", kMergeKindNames.at(std::to_underlying(*kind)));
    record.set("source_commit_id", source_commit.text());
  }
  Json settled;
  for (const ConflictTotal& total : settled_conflicts) {
    settled.push(Json::object({{"kind", conflict_kind_name(total.kind)},
                               {"entity_kind", entity_kind_name(total.entity_kind)},
                               {"type_name", total.type_name},
                               {"side", side_name(*total.side)},
                               {"count", total.count}}));
  }
  if (conflict_digest) record.set("conflict_digest", *conflict_digest);
  if (!settled.is_null()) record.set("settled_conflicts", std::move(settled));
  return record;
}

MergeResult MergeResult::from_json(const Json& record) {
  MergeResult result{.schema_steps = steps_from_json(record["schema_steps"])};
  if (const Json* kind = record.find("outcome")) {
    result.kind = recorded_enum<MergeKind>(kMergeKindNames, *kind);
    result.source_commit = Ulid::parse(plain(record["source_commit_id"])).value_or(Ulid{});
  }
  if (const std::string* digest = record["conflict_digest"].as_string())
    result.conflict_digest = *digest;
  for (const Json& total : items_of(record["settled_conflicts"])) {
    result.settled_conflicts.push_back(
        {recorded_enum<ConflictKind>(kConflictKindNames, total["kind"]),
         total["entity_kind"] == Json("edge") ? EntityKind::kEdge : EntityKind::kNode,
         plain(total["type_name"]), total["side"] == Json("source") ? Side::kSource : Side::kTarget,
         total["count"].as_uint().value_or(0)});
  }
  return result;
}

}  // namespace omnigraph
