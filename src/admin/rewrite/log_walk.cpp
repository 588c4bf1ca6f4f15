#include "admin/rewrite/log_walk.h"

#include <algorithm>
#include <mutex>

#include "branch/checkpoint.h"
#include "branch/context.h"
#include "log/layout.h"

namespace omnigraph {

LogWalk::LogWalk(Graph& survey, BranchId log, const RetentionRecord& retention)
    : survey_(survey),
      log_(log),
      floor_(retention.floors.contains(log) ? retention.floors.at(log) : Floor()),
      next_(floor_.slot) {}

Status LogWalk::go_to(Slot last, const StepVisitor& visit) {
  return visit_entries(survey_, log_, std::exchange(next_, std::max(next_, last + 1)), last,
                       [&](const EntryPtr& entry) { return visit_entry(*entry, visit); });
}

Status LogWalk::visit_entry(const Entry& entry, const StepVisitor& visit) {
  GraphContext& context = survey_.context();
  if (entry.slot == std::max<Slot>(floor_.first_slot, 1) && entry.base.origin) {
    OG_TRY(visit({.state = entry.base.origin, .is_kept = floor_ == Floor()}));
  }
  if (!entry.checkpoint.empty()) {
    const Slot covered = entry.base.covered_slot;
    const View folded =
        OG_TRY(decode_checkpoint(context.segments, entry.checkpoint, {log_, covered, kWholeEntry},
                                 context.logs->object_name(log_, entry.slot)));
    LogStep step{.point = {covered, ChangePoint::kEnd}};
    for (const Table* table : folded.state->snapshot.tables()) {
      step.changes.push_back({.kind = ChangeKind::kRestack,
                              .table = table->type().id,
                              .contents = contents_of(*table)});
    }
    OG_TRY(visit(step));
    has_new_layers_ = true;
  }

  LogStep upkeep{.point = {entry.slot}};
  if (entry.commits.empty()) upkeep.state = {log_, entry.slot, kWholeEntry};
  OG_TRY(visit_part(std::move(upkeep), entry.upkeep, visit));
  for (uint32_t index = 0; index < entry.commits.size(); ++index) {
    OG_TRY(visit_part({.point = {entry.slot, index + 1},
                       .commit = entry.commit_id(index),
                       .state = CommitPosition{log_, entry.slot, index}},
                      entry.commits[index].changes, visit));
  }
  return {};
}

Status LogWalk::visit_part(LogStep step, std::string_view changes, const StepVisitor& visit) {
  step.changes =
      OG_TRY(split_changes(changes, survey_.context().logs->object_name(log_, step.point.slot)));
  for (const Change& change : step.changes) {
    has_new_rows_ |= change.starts_afresh() || change.kind == ChangeKind::kAddSegment ||
                     change.kind == ChangeKind::kRestack || change.kind == ChangeKind::kSetSchema;
  }
  if (step.state && !floor_.keeps(*step.state)) step.state.reset();
  if (step.state) {
    step.has_new_rows = std::exchange(has_new_rows_, false);
    step.has_new_layers = std::exchange(has_new_layers_, false) || step.has_new_rows;
  }
  return visit(step);
}

Result<BranchStatePtr> state_of_step(Graph& survey, const LogStep& step) {
  OG_ASSERT(step.state.has_value());
  return OG_TRY(survey.context().replayer.view_at(*step.state, Need::kIfKept))->state;
}

Result<std::map<CommitPosition, Anchor>> read_usable_anchors(
    Graph& survey, const RetentionRecord& retention, const std::set<CommitPosition>& needed) {
  GraphContext& context = survey.context();
  std::vector<CommitPosition> listed;
  OG_TRY(survey.objects().list(std::string(kBranchesPrefix), [&](const ObjectInfo& object) {
    const auto position = position_of_anchor(object.key);
    if (position && object.key == anchor_key(*position, retention.rewrite.id) &&
        !retention.keeps(*position)) {
      listed.push_back(*position);
    }
    return Status();
  }));
  std::ranges::sort(listed);

  std::map<CommitPosition, Anchor> anchors;
  std::mutex mutex;
  OG_TRY(survey.objects().overlap(listed.size(), [&](size_t index) -> Status {
    const CommitPosition position = listed[index];
    auto anchor = OG_TRY(read_anchor(context.segments, retention.rewrite, position));
    if (!anchor) return {};
    if (!needed.contains(position)) {
      Status whole =
          check_still_whole(context.logs->retention(), retention.epoch, *anchor->view.state);
      if (!whole) return whole.error().reason() == Reason::kHistoryDropped ? Status() : whole;
    }
    const std::lock_guard lock(mutex);
    anchors.emplace(position, *std::move(anchor));
    return {};
  }));
  return anchors;
}

}  // namespace omnigraph
