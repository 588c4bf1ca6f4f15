#include "admin/reachable.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/limits.h"
#include "blob/blob_finder.h"
#include "branch/branch_table.h"
#include "branch/checkpoint.h"
#include "branch/past_commits.h"
#include "branch/proposals.h"
#include "history/merge/ancestry.h"
#include "history/merge/commit_graph.h"
#include "table/segment_stack.h"

namespace omnigraph {
namespace {

// Safe to share between threads. A step that one has begun, the others pass over, since a failure
// of any fails the whole marking.
class Marker {
 public:
  Marker(Graph& graph, const RetentionRecord& retention)
      : graph_(&graph), context_(&graph.context()), retention_(&retention) {}

  Status mark_log(const KeptLog& log) {
    const View& head = *log.head;
    OG_TRY(mark_state(head.state->snapshot));
    OG_TRY(need_commit(head.state->commit.id));
    OG_TRY(need_origins(log.id()));
    if (head.slot == 0) return need_state(*head.base.origin);

    Slot first = 1;
    if (const auto floor = retention_->floors.find(log.id()); floor != retention_->floors.end()) {
      first = floor->second.first_slot;
      OG_TRY(need_state({log.id(), first, floor->second.first_index}));
    }
    SchemaPtr schema;
    return visit_entries(*graph_, log.id(), first, head.slot, [&](const EntryPtr& entry) -> Status {
      if (entry->slot == first && entry->base.origin) OG_TRY(need_state(*entry->base.origin));
      if (entry->restarts && retention_->keeps({log.id(), entry->slot, 0})) {
        OG_TRY(need_stood_for(entry->commit_id(0)));
      }
      return mark_entry(*entry, schema);
    });
  }

  // A merge reads the base's state, and where the branches behind it began.
  Status need_commit(Ulid commit) {
    const CommitPosition position = position_of(commit);
    OG_TRY(need_origins(position.branch));
    if (!retention_->keeps(position)) OG_TRY(need_state(position));
    return position.slot == 1 && position.index == 0 ? need_stood_for(commit) : Status();
  }

  Reachable take() && {
    reachable_.blobs = std::move(blobs_).take();
    return std::move(reachable_);
  }

 private:
  // False if it was there already.
  template <typename Set>
  bool add(Set& set, const typename Set::value_type& value) {
    const std::lock_guard lock(mutex_);
    return set.insert(value).second;
  }

  // Branches can start from the empty commit of a re-created branch. Once they are written to,
  // their merge base is the commit that it stands for.
  Status need_stood_for(Ulid commit) {
    const Ulid behind = OG_TRY(skip_empty_commits(*graph_, commit));
    if (behind == commit) return {};
    const bool is_there = retention_->keeps(position_of(behind)) || OG_TRY(is_still_stored(behind));
    return is_there ? need_commit(behind) : Status();
  }

  // An earlier cleanup may have removed the state, or only its segments.
  Result<bool> is_still_stored(Ulid commit) {
    if (PastCommits(*context_, Need::kIfKept).view_of(commit)) return true;
    const Result<ViewPtr> view = PastCommits(*context_, Need::kEvenIfDropped).view_of(commit);
    if (!view && view.error().reason() == Reason::kHistoryDropped) return false;
    OG_TRY(view);
    std::vector<ReadRequest> first_bytes;
    for (const Table* table : (*view)->state->snapshot.tables()) {
      for (const SegmentPtr& segment : table->segments().all()) {
        first_bytes.push_back({segment->ref().key(), ByteRange{0, 1}});
      }
    }
    for (const Result<std::string>& read : graph_->objects().read_many(first_bytes)) {
      if (!read && read.error().reason() == Reason::kNotFound) return false;
      OG_TRY(read);
    }
    return true;
  }

  Status need_state(CommitPosition position) {
    if (!retention_->keeps(position) && !add(reachable_.anchors, position)) return {};
    return mark_state(OG_TRY(state_at(position))->snapshot);
  }

  Result<BranchStatePtr> state_at(CommitPosition position) {
    return OG_TRY(context_->replayer.view_at(position, Need::kEvenIfDropped))->state;
  }

  Status mark_state(const Snapshot& snapshot) {
    mark_segments(snapshot);
    return blobs_.add_state(snapshot);
  }

