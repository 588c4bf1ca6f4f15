#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "admin/rewrite/erasure.h"
#include "admin/rewrite/log_walk.h"

// What a rewrite has to know before it writes: which stored rows are targets, and which no kept
// state can read. Below the ids a row is only an ordinal, so this works by ordinals.
namespace omnigraph {

// One table of one log, for as long as its ordinals keep their meaning: from one clearing, adoption
// or drop to the next.
struct TableRun {
  std::optional<EntityType> type;  // with the columns of all its kept states; none if it has none
  std::set<Ordinal> targets;

  struct Link {
    bool has_been_read = false;  // in a kept state of the run
    size_t targets_shared = 0;   // the run's and the segment's, when they last agreed
  };
  std::map<Ulid, Link> segments;  // that its states and changes name
};

// The runs of one log, or of one anchor. For one thread at a time.
class Lineage {
 public:
  TableRun& run_at(TypeId table, ChangePoint point);
  void start_run(TypeId table, ChangePoint point) { runs_of(table)[point]; }
  void set_schema(ChangePoint point, const SchemaPtr& schema);

  SchemaPtr schema;  // the latest that is known
  std::map<TypeId, std::map<ChangePoint, TableRun>> runs;

 private:
  std::map<ChangePoint, TableRun>& runs_of(TypeId table);

  std::vector<std::pair<ChangePoint, SchemaPtr>> migrations_;
};

// A segment of some kept state.
struct SegmentFacts {
  SegmentRef ref;
  EntityType type;            // with the columns of all those states
  std::vector<Ordinal> dead;  // rows that newer layers hide in all of them, ascending
  // Of some dead rows, the columns whose large values a newer version keeps.
  std::map<Ordinal, std::set<ColumnId>> kept_columns;
  std::set<Ordinal> targets;

  // Once it is settled what becomes of the segment.
  bool is_settled = false;
  std::vector<ColumnId> dropped_columns;
  std::optional<SegmentRef> successor;  // itself, another, or none if no row is left
};

// Gathers all that. Threads may add different lineages at once.
class Survey {
 public:
  // The arguments must outlive this.
  Survey(Graph& graph, const Erasure& erasure) : graph_(graph), erasure_(erasure) {}

  Status add_step(Lineage& lineage, const LogStep& step);
  Status add_anchor(Lineage& lineage, const BranchState& state);
  // A row must go from every layer that mentions it or from none, also where it is dead. So runs
  // and their segments pass targets to each other until they agree.
  Status share_targets(const std::vector<Lineage*>& lineages);

  std::map<Ulid, SegmentFacts> segments;
  // A write that was prepared long ago has revived part of a segment that was settled.
  bool has_gone_stale = false;
  std::map<TypeId, StringSet> found_ids;
  std::set<std::string> found_on;  // names of branches

 private:
  // Returns whether any is a target.
  Result<bool> add_changes(Lineage& lineage, const LogStep& step);
  bool add_edges_of_targets(Lineage& lineage, const LogStep& step);
  Status add_layers(Lineage& lineage, ChangePoint point, const Snapshot& snapshot, bool is_kept);
  Status add_layer(const Table& table, size_t layer);
  Result<bool> add_live_targets(Lineage& lineage, ChangePoint point, const BranchState& state);
  Status add_written_targets(Lineage& lineage, const LogStep& step, const BranchState& state);
  Status note_found(const BranchState& state, TypeId type, std::span<const Ordinal> ordinals);

  Graph& graph_;
  const Erasure& erasure_;
  std::mutex mutex_;
};

}  // namespace omnigraph
