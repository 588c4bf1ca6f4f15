#include "history/merge/three_way.h"

#include <limits>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include "base/strings.h"
#include "history/merge/dropped_writes.h"
#include "history/merge/merge_reader.h"
#include "lang/migration/former_texts.h"
#include "lang/migration/migration.h"
#include "table/adjacency.h"
#include "table/endpoints.h"
#include "write/draft_writer.h"
#include "write/migrate/table_checks.h"
#include "write/stream_state.h"
#include "write/write_marks.h"

namespace omnigraph {
namespace {

Side opposite(Side side) { return side == Side::kSource ? Side::kTarget : Side::kSource; }

class RowMerger {
 public:
  // The draft has the merged schema already.
  RowMerger(const ThreeWayMerge& merge, Draft& draft)
      : merge_(merge),
        draft_(draft),
        old_target_(draft.base.snapshot),
        target_(draft.editor.snapshot()),
        writer_(draft),
        conflicts_(merge.base, merge.source, draft, merge.review, merge.rules.prefer) {}

  Result<ConflictReport> run() {
    OG_TRY(check_dropped_types(merge_.source, Side::kSource));
    OG_TRY(check_dropped_types(old_target_, Side::kTarget));
    for (const EntityKind kind : {EntityKind::kNode, EntityKind::kEdge}) {
      for (const EntityTypePtr& type : merge_.schema->types) {
        if (type->kind == kind) OG_TRY(merge_type(*type));
      }
    }
    for (const DoomedNode& node : doomed_) OG_TRY(erase_node(node));
    OG_TRY(check_constraints());
    OG_TRY(check_dropped_properties());
    ConflictReport report = OG_TRY(std::move(conflicts_).finish());
    if (report.count == 0) {
      OG_TRY(merge_.marks.carry_detached(merge_.base.newest_base(), draft_.editor));
    }
    return report;
  }

 private:
  // Nodes go last, when the edges that are left show which ones they would orphan.
  struct DoomedNode {
    const EntityType* type;
    Ordinal ordinal;
    std::optional<std::string> stream;
  };

  using NodeIds = std::map<TypeId, std::set<std::string>>;

  static bool has_node(const NodeIds& nodes, TypeId type, const std::string& id) {
    const auto entry = nodes.find(type);
    return entry != nodes.end() && entry->second.contains(id);
  }

  // Only the side that dropped a type can win, since the merged schema has no place for its rows.
  Status check_dropped_types(const Snapshot& state, Side side) {
    const bool on_source = side == Side::kSource;
    const std::string message = on_source
                                    ? "written on the source, and the target dropped its type"
                                    : "written on the target, and the source dropped its type";
    const RowVersion absent;
    const auto settle = [&](const EntityType& type, const RowVersion& row) -> Status {
      OG_TRY(
          conflicts_.settle({ConflictKind::kDeleteVsUpdate, type, row.entity->id, message, absent,
                             on_source ? row : absent, on_source ? absent : row, opposite(side)}));
      return {};
    };
    return visit_rows_of_dropped_types(merge_.base, state, *merge_.schema, merge_.interrupt,
                                       settle);
  }

  Status check_dropped_properties() {
    // What a revert would bring back is nobody's new write.
    if (merge_.tokens == Tokens::kMove) return {};
    return visit_values_of_dropped_properties(
        merge_.base, merge_.source, *merge_.schema, merge_.interrupt,
        [&](const EntityType& type, const std::string& id, const std::vector<std::string>& names) {
          return conflicts_.add_loss(
              type, id,
              fmt::format("the source wrote {}, which the target dropped; pass --allow-data-loss "
                          "to go ahead",
                          fmt::join(names, ", ")),
              merge_.may_lose_values);
        });
  }

  Status merge_type(const EntityType& type) {
    if (merge_.source.schema().find(type.id) == nullptr) return {};
    const MergeReader reader(type, merge_.base, merge_.source, old_target_, target_);
    std::vector<std::string> changed = OG_TRY(reader.ids());
    if (type.is_edge() && rescued_.contains(Side::kSource)) {
      OG_TRY(append_source_edges_of_rescued_nodes(type, changed));
      sort_distinct(changed);
    }
    rows_compared_ += changed.size();
    return for_each_id_batch(changed, merge_.interrupt, [&](auto ids) -> Status {
      OG_TRY(draft_.check_size(rows_compared_));
      const MergeReader::Versions rows = OG_TRY(reader.read(ids));
      for (size_t index = 0; index < ids.size(); ++index) {
        OG_TRY(merge_id(type, ids[index], reader, rows, index));
      }
      return {};
    });
  }