  // Works out a commit's state only if it may have written a Blob. `schema` is the one after the
  // log's last commit to be marked; null if unknown.
  Status mark_blobs(CommitPosition position, const ChangeSummary& changes, SchemaPtr& schema) {
    if (changes.sets_schema) schema = nullptr;
    if (!retention_->keeps(position)) return {};
    if (schema && !may_write_blobs(*schema, changes)) return {};
    const BranchStatePtr state = OG_TRY(state_at(position));
    schema = state->snapshot.shared_schema();
    return blobs_.add_changes(state->snapshot, changes);
  }

  Status need_origins(BranchId branch) {
    while (branch != kMainBranch && add(seen_origins_, branch)) {
      if (retention_->floor_slot(branch) > 1) add(reachable_.origins, branch);
      branch = position_of(*OG_TRY(graph_->origin(branch)).created_from).branch;
    }
    return {};
  }

  Status mark_entry(const Entry& entry, SchemaPtr& schema) {
    const std::string object = context_->logs->object_name(entry.branch, entry.slot);
    if (!entry.checkpoint.empty()) {
      const CommitPosition covered{entry.branch, entry.base.covered_slot, kWholeEntry};
      mark_segments(OG_TRY(decode_checkpoint(context_->segments, entry.checkpoint, covered, object))
                        .state->snapshot);
    }
    for (uint32_t index = 0; index < entry.commits.size(); ++index) {
      const ChangeSummary changes = OG_TRY(summarize_changes(entry.commits[index].changes, object));
      for (const SegmentRef& segment : changes.segments) {
        add(reachable_.segments, {segment.id, segment});
      }
      OG_TRY(mark_blobs({entry.branch, entry.slot, index}, changes, schema));
    }
    return {};
  }

  void mark_segments(const Snapshot& snapshot) {
    for (const Table* table : snapshot.tables()) {
      for (const SegmentPtr& segment : table->segments().all()) {
        add(reachable_.segments, {segment->ref().id, segment->ref()});
      }
    }
  }

