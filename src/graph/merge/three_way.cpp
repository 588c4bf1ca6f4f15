#include "graph/merge/three_way.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "graph/blob/blob_value.h"
#include "graph/large_changes.h"
#include "graph/merge/conflicts.h"
#include "graph/migrate/table_checks.h"
#include "graph/stream_state.h"
#include "graph/transaction.h"
#include "lang/migration.h"
#include "table/adjacency.h"

namespace omnigraph {
namespace {

template <typename Visit>
Status for_each_batch(std::span<const std::string> ids, const Interrupt& interrupt, Visit visit) {
  for (size_t first = 0; first < ids.size(); first += kRowsPerComparison) {
    OG_TRY(interrupt.check());
    OG_TRY(visit(ids.subspan(first, std::min(kRowsPerComparison, ids.size() - first))));
  }
  return {};
}

class RowMerger {
 public:
  // The draft has the merged schema already.
  RowMerger(const ThreeWayMerge& merge, Draft& draft)
      : merge_(merge),
        draft_(draft),
        old_target_(draft.base.snapshot),
        target_(draft.editor.snapshot()),
        transaction_(draft),
        conflicts_(merge.base, merge.source, old_target_) {}

  Status run() {
    OG_TRY(check_dropped_types(merge_.source, Side::kSource));
    OG_TRY(check_dropped_types(old_target_, Side::kTarget));
    for (const EntityKind kind : {EntityKind::kNode, EntityKind::kEdge}) {
      for (const EntityTypePtr& type : merge_.schema->types) {
        if (type->kind == kind) OG_TRY(merge_type(*type));
      }
    }
    for (const DoomedNode& node : doomed_) OG_TRY(erase_node(node));
    OG_TRY(check_constraints());
    for (const EntityTypePtr& type : merge_.source.schema().types) {
      OG_TRY(check_dropped_properties(*type));
    }
    return conflicts_.require_none();
  }

 private:
  // Nodes go last, when the edges that are left show which ones they would orphan.
  struct DoomedNode {
    const EntityType* type;
    Ordinal ordinal;
    std::optional<std::string> stream;
  };

  // Rows that one side wrote to a type that the other dropped would vanish unseen.
  Status check_dropped_types(const Snapshot& state, Side side) {
    if (merge_.rules.prefer && merge_.rules.prefer != side) return {};
    const std::string message = side == Side::kSource
                                    ? "written on the source, and the target dropped its type"
                                    : "written on the target, and the source dropped its type";
    for (const EntityTypePtr& type : state.schema().types) {
      if (merge_.schema->find(type->id) != nullptr) continue;
      const std::vector<std::string> changed = OG_TRY(merge_.base.changed_ids(state, type->id));
      OG_TRY(for_each_batch(changed, merge_.interrupt, [&](auto ids) -> Status {
        const std::vector<RowVersion> bases = OG_TRY(merge_.base.read(*type, ids));
        const std::vector<RowVersion> rows = OG_TRY(read_versions(state, *type, ids));
        for (size_t index = 0; index < ids.size(); ++index) {
          if (!rows[index].entity || rows[index].has_same_values(bases[index])) continue;
          OG_TRY(conflicts_.add(ConflictKind::kDeleteVsUpdate, *type, ids[index], message));
        }
        return {};
      }));
    }
    return {};
  }

  // So would values that the source wrote to a property of its `type` that the target dropped.
  Status check_dropped_properties(const EntityType& type) {
    if (merge_.may_lose_values || merge_.rules.prefer == Side::kTarget) return {};
    const EntityType* merged = merge_.schema->find(type.id);
    std::vector<size_t> dropped;
    for (size_t place = 0; merged != nullptr && place < type.properties.size(); ++place) {
      if (!place_of(*merged, type.properties[place])) dropped.push_back(place);
    }
    if (dropped.empty()) return {};
    const std::vector<std::string> changed =
        OG_TRY(merge_.base.changed_ids(merge_.source, type.id));
    return for_each_batch(changed, merge_.interrupt, [&](auto ids) -> Status {
      const std::vector<RowVersion> bases = OG_TRY(merge_.base.read(type, ids));
      const std::vector<RowVersion> rows = OG_TRY(read_versions(merge_.source, type, ids));
      for (size_t index = 0; index < ids.size(); ++index) {
        const std::optional<Entity>& base = bases[index].entity;
        const std::optional<Entity>& row = rows[index].entity;
        for (const size_t place : dropped) {
          if (!row || row->values[place].is_null()) continue;
          if (base && has_same_content(base->values[place], row->values[place])) continue;
          const std::string message = fmt::format(
              "the source wrote {}, which the target dropped; pass --allow-data-loss to go ahead",
              type.properties[place].name);
          OG_TRY(conflicts_.add(ConflictKind::kDeleteVsUpdate, type, ids[index], message));
        }
      }
      return {};
    });
  }

  Status merge_type(const EntityType& type) {
    if (merge_.source.schema().find(type.id) == nullptr) return {};
    const std::vector<std::string> changed =
        OG_TRY(merge_.base.changed_ids(merge_.source, type.id));
    return for_each_batch(changed, merge_.interrupt, [&](auto ids) -> Status {
      const std::vector<RowVersion> bases = OG_TRY(merge_.base.read(type, ids));
      const std::vector<RowVersion> sources = OG_TRY(read_versions(merge_.source, type, ids));
      const std::vector<RowVersion> targets = OG_TRY(read_versions(target_, type, ids));
      for (size_t index = 0; index < ids.size(); ++index) {
        OG_TRY(merge_id(type, ids[index], bases[index], sources[index], targets[index]));
      }
      return {};
    });
  }