  Status append_source_edges_of_rescued_nodes(const EntityType& type,
                                              std::vector<std::string>& ids) const {
    const Table& edges = merge_.source.table(type.id);
    const NodeIds& of_source = rescued_.at(Side::kSource);
    for (const auto& [end, direction] :
         {std::pair(type.source, Direction::kForward), {type.target, Direction::kBackward}}) {
      const auto rescued = of_source.find(end);
      if (rescued == of_source.end()) continue;
      const std::vector<std::string_view> keys(rescued->second.begin(), rescued->second.end());
      const std::vector<Ordinal> nodes = OG_TRY(merge_.source.table(end).find_many(keys));
      AdjacencyReader adjacency(edges, direction, true);
      OG_TRY(adjacency.prefetch(nodes));
      for (const Ordinal node : nodes) {
        const Neighbors neighbors = OG_TRY(adjacency.of(node));
        const Column found = OG_TRY(edges.gather(kIdColumn, neighbors.edges));
        ids.insert(ids.end(), found.bytes.begin(), found.bytes.end());
      }
    }
    return {};
  }

  // A node's deletion took its edges, so undoing it brings back those whose other end is there.
  Result<bool> comes_back_with_node(const EntityType& type, const Entity& edge,
                                    const NodeIds& rescued) const {
    bool has_rescued_end = false;
    for (const auto& [nodes, id] :
         {std::pair(type.source, &edge.source_id), {type.target, &edge.target_id}}) {
      if (has_node(doomed_ids_, nodes, *id) || !OG_TRY(table(nodes).find(*id))) return false;
      has_rescued_end = has_rescued_end || has_node(rescued, nodes, *id);
    }
    return has_rescued_end;
  }

  // Notes a node that the preferred side has and the other side deleted.
  Status note_rescue(const EntityType& type, const std::string& id, Side side,
                     const RowVersion& base, const RowVersion& kept, const RowVersion& other) {
    if (!kept.entity) return {};
    const bool was_deleted =
        !other.entity || (!kept.has_same_values(base) &&
                          OG_TRY(merge_.marks.has_cascaded(opposite(side), type.id, id)));
    if (was_deleted) rescued_[side][type.id].insert(id);
    return {};
  }

  struct Decision {
    std::optional<Entity> entity;  // none if the row is to be absent
    std::optional<Side> prefer;    // for this row
  };

  // None if the row is left in conflict.
  Result<std::optional<Decision>> decide(const EntityType& type, const std::string& id,
                                         const RowVersion& base, const RowVersion& source,
                                         const RowVersion& target, const UnsharedMarks& marks) {
    MergeRules rules{.per_property = merge_.rules.per_property};
    RowMerge merged = merge_row(type, base, source, target, marks, rules);
    const std::optional<ConflictKind> conflict = merged.conflict;
    rules.prefer = merge_.rules.prefer;
    if (conflict) {
      rules.prefer =
          OG_TRY(conflicts_.settle({*conflict, type, id, merged.message, base, source, target}));
      if (!rules.prefer) return std::nullopt;
      merged = merge_row(type, base, source, target, marks, rules);
    }
    Decision decision{std::move(merged.entity), rules.prefer};
    if (!base.entity && !base.ambiguous) return decision;

    const auto row_on = [&](Side side) -> const RowVersion& {
      return side == Side::kSource ? source : target;
    };
    if (!type.is_edge() && decision.entity && rules.prefer) {
      const Side side = *rules.prefer;
      OG_TRY(note_rescue(type, id, side, base, row_on(side), row_on(opposite(side))));
    }
    // An edge whose own conflict was settled by deleting it stays deleted.
    if (!type.is_edge() || decision.entity || conflict) return decision;
    for (const auto& [side, rescued] : rescued_) {
      const std::optional<Entity>& edge = row_on(side).entity;
      if (edge && OG_TRY(comes_back_with_node(type, *edge, rescued))) decision.entity = edge;
    }
    return decision;
  }

  Status merge_id(const EntityType& type, const std::string& id, const MergeReader& reader,
                  const MergeReader::Versions& rows, size_t index) {
    const RowVersion& base = rows.bases[index];
    const RowVersion& source = rows.sources[index];
    const RowVersion& target = rows.targets[index];
    OG_TRY(conflicts_.check_change_is_visible(type, base, source));
    UnsharedMarks unshared;
    if (!source.has_same_values(base) && !target.has_same_values(base)) {
      unshared = OG_TRY(merge_.marks.unshared(type.id, id, source, target));
    }
    std::optional<Decision> decision = OG_TRY(decide(type, id, base, source, target, unshared));
    if (!decision) return {};
    Decision& merged = *decision;
    if (const auto fault = merged.entity ? reader.complete(*merged.entity) : std::nullopt) {
      return conflicts_.add(ConflictKind::kValueConstraintViolation, type, id, *fault);
    }
    std::optional<std::string> stream;
    if (merge_.tokens == Tokens::kMerge) {
      stream = OG_TRY(merge_row_stream(base, source, target, merged.entity, draft_.label.id));
    } else if (merged.entity && target.stream.empty() && !source.stream.empty()) {
      // The token went with its dropped type. Without one, the key's first write could land again.
      stream = OG_TRY(moved_stream_state(source.stream, draft_.label.id));
    }
    const bool is_unchanged =
        merged.entity == target.entity && (!stream || *stream == target.stream);
    // A change that the target has made too is merged all the same, and later merges must know
    // what it depended on.
    const bool may_gain_marks = merged.entity && !unshared.source.empty() &&
                                (!merged.prefer || source.has_same_values(target));
    // As in a migration, a row that is only converted keeps its token and its marks.
    const auto keep_target = [&] {
      return target.entity == rows.stored(index).entity
                 ? Status()
                 : put(type, *target.entity, target.stream, target.marks);
    };
    if (is_unchanged && !may_gain_marks) return keep_target();

    if (merged.entity) {
      std::string marks = OG_TRY(merge_.marks.of_merged_row(type, source, target, *merged.entity));
      if (is_unchanged && marks == target.marks) return keep_target();
      return put(type, *std::move(merged.entity), std::move(stream), std::move(marks));
    }
    if (!target.entity) {
      OG_TRY(exchange_deleted_stream_state(draft_.editor, type.id, id, *stream));
      return {};
    }
    const Ordinal ordinal = *OG_TRY(table(type.id).find(id));
    if (type.is_edge()) {
      OG_TRY(writer_.erase(type, ordinal, std::move(stream)));
    } else {
      doomed_.push_back({&type, ordinal, std::move(stream)});
      if (merge_.rules.prefer || merge_.review.has_decisions()) doomed_ids_[type.id].insert(id);
    }
    return {};
  }