  Graph* graph_;
  GraphContext* context_;
  const RetentionRecord* retention_;
  BlobFinder blobs_;
  std::mutex mutex_;
  Reachable reachable_;
  std::set<BranchId> seen_origins_;
};

// The live hidden branches among `records` whose target has moved or been deleted. That is for
// good. `head_of` gives the head of a branch that is among them, as read after they were.
Result<std::set<BranchId>> find_expired(
    const std::vector<BranchRecord>& records,
    const std::function<Result<ViewPtr>(const BranchRecord&)>& head_of) {
  std::map<BranchId, const BranchRecord*> by_id;
  for (const BranchRecord& record : records) by_id[record.id] = &record;
  std::map<BranchId, ViewPtr> heads;
  std::set<BranchId> expired;
  for (const BranchRecord& record : records) {
    const std::optional<ProposalName> name = ProposalName::parse(record.name);
    if (!name) continue;
    const auto target = by_id.find(name->target_id);
    ViewPtr& head = heads[name->target_id];
    if (!head && target != by_id.end()) head = OG_TRY(head_of(*target->second));
    if (!head || head->sealed_at ||
        head->state->commit.id != needed_head(*name, record.created_from)) {
      expired.insert(record.id);
    }
  }
  return expired;
}

}  // namespace

Result<std::shared_ptr<Graph>> open_for_survey(Graph& graph) {
  GraphOptions options = graph.context().options;
  options.background_maintenance = false;
  auto handle = OG_TRY(Graph::open(graph.context().logs->shared_objects(), std::move(options)));
  handle->context().history_need = Need::kEvenIfDropped;
  return handle;
}

Result<std::vector<KeptLog>> find_kept_logs(Graph& graph, const RetentionRecord& retention) {
  BranchTable& table = graph.branch_table();
  // In this order, an id below the limit that is not listed afterwards is that of a deleted branch.
  const BranchId limit = OG_TRY(table.catalog().latest())->next_id;
  std::map<BranchId, BranchRecord> records;
  const std::vector<BranchRecord> live = OG_TRY(table.live_records());
  for (const BranchRecord& record : live) records.emplace(record.id, record);
  for (uint32_t id = 1; BranchId{id} < limit; ++id) {
    if (!retention.is_gone(BranchId{id}))
      records.try_emplace(BranchId{id}, BranchRecord{.id = BranchId{id}});
  }
  std::vector<const BranchRecord*> by_id;
  by_id.reserve(records.size());
  for (const auto& [id, record] : records) by_id.push_back(&record);
  std::vector<KeptLog> logs(by_id.size());
  const auto read_head = [&](size_t index) -> Status {
    KeptLog& log = logs[index];
    log.head = OG_TRY(table.handle_for(*by_id[index])->head().latest());
    log.cell = graph.context().replayer.track(log.id(), std::make_shared<ViewCell>());
    log.cell->offer(log.head);
    return {};
  };
  // Main first, since most of the others start from its tail.
  OG_TRY(read_head(0));
  if (logs[0].head->slot == 0) return graph_not_initialised();
  OG_TRY(
      graph.objects().overlap(logs.size() - 1, [&](size_t index) { return read_head(index + 1); }));

  const auto log_of = [&](BranchId id) -> KeptLog& {
    return *std::ranges::lower_bound(logs, id, {}, &KeptLog::id);
  };
  const auto head_of = [&](const BranchRecord& record) { return log_of(record.id).head; };
  for (const BranchId id : OG_TRY(find_expired(live, head_of))) log_of(id).has_expired = true;
  return logs;
}

Status delete_expired_proposals(Graph& graph, const Interrupt& interrupt) {
  BranchTable& table = graph.branch_table();
  std::vector<BranchRecord> records = OG_TRY(table.live_records());
  const auto head_of = [&](const BranchRecord& record) {
    return table.handle_for(record)->head().latest();
  };
  const std::set<BranchId> expired = OG_TRY(find_expired(records, head_of));
  std::erase_if(records, [&](const BranchRecord& record) { return !expired.contains(record.id); });
  return graph.objects().overlap(records.size(), [&](size_t index) {
    return table.ensure_removed(records[index], interrupt);
  });
}

std::vector<uint64_t> walk_sizes(const RetentionRecord& retention,
                                 const std::vector<KeptLog>& logs) {
  // Entries are not known before they are read, so this goes by their number and by the tail.
  constexpr uint64_t kWindowBytes = 4 * kMiB;
  constexpr uint64_t kAssumedEntryBytes = 32 * kKiB;
  std::vector<uint64_t> sizes;
  sizes.reserve(logs.size());
  for (const KeptLog& log : logs) {
    const Slot end = log.head->slot + 1;
    const Slot entries = end - std::min(end, retention.floor_slot(log.id()));
    sizes.push_back(
        std::max(std::min(entries * kAssumedEntryBytes, kWindowBytes), log.head->cost.bytes));
  }
  return sizes;
}

Status visit_entries(Graph& graph, BranchId branch, Slot first, Slot last,
                     const std::function<Status(const EntryPtr&)>& visit) {
  GraphContext& context = graph.context();
  LeasedLog log = context.logs->open_log(branch);
  std::optional<uint64_t> hash;
  for (Slot width = 4; first <= last;) {
    const Slot stop = std::min(last, first + width - 1);
    const auto entries = OG_TRY(context.replayer.decode(branch, OG_TRY(log.read(first, stop))));
    for (const EntryPtr& entry : entries) {
      if (hash && entry->previous_hash != *hash) {
        return corrupt(context.logs->object_name(branch, entry->slot),
                       fmt::format("entry {} does not follow the entry before it", entry->slot));
      }
      hash = entry->hash;
      OG_TRY(visit(entry));
    }
    first = stop + 1;
    width = next_window(entries);
  }
  return {};
}

Result<Anchor> make_anchor(Graph& graph, CommitPosition position) {
  const ViewPtr view = OG_TRY(graph.context().replayer.view_at(position, Need::kEvenIfDropped));
  Anchor anchor{*view};
  // Only a commit's own position is ever asked for its changes.
  if (position.index != kWholeEntry)
    anchor.changes = OG_TRY(graph.commit(view->state->commit.id)).changes;
  return anchor;
}

Result<Reachable> find_reachable(Graph& graph, const RetentionRecord& retention,
                                 const std::vector<KeptLog>& logs) {
  Marker marker(graph, retention);
  OG_TRY(overlap_within(
      graph.objects(), walk_sizes(retention, logs), kMostBytesWalkedTogether, [&](size_t index) {
        return retention.is_gone(logs[index].id()) ? Status() : marker.mark_log(logs[index]);
      }));
  std::vector<BranchStatePtr> heads;
  for (const KeptLog& log : logs) {
    if (!retention.is_gone(log.id())) heads.push_back(log.head->state);
  }
  const std::vector<Ulid> bases = OG_TRY(merge_bases_among(graph, heads));
  OG_TRY(graph.objects().overlap(bases.size(),
                                 [&](size_t index) { return marker.need_commit(bases[index]); }));
  return std::move(marker).take();
}

}  // namespace omnigraph