  Status merge_id(const EntityType& type, const std::string& id, const RowVersion& base,
                  const RowVersion& source, const RowVersion& target) {
    RowMerge merged = merge_row(type, base, source, target, merge_.rules);
    if (merged.conflict) return conflicts_.add(*merged.conflict, type, id, merged.message);
    std::optional<std::string> stream;
    if (merge_.tokens == Tokens::kMerge) {
      stream = OG_TRY(merge_row_stream(base, source, target, merged.entity, draft_.stamp.id));
    } else if (merged.entity && target.stream.empty() && !source.stream.empty()) {
      // The token went with its dropped type. Without one, the key's first write could land again.
      stream = OG_TRY(moved_stream_state(source.stream, draft_.stamp.id));
    }
    if (merged.entity == target.entity && (!stream || *stream == target.stream)) return {};

    if (merged.entity) return put(type, *std::move(merged.entity), std::move(stream));
    if (!target.entity) {
      OG_TRY(exchange_deleted_stream_state(draft_.editor, type.id, id, *stream));
      return {};
    }
    const Ordinal ordinal = *OG_TRY(table(type.id).find(id));
    if (type.is_edge()) {
      OG_TRY(transaction_.erase(type, ordinal, std::move(stream)));
    } else {
      doomed_.push_back({&type, ordinal, std::move(stream)});
    }
    return {};
  }

  Status put(const EntityType& type, Entity entity, std::optional<std::string> stream) {
    if (type.is_edge()) {
      for (const auto& [nodes, id] :
           {std::pair(type.source, entity.source_id), std::pair(type.target, entity.target_id)}) {
        if (!OG_TRY(table(nodes).find(id))) return add_orphan(type, entity.id, nodes, id);
      }
    }
    OG_TRY(transaction_.put(type, std::move(entity), std::move(stream)));
    return {};
  }

  Status erase_node(const DoomedNode& node) {
    for (const EntityTypePtr& type : merge_.schema->types) {
      if (!type->is_edge()) continue;
      if (type->source == node.type->id) OG_TRY(report_orphans(node, *type, Direction::kForward));
      if (type->target == node.type->id) OG_TRY(report_orphans(node, *type, Direction::kBackward));
    }
    OG_TRY(transaction_.erase(*node.type, node.ordinal, node.stream));
    return {};
  }

  Status report_orphans(const DoomedNode& node, const EntityType& type, Direction direction) {
    AdjacencyReader adjacency(table(type.id), direction, true);
    const Neighbors neighbors = OG_TRY(adjacency.of(node.ordinal));
    if (neighbors.edges.empty()) return {};
    const std::string node_id = OG_TRY(table(node.type->id).id_of(node.ordinal));
    const Column edge_ids = OG_TRY(table(type.id).gather(kIdColumn, neighbors.edges));
    for (const std::string_view edge_id : edge_ids.bytes) {
      OG_TRY(add_orphan(type, std::string(edge_id), node.type->id, node_id));
    }
    return {};
  }

  Status add_orphan(const EntityType& type, const std::string& id, TypeId node_type,
                    const std::string& node_id) {
    return conflicts_.add(ConflictKind::kOrphanEdge, type, id,
                          fmt::format("its endpoint {} {} was deleted on the other side",
                                      table(node_type).type().name, in_quotes(node_id)));
  }

  Status check_constraints() {
    constexpr size_t kLimit = ConflictList::kMaxListed;
    const auto of_new_rows = OG_TRY(transaction_.violations(kLimit));
    const auto of_new_rules =
        OG_TRY(check_new_rules(old_target_.schema(), transaction_.snapshot(), kLimit));
    for (const auto* violations : {&of_new_rows, &of_new_rules}) {
      for (const Violation& found : *violations) OG_TRY(conflicts_.add(found, *merge_.schema));
    }
    return {};
  }

  const Table& table(TypeId type) const { return transaction_.snapshot().table(type); }

  const ThreeWayMerge& merge_;
  Draft& draft_;
  const Snapshot& old_target_;
  const Snapshot target_;  // under the merged schema
  Transaction transaction_;
  ConflictList conflicts_;
  std::vector<DoomedNode> doomed_;
};

}  // namespace

Result<SchemaPtr> merged_schema(Baseline& base, const SchemaPtr& source, const SchemaPtr& target) {
  if (!schemas_differ(*source, *target)) return with_retired_ids(target, *source);
  const SchemaPtr base_schema = OG_TRY(base.schema());
  return with_retired_ids(OG_TRY(merge_schemas(base_schema, source, target)), *source);
}

Status merge_three_ways(const ThreeWayMerge& merge, Draft& draft) {
  if (merge.schema != draft.base.snapshot.shared_schema()) draft.editor.set_schema(merge.schema);
  const SnapshotEditor before_rows = draft.editor;
  OG_TRY(RowMerger(merge, draft).run());
  return fold_large_changes(before_rows, draft);
}

}  // namespace omnigraph