  Status put(const EntityType& type, Entity entity, std::optional<std::string> stream,
             std::string marks) {
    if (type.is_edge()) {
      for (const auto& [nodes, id] :
           {std::pair(type.source, entity.source_id), std::pair(type.target, entity.target_id)}) {
        if (!OG_TRY(Endpoints(writer_.snapshot(), nodes).find(id)))
          return add_orphan(type, entity.id, nodes, id);
      }
    }
    return writer_.put_merged(type, std::move(entity), std::move(stream), std::move(marks));
  }

  Status erase_node(const DoomedNode& node) {
    for (const EntityTypePtr& type : merge_.schema->types) {
      if (!type->is_edge()) continue;
      if (type->source == node.type->id) OG_TRY(report_orphans(node, *type, Direction::kForward));
      if (type->target == node.type->id) OG_TRY(report_orphans(node, *type, Direction::kBackward));
    }
    // The edges are gone by now, so the writer sees no cascade. A merge carries the source's
    // record of one, but a revert's source has none.
    if (merge_.tokens == Tokens::kMove && OG_TRY(had_edges(node))) {
      const std::string id = OG_TRY(table(node.type->id).id_of(node.ordinal));
      OG_TRY(mark_cascade(draft_, node.type->id, id));
    }
    OG_TRY(writer_.erase(*node.type, node.ordinal, node.stream));
    return {};
  }

  Result<bool> had_edges(const DoomedNode& node) const {
    for (const EntityTypePtr& type : old_target_.schema().types) {
      for (const auto& [end, direction] :
           {std::pair(type->source, Direction::kForward), {type->target, Direction::kBackward}}) {
        if (!type->is_edge() || end != node.type->id) continue;
        AdjacencyReader adjacency(old_target_.table(type->id), direction, false);
        const Neighbors neighbors = OG_TRY(adjacency.of(node.ordinal));
        if (!neighbors.nodes.empty()) return true;
      }
    }
    return false;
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
    // Those that are not listed are still counted.
    constexpr size_t kLimit = std::numeric_limits<size_t>::max();
    const auto of_new_rows = OG_TRY(writer_.violations(kLimit));
    const auto of_new_rules =
        OG_TRY(check_new_rules(old_target_.schema(), writer_.snapshot(), kLimit));
    for (const auto* violations : {&of_new_rows, &of_new_rules}) {
      for (const Violation& found : *violations) OG_TRY(conflicts_.add(found, *merge_.schema));
    }
    return {};
  }

  const Table& table(TypeId type) const { return writer_.snapshot().table(type); }

  const ThreeWayMerge& merge_;
  Draft& draft_;
  const Snapshot& old_target_;
  const Snapshot target_;  // under the merged schema
  DraftWriter writer_;
  ConflictList conflicts_;
  uint64_t rows_compared_ = 0;
  std::vector<DoomedNode> doomed_;
  NodeIds doomed_ids_;  // filled only if a side may be preferred
  // By the side that is preferred for them: nodes that are kept, though the other deleted them.
  std::map<Side, NodeIds> rescued_;
};

}  // namespace

Result<SchemaPtr> merged_schema(Baseline& base, const SchemaPtr& source, const SchemaPtr& target) {
  SchemaPtr merged = target;
  if (schemas_differ(*source, *target)) {
    const SchemaPtr base_schema = OG_TRY(base.schema());
    merged = with_former_texts(OG_TRY(merge_schemas(base_schema, source, target)), *target);
  }
  return with_former_texts(with_retired_ids(merged, *source), *source);
}

Result<ConflictReport> merge_three_ways(const ThreeWayMerge& merge, Draft& draft) {
  if (merge.schema != draft.base.snapshot.shared_schema()) {
    OG_TRY(draft.check_size(rows_of_redefined_types(draft.base.snapshot, *merge.schema)));
    draft.editor.set_schema(merge.schema);
  }
  return RowMerger(merge, draft).run();
}

}  // namespace omnigraph
