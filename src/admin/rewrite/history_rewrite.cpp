#include "admin/rewrite/history_rewrite.h"

#include <algorithm>
#include <atomic>
#include <chrono>

#include "admin/rewrite/entry_rewriter.h"
#include "admin/rewrite/segment_rewriter.h"
#include "branch/branch_table.h"
#include "log/layout.h"
#include "search/upkeep/search_indexes.h"

namespace omnigraph {
namespace {

// The rewrite follows the writers until what is left for the pause takes no longer than this.
constexpr Microseconds kShortRound = std::chrono::milliseconds(500);
constexpr int kMostRoundsBeforePause = 4;
// The pause has to cover a round, the fences and the last parts of the archives.
constexpr int kRoundsPerPause = 8;
// Shorter than a write's usual timeout, in case this process dies.
constexpr Microseconds kLongestPause = std::chrono::seconds(20);
constexpr uint64_t kMostBytesRewrittenTogether = 64 * kMiB;

Failure rewrite_was_overtaken() {
  return fail(Reason::kOverloaded, "writers, a cleanup or another purge got in first");
}

}  // namespace

HistoryRewrite::HistoryRewrite(std::shared_ptr<Graph> graph, RetentionPtr before, Erasure erasure,
                               Interrupt interrupt)
    : graph_(std::move(graph)),
      before_(std::move(before)),
      erasure_(std::move(erasure)),
      interrupt_(std::move(interrupt)),
      id_(graph_->environment().new_ulid()),
      eraser_(erasure_),
      survey_(*graph_, erasure_) {}

Status HistoryRewrite::look(const std::set<CommitPosition>& needed) {
  for (auto& [position, anchor] : OG_TRY(read_usable_anchors(*graph_, *before_, needed))) {
    anchors_.push_back({position, std::move(anchor)});
  }
  OG_TRY(graph_->objects().overlap(anchors_.size(), [&](size_t index) {
    return survey_.add_anchor(anchors_[index].lineage, *anchors_[index].anchor.view.state);
  }));
  return survey_new_entries();
}

Status HistoryRewrite::survey_new_entries() {
  for (KeptLog& kept : OG_TRY(find_kept_logs(*graph_, *before_))) {
    const BranchId id = kept.id();
    logs_.try_emplace(id, *graph_, id, *before_).first->second.kept = std::move(kept);
  }
  OG_TRY(for_each_log([&](Log& log) {
    return log.walk.go_to(log.kept.head->slot, [&](const LogStep& step) -> Status {
      OG_TRY(interrupt_.check());
      return survey_.add_step(log.lineage, step);
    });
  }));
  std::vector<Lineage*> lineages;
  for (auto& [id, log] : logs_) lineages.push_back(&log.lineage);
  for (KeptAnchor& anchor : anchors_) lineages.push_back(&anchor.lineage);
  OG_TRY(survey_.share_targets(lineages));
  return survey_.has_gone_stale ? rewrite_was_overtaken() : Status();
}

Status HistoryRewrite::for_each_log(const std::function<Status(Log&)>& work) {
  std::vector<Log*> logs;
  std::vector<KeptLog> kept;
  for (auto& [id, log] : logs_) {
    logs.push_back(&log);
    kept.push_back(log.kept);
  }
  return overlap_within(graph_->objects(), walk_sizes(*before_, kept), kMostBytesWalkedTogether,
                        [&](size_t index) { return work(*logs[index]); });
}

Status HistoryRewrite::for_each_unsettled_segment(
    const std::function<Status(SegmentFacts&)>& work) {
  std::vector<SegmentFacts*> segments;
  std::vector<uint64_t> sizes;
  for (auto& [id, facts] : survey_.segments) {
    if (facts.is_settled) continue;
    segments.push_back(&facts);
    sizes.push_back(facts.ref.size_bytes);
  }
  return overlap_within(graph_->objects(), sizes, kMostBytesRewrittenTogether,
                        [&](size_t index) { return work(*segments[index]); });
}

Result<bool> HistoryRewrite::finds_unreadable_values() {
  std::atomic<bool> has_found = false;
  OG_TRY(for_each_unsettled_segment([&](SegmentFacts& facts) -> Status {
    if (!has_found && OG_TRY(has_unreadable_values(graph_->context().segments, facts)))
      has_found = true;
    return {};
  }));
  for (KeptAnchor& anchor : anchors_) {
    EntryRewriter trial(*graph_, survey_, anchor.lineage, erasure_, eraser_);
    if (!has_found) OG_TRY(trial.rewrite(anchor.anchor));
    if (trial.has_found_unreadable()) has_found = true;
  }
  OG_TRY(for_each_log([&](Log& log) -> Status {
    const Floor& floor = log.walk.floor();
    // Cleanup removes only whole parts of an archive.
    const ArchivedLog* archived = before_->rewrite.archive_of(log.kept.id());
    if (archived != nullptr && archived->floor.slot < floor.slot && floor.slot <= archived->last) {
      has_found = true;
    }
    if (has_found) return {};
    EntryRewriter trial(*graph_, survey_, log.lineage, erasure_, eraser_, floor);
    OG_TRY(visit_entries(*graph_, log.kept.id(), floor.slot, floor.first_slot,
                         [&](const EntryPtr& entry) -> Status {
                           OG_TRY(trial.rewrite(*entry));
                           return {};
                         }));
    if (trial.has_found_unreadable()) has_found = true;
    return {};
  }));
  return has_found.load();
}

void HistoryRewrite::note_stored(std::string key) {
  const std::lock_guard lock(mutex_);
  stored_keys_.push_back(std::move(key));
}

Status HistoryRewrite::write_what_is_surveyed() {
  OG_TRY(for_each_unsettled_segment([&](SegmentFacts& facts) -> Status {
    OG_TRY(settle_segment(graph_->context().segments, facts, erasure_, eraser_, interrupt_));
    if (facts.successor && facts.successor != facts.ref) note_stored(facts.successor->key());
    return {};
  }));
  return for_each_log([&](Log& log) { return write_entries(log); });
}

Status HistoryRewrite::write_entries(Log& log) {
  EntryRewriter rewriter(*graph_, survey_, log.lineage, erasure_, eraser_, log.walk.floor());
  const auto write = [&](const EntryPtr& old) -> Status {
    OG_TRY(interrupt_.check());
    Entry entry = OG_TRY(rewriter.rewrite(*old));
    entry.previous_hash = log.hash.value_or(entry.previous_hash);
    // The fence takes the epoch of the record that will put this in force. So no fold that began
    // earlier is published after it, and whoever reads a later entry learns of the rewrite.
    if (pause_epoch_ != 0 && entry.epoch == pause_epoch_) ++entry.epoch;
    log.unstored.push_back(entry.to_record(graph_->id()));
    log.hash = entry.hash;
    log.written = entry.slot;
    return entry.slot % kSlotsPerArchive == 0 ? store_archive(log) : Status();
  };
  return visit_entries(*graph_, log.kept.id(), log.written + 1, log.kept.head->slot, write);
}

Status HistoryRewrite::store_archive(Log& log) {
  if (log.unstored.empty()) return {};
  const auto part = ArchivePart::holding(log.kept.id(), id_, log.written);
  note_stored(part.key());
  return graph_->objects().put(part.key(), encode_archive(part, std::exchange(log.unstored, {})));
}

Status HistoryRewrite::write_anchors() {
  return graph_->objects().overlap(anchors_.size(), [&](size_t index) -> Status {
    KeptAnchor& old = anchors_[index];
    EntryRewriter rewriter(*graph_, survey_, old.lineage, erasure_, eraser_);
    note_stored(anchor_key(old.position, id_));
    return write_anchor(graph_->objects(), id_, old.position, OG_TRY(rewriter.rewrite(old.anchor)));
  });
}

Result<Microseconds> HistoryRewrite::catch_up() {
  OG_TRY(write_what_is_surveyed());
  OG_TRY(write_anchors());
  for (int round = 1;; ++round) {
    const Microseconds started = graph_->environment().steady_time();
    OG_TRY(survey_new_entries());
    OG_TRY(write_what_is_surveyed());
    const Microseconds took = graph_->environment().steady_time() - started;
    if (took <= kShortRound || round == kMostRoundsBeforePause) return took;
  }
}

// A branch that is made behind the catalog's fence starts with the pause's epoch.
Status HistoryRewrite::fence_every_log() {
  BranchTable& table = graph_->branch_table();
  const auto fence_catalog = [&](CatalogRoot& root) {
    next_branch_ = root.next_id;
    root.format = 2;
    return std::exchange(root.epoch, std::max(root.epoch, pause_epoch_)) < pause_epoch_;
  };
  OG_TRY(unknown_outcome_as_failure(
      table.catalog().update(fence_catalog, graph_->context().patience_of(interrupt_))));
  const std::vector<BranchRecord> live = OG_TRY(table.live_records());
  return graph_->objects().overlap(live.size(), [&](size_t index) {
    const bool is_fenced = live[index].epoch >= pause_epoch_;
    return is_fenced ? Status() : table.handle_for(live[index])->fence(pause_epoch_, interrupt_);
  });
}

Result<RetentionRecord> HistoryRewrite::finish_in_pause(const RetentionRecord& paused,
                                                        const HeadCheck& check_head) {
  pause_epoch_ = paused.epoch;
  OG_TRY(fence_every_log());
  OG_TRY(survey_new_entries());
  for (const auto& [id, log] : logs_) {
    if (check_head && !log.kept.head->sealed_at) OG_TRY(check_head(*log.kept.head->state));
  }
  OG_TRY(write_what_is_surveyed());
  OG_TRY(for_each_log([&](Log& log) { return store_archive(log); }));

  RetentionRecord next = paused.carried_on();
  next.rewrite = {paused.epoch + 1, id_, graph_->context().now(), next_branch_};
  for (const auto& [id, log] : logs_) next.rewrite.logs[id] = {log.walk.floor(), log.written};
  return next;
}

// Whatever another process has removed or rewritten meanwhile may look like damage.
Failure HistoryRewrite::give_up(const Error& error, uint64_t own_epoch) {
  std::ignore = graph_->objects().remove(stored_keys_);
  const auto latest = graph_->context().logs->retention().renew();
  return latest && (*latest)->epoch != own_epoch ? rewrite_was_overtaken() : Failure(error);
}

Status HistoryRewrite::install(Microseconds pause,
                               const std::function<void(RetentionRecord&)>& describe,
                               const HeadCheck& check_head) {
  Retention& retention = graph_->context().logs->retention();
  // A list of condemned objects must not lose any before they have gone.
  const StringSet condemned = OG_TRY(retention.condemned_keys(*before_));
  const Result<Microseconds> round = catch_up();
  if (!round) return give_up(round.error(), before_->epoch);

  OG_TRY(raise_format(graph_->objects()));
  RetentionRecord paused = before_->carried_on();
  paused.format = 2;
  pause = std::min(std::max(pause, *round * kRoundsPerPause), kLongestPause);
  paused.pause = {graph_->context().now() + pause, pause};
  const Result<bool> has_paused = retention.append(paused);
  if (has_paused != true) {
    return give_up(has_paused ? rewrite_was_overtaken().error() : has_paused.error(),
                   before_->epoch);
  }

  Result<RetentionRecord> next = finish_in_pause(paused, check_head);
  if (!next) {
    RetentionRecord resumed = paused.carried_on();
    const bool was_still_paused = retention.append(resumed) == true;
    return give_up(next.error(), was_still_paused ? resumed.epoch : paused.epoch);
  }
  describe(*next);
  // After a failure the record may yet land, so the new objects have to stay.
  if (OG_TRY(retention.publish(*next, {condemned.begin(), condemned.end()}))) return {};
  return give_up(rewrite_was_overtaken().error(), paused.epoch);
}

std::vector<Ulid> HistoryRewrite::replaced_segments() const {
  std::vector<Ulid> replaced;
  for (const auto& [id, facts] : survey_.segments) {
    if (facts.successor != facts.ref) replaced.push_back(id);
  }
  return replaced;
}

Result<bool> HistoryRewrite::has_replaced_indexes() const {
  const std::vector<Ulid> replaced = replaced_segments();
  bool has_any = false;
  OG_TRY(graph_->objects().list(std::string(kIndexesPrefix), [&](const ObjectInfo& index) {
    const auto segment = id_in_key(index.key, kIndexesPrefix);
    has_any |= segment && std::ranges::binary_search(replaced, *segment);
    return Status();
  }));
  return has_any;
}

Status rebuild_search_indexes(Graph& graph, const Interrupt& interrupt) {
  const std::shared_ptr<Graph> survey = OG_TRY(open_for_survey(graph));
  const RetentionPtr retention = OG_TRY(survey->context().logs->retention().renew());
  for (const KeptLog& log : OG_TRY(find_kept_logs(*survey, *retention))) {
    if (log.head->sealed_at) continue;
    // Damage is for `verify` to report, and no query needs an index.
    Status built = build_search_indexes(log.head->state->snapshot, interrupt);
    if (!built && built.error().reason() != Reason::kCorrupt) return built;
  }
  return {};
}

}  // namespace omnigraph
