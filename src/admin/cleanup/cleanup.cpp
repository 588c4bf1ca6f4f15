#include "admin/cleanup/cleanup.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <string_view>
#include <utility>

#include "admin/cleanup/floors.h"
#include "admin/cleanup/full_disk.h"
#include "admin/cleanup/garbage.h"
#include "admin/cleanup/renumber.h"
#include "admin/cleanup/settled_marks.h"
#include "admin/rewrite/history_rewrite.h"
#include "branch/anchor.h"
#include "branch/branch_table.h"
#include "branch/clock.h"
#include "branch/past_commits.h"
#include "branch/pause.h"
#include "log/layout.h"
#include "storage/local/lock_trust.h"

namespace omnigraph {
namespace {

// Values that no kept commit can read may share a segment or an entry with others, and only a
// rewrite of history takes them out. That makes writers wait and large writes start again, so a
// graph that is large or in use has one at most this often.
constexpr Microseconds kRewriteInterval = std::chrono::days(7);
constexpr uint64_t kSmallGraphBytes = 64 * kMiB;
constexpr uint64_t kSmallGraphEntries = 4096;
constexpr Microseconds kRewritePause = std::chrono::seconds(5);

std::vector<std::string> keys_of_objects(const std::vector<ObjectInfo>& objects) {
  std::vector<std::string> keys;
  for (const ObjectInfo& object : objects) keys.push_back(object.key);
  return keys;
}

Failure overtaken_by_cleanup() {
  return fail(Reason::kOverloaded, "another cleanup began meanwhile, and will do this one's work");
}

enum class CleanupRound : uint8_t {
  kWithRewrite,     // the usual run
  kWithoutRewrite,  // a sweep, or the last run on a full disk
  kEarly,           // on a full disk: trimming a log takes room for a copy, so a later run does it
};

// One run. A merge, a branch creation, a load or a fold may be about to name what it found
// unreachable. So it publishes what it condemns, fences every log, and marks again: a writer that
// got in ahead of a fence is seen, and one behind it checks the list.
class Cleanup {
 public:
  Cleanup(std::shared_ptr<Graph> graph, Interrupt interrupt)
      : graph_(std::move(graph)),
        interrupt_(std::move(interrupt)),
        context_(graph_->context()),
        table_(graph_->branch_table()),
        retention_(context_.logs->retention()) {}

  Status plan(const CleanupPolicy& policy) {
    return plan(policy.older_than,
                [&] { return raise_floors(*graph_, policy, logs_, next_, report_); });
  }

  // A real run begins by deleting the expired proposals.
  Status plan_preview(const CleanupPolicy& policy) {
    return plan(policy.older_than, [&] {
      for (KeptLog& log : logs_) {
        if (!log.has_expired || log.head->slot == 0) continue;
        auto sealed = std::make_shared<View>(*log.head);
        sealed->sealed_at = context_.now();
        log.head = std::move(sealed);
      }
      return raise_floors(*graph_, policy, logs_, next_, report_);
    });
  }

  Status plan_sweep(std::optional<Microseconds> longest_read) {
    return plan(longest_read, [] { return Status(); });
  }

  CleanupReport report() const {
    CleanupReport report = report_;
    for (const auto& objects : {condemned_, inventory_.obsolete(next_)}) {
      report.objects += objects.size();
      for (const ObjectInfo& object : objects) report.bytes += object.size;
    }
    return report;
  }

  size_t anchors() const { return reachable_.anchors.size(); }

  // Publishes the plan and fences the logs, unless there is nothing to do.
  Status drop() {
    const bool is_tidy = report().objects == 0 && next_.floors == before_->floors &&
                         next_.gone == before_->gone && inventory_.condemned_lists().empty();
    if (is_tidy && next_.swept_purge == before_->swept_purge) return {};
    OG_TRY(unless_overtaken(before_->epoch, prepare_to_drop()));
    if (!OG_TRY(retention_.publish(next_, keys_of_objects(condemned_))))
      return overtaken_by_cleanup();
    // A tenth more, for clocks that run at different rates.
    lease_end_ = context_.deadline_in(is_tidy ? Microseconds(0) : retention_.lease() * 11 / 10);
    if (is_tidy) return {};
    OG_TRY(unless_overtaken(next_.epoch, fence_and_mark_again()));
    // What a later cleanup has removed may have misled the marking.
    if (OG_TRY(retention_.renew())->epoch != next_.epoch) return overtaken_by_cleanup();
    return {};
  }

  // Follows drop().
  Status remove_after_lease(CleanupRound round) {
    if (!lease_end_) return {};
    context_.environment.sleep(
        std::max(*lease_end_ - context_.environment.steady_time(), Microseconds(0)));
    return remove(round);
  }

  // Follows drop(). True if it has rewritten history, and so a sweep has to do the removing.
  Result<bool> erase_unreadable_values(bool& has_lost_indexes) {
    if (next_.gone.empty() && next_.floors.size() == next_.floors.count(kCatalogLog)) return false;
    if (const std::string_view reason = reason_against_rewrite(); !reason.empty()) {
      if (report_.commits + report_.branches > 0) report_.postponed_rewrite = reason;
      return false;
    }
    HistoryRewrite rewrite(graph_, std::make_shared<RetentionRecord>(next_), {}, interrupt_);
    OG_TRY(unless_overtaken(next_.epoch, rewrite.look(reachable_.anchors)));
    const Result<bool> is_needed = rewrite.finds_unreadable_values();
    if (!is_needed) OG_TRY(unless_overtaken(next_.epoch, Failure(is_needed.error())));
    if (!*is_needed) return false;
    OG_TRY(unknown_outcome_as_failure(rewrite.install(kRewritePause, [&](RetentionRecord& next) {
      next.replaced = rewrite.replaced_segments();
    })));
    has_lost_indexes = rewrite.has_replaced_indexes().value_or(false);
    return true;
  }

  Status erase_marks() {
    // Not by the epoch, which this run's own rewrite and its sweep have raised.
    const RetentionPtr latest = OG_TRY(retention_.renew());
    const bool is_left_to_later_cleanup =
        latest->floors != next_.floors || latest->gone != next_.gone;
    if (is_left_to_later_cleanup) return {};
    const uint64_t epoch = latest->epoch;
    OG_TRY(unless_overtaken(
        epoch, erase_settled_marks(*graph_, next_, logs_, reachable_.anchors, interrupt_)));
    return unless_overtaken(epoch, renumber_records_of_deleted_rows(*graph_, logs_, interrupt_));
  }

 private:
  Status plan(std::optional<Microseconds> longest_read,
              const std::function<Status()>& choose_floors) {
    before_ = OG_TRY(retention_.renew());
    next_ = before_->carried_on();
    return unless_overtaken(before_->epoch, [&]() -> Status {
      inventory_ = OG_TRY(Inventory::take(*graph_, before_));
      // A purge's list goes last, so without any its old objects have gone.
      if (inventory_.condemned_lists().empty()) next_.swept_purge = next_.last_purge;
      if (longest_read) OG_TRY(spare_replaced_segments(*longest_read));
      logs_ = OG_TRY(find_kept_logs(*graph_, *before_));
      OG_TRY(choose_floors());
      return mark();
    }());
  }

  // A read of a kept commit that began before the last rewrite may still be using them.
  Status spare_replaced_segments(Microseconds longest_read) {
    const Microseconds age = context_.now() - before_->rewrite.time;
    if (before_->rewrite.epoch == 0 || age >= longest_read || age < -kClockTolerance) return {};
    spared_ = OG_TRY(retention_.read(before_->rewrite.epoch)).replaced;
    return {};
  }

  // Empty if one is due.
  std::string_view reason_against_rewrite() const {
    if (context_.logs->stamp().format < 2) {
      return "the earlier release may be using the graph, which is still in its format";
    }
    if (!spared_.empty()) return "the last rewrite is more recent than --older-than";
    const Microseconds made = std::chrono::milliseconds(graph_->id().milliseconds());
    const Microseconds last = next_.rewrite.epoch > 0 ? next_.rewrite.time : made;
    if (std::chrono::abs(context_.now() - last) > kRewriteInterval) return {};

    uint64_t bytes = 0;
    for (const auto& [id, segment] : reachable_.segments) bytes += segment.size_bytes;
    uint64_t entries = 0;
    for (const KeptLog& log : logs_) {
      entries += log.head->slot + 1 - std::min(log.head->slot + 1, next_.floor_slot(log.id()));
    }
    const bool is_small = bytes <= kSmallGraphBytes && entries <= kSmallGraphEntries;
    if (is_small && !has_seen_writers_ && !inventory_.has_pin()) return {};
    return "a graph that is large or in use is rewritten only once a week";
  }

  // If a later cleanup has begun since `epoch`, that explains a failure better than `status` does.
  Status unless_overtaken(uint64_t epoch, Status status) {
    if (!status && OG_TRY(retention_.renew())->epoch != epoch) return overtaken_by_cleanup();
    return status;
  }

  Status mark() {
    OG_TRY(interrupt_.check());
    reachable_ = OG_TRY(find_reachable(*graph_, next_, logs_));
    for (const Ulid segment : spared_) reachable_.segments.try_emplace(segment);
    condemned_ = inventory_.unreachable(reachable_, *OG_TRY(table_.catalog().latest()));
    return {};
  }

  Status prepare_to_drop() {
    // Once a deleted branch's log is gone, only the catalog can say which versions its name has
    // had.
    for (const BranchRecord& record :
         OG_TRY(table_.catalog().records(*OG_TRY(table_.catalog().latest())))) {
      if (record.state == BranchRecord::State::kDeleted || !next_.is_gone(record.id)) continue;
      const OpenBranchPtr branch = table_.handle_for(record);
      OG_TRY(branch->head().latest());
      OG_TRY(table_.record_deletion(*branch, interrupt_));
    }
    return write_anchors();
  }

  Status write_anchors() {
    ObjectStore& store = graph_->objects();
    std::vector<CommitPosition> anchors;
    for (const CommitPosition position : reachable_.anchors) {
      if (anchored_.insert(position).second) anchors.push_back(position);
    }
    OG_TRY(store.overlap(anchors.size(), [&](size_t index) -> Status {
      const CommitPosition position = anchors[index];
      if (OG_TRY(read_anchor(context_.segments, next_.rewrite, position))) return {};
      return write_anchor(store, next_.rewrite.id, position,
                          OG_TRY(make_anchor(*graph_, position)));
    }));
    const std::vector<BranchId> origins(reachable_.origins.begin(), reachable_.origins.end());
    return store.overlap(origins.size(), [&](size_t index) -> Status {
      if (OG_TRY(read_origin(store, origins[index]))) return {};
      return write_origin(store, origins[index], OG_TRY(graph_->origin(origins[index])));
    });
  }

  Status fence_and_mark_again() {
    const uint64_t epoch = next_.epoch;
    const auto raise_epoch = [&](CatalogRoot& root) {
      return std::exchange(root.epoch, std::max(root.epoch, epoch)) < epoch;
    };
    OG_TRY(unknown_outcome_as_failure(
        table_.catalog().update(raise_epoch, context_.patience_of(interrupt_))));
    OG_TRY(table_.catalog().maintain());
    const std::vector<BranchRecord> live = OG_TRY(table_.live_records());
    OG_TRY(graph_->objects().overlap(live.size(), [&](size_t index) -> Status {
      const OpenBranchPtr branch = table_.handle_for(live[index]);
      OG_TRY(branch->fence(epoch, interrupt_));
      if (branch->head().is_deleted()) return {};
      branch->maintainer().do_due_chores();
      return branch->maintainer().publish_hint();
    }));

    const StringSet published = [&] {
      const std::vector<std::string> keys = keys_of_objects(condemned_);
      return StringSet(keys.begin(), keys.end());
    }();
    const auto head_of = [](const KeptLog& log) { return log.head->state->commit.id; };
    std::vector<KeptLog> planned = std::exchange(logs_, OG_TRY(find_kept_logs(*graph_, next_)));
    std::erase_if(planned, [&](const KeptLog& log) { return next_.is_gone(log.id()); });
    has_seen_writers_ = !std::ranges::equal(planned, logs_, {}, head_of, head_of);
    OG_TRY(mark());
    std::erase_if(condemned_,
                  [&](const ObjectInfo& object) { return !published.contains(object.key); });
    return write_anchors();
  }

  Status trim(BranchId log, Slot floor) {
    Status trimmed = context_.logs->open_log(log).unchecked().trim(floor);
    // A later cleanup may have dropped the entry at this floor too, or the whole log.
    if (!trimmed && OG_TRY(retention_.renew())->stored_floor(log) > floor) return {};
    return trimmed;
  }

  Status remove(CleanupRound round) {
    ObjectStore& store = graph_->objects();
    OG_TRY(store.remove(keys_of_objects(condemned_)));
    OG_TRY(store.remove(keys_of_objects(inventory_.obsolete(next_))));
    if (round == CleanupRound::kEarly) return {};
    if (context_.is_local()) {
      std::vector<BranchId> ids{kCatalogLog};
      for (const KeptLog& log : logs_) ids.push_back(log.id());
      for (const BranchId id : ids) {
        const Slot floor = next_.stored_floor(id);
        if (floor > 1 && floor != kSlotLimit) OG_TRY(trim(id, floor));
      }
    }
    // Last, since writers take a missing list to mean that all it named is gone.
    std::vector<std::string> lists = inventory_.condemned_lists();
    lists.push_back(condemned_key(next_.condemned));
    return store.remove(lists);
  }

  std::shared_ptr<Graph> graph_;
  Interrupt interrupt_;
  GraphContext& context_;
  BranchTable& table_;
  Retention& retention_;

  RetentionPtr before_;
  RetentionRecord next_;
  Inventory inventory_;
  std::vector<KeptLog> logs_;
  Reachable reachable_;
  std::set<CommitPosition> anchored_;
  std::vector<ObjectInfo> condemned_;
  std::vector<Ulid> spared_;
  bool has_seen_writers_ = false;
  std::optional<Microseconds> lease_end_;  // in steady time; none until the plan is published
  CleanupReport report_;
};

// A record that a cleanup appends would end a pause, and with it the work of a purge.
Result<std::shared_ptr<Graph>> open_for_cleanup(Graph& graph, const Interrupt& interrupt) {
  std::shared_ptr<Graph> survey = OG_TRY(open_for_survey(graph));
  OG_TRY(wait_out_any_pause(survey->context(), interrupt));
  return survey;
}

Status sweep_sparing(Graph& graph, std::optional<Microseconds> longest_read,
                     const Interrupt& interrupt) {
  Cleanup cleanup(OG_TRY(open_for_cleanup(graph, interrupt)), interrupt);
  OG_TRY(cleanup.plan_sweep(longest_read));
  OG_TRY(unknown_outcome_as_failure(cleanup.drop()));
  return cleanup.remove_after_lease(CleanupRound::kWithoutRewrite);
}

// A rewrite that others overtake, or that finds no room, is left to the next cleanup.
Status rewrite_and_remove(Graph& graph, Cleanup& cleanup, const CleanupPolicy& policy,
                          CleanupReport& report, const Interrupt& interrupt) {
  bool has_lost_indexes = false;
  const Result<bool> has_rewritten = cleanup.erase_unreadable_values(has_lost_indexes);
  if (has_rewritten == true) {
    OG_TRY(sweep_sparing(graph, policy.older_than, interrupt));
    // No query needs them, so the cleanup has succeeded either way.
    const Status rebuilt = has_lost_indexes ? rebuild_search_indexes(graph, interrupt) : Status();
    if (!rebuilt) report.index_failure = rebuilt.error();
    return {};
  }
  OG_TRY(cleanup.remove_after_lease(CleanupRound::kWithoutRewrite));
  if (has_rewritten) return {};
  const Error& error = has_rewritten.error();
  if (error.reason() != Reason::kOverloaded && error.reason() != Reason::kStorageUnavailable) {
    return Failure(error);
  }
  report.postponed_rewrite = error.message();
  return {};
}

Status clean_once(Graph& graph, const CleanupPolicy& policy, CleanupReport& total,
                  CleanupRound round, const Interrupt& interrupt) {
  std::shared_ptr<Graph> survey = OG_TRY(open_for_cleanup(graph, interrupt));
  // The other rounds are on a full disk, which may have no room for the seals.
  if (round == CleanupRound::kWithRewrite) OG_TRY(delete_expired_proposals(*survey, interrupt));
  Cleanup cleanup(std::move(survey), interrupt);
  OG_TRY(cleanup.plan(policy));
  OG_TRY(unknown_outcome_as_failure(cleanup.drop()));
  OG_TRY(round == CleanupRound::kWithRewrite
             ? rewrite_and_remove(graph, cleanup, policy, total, interrupt)
             : cleanup.remove_after_lease(round));
  if (round != CleanupRound::kEarly) OG_TRY(cleanup.erase_marks());
  const CleanupReport report = cleanup.report();
  total.commits += report.commits;
  total.branches += report.branches;
  total.objects += report.objects;
  total.bytes += report.bytes;
  if (!report.postponed_rewrite.empty()) total.postponed_rewrite = report.postponed_rewrite;
  return {};
}

// Each branch that starts in dropped history needs an anchor before anything goes, and there may be
// room for only a few. Dropping the oldest history first makes room for the rest.
Status clean_oldest_first(Graph& graph, const CleanupPolicy& policy, CleanupReport& total,
                          const Interrupt& interrupt) {
  constexpr size_t kFewAnchors = 2;
  Cleanup whole(OG_TRY(open_for_survey(graph)), interrupt);
  OG_TRY(whole.plan(policy));
  if (whole.anchors() <= kFewAnchors)
    return clean_once(graph, policy, total, CleanupRound::kWithoutRewrite, interrupt);

  const uint64_t commits =
      std::min<uint64_t>(whole.report().commits, OG_TRY(graph.head("main"))->commit.version);
  for (const uint64_t part : {16, 8, 4, 2}) {
    const uint64_t keep = std::max(policy.keep.value_or(1), commits - commits / part);
    OG_TRY(clean_once(graph, {keep, policy.older_than}, total, CleanupRound::kEarly, interrupt));
  }
  return clean_once(graph, policy, total, CleanupRound::kWithoutRewrite, interrupt);
}

}  // namespace

// A cleanup publishes its floors before it first appends, which would be too late to be refused.
Status check_can_clean(ObjectStore& store) {
  if (const auto directory = store.directory()) OG_TRY(check_locks_can_be_trusted(*directory));
  const auto unfinished = store.get(std::string(kUnfinishedKey));
  if (!unfinished && unfinished.error().reason() == Reason::kNotFound) return {};
  OG_TRY(unfinished);
  return fail(Reason::kInvalidInput,
              "the last backup to this place had not finished, so it cannot be cleaned");
}

Status sweep(Graph& graph, const Interrupt& interrupt) {
  return sweep_sparing(graph, std::nullopt, interrupt);
}

Result<bool> has_unfinished_cleanup(Graph& graph, const RetentionRecord& record) {
  const auto list = graph.objects().read({condemned_key(record.condemned), ByteRange{0, 1}});
  if (!list && list.error().reason() != Reason::kNotFound) return Failure(list.error());
  return list.has_value();
}

Result<CleanupReport> preview_cleanup(Graph& graph, const CleanupPolicy& policy) {
  Cleanup cleanup(OG_TRY(open_for_survey(graph)), {});
  OG_TRY(cleanup.plan_preview(policy));
  return cleanup.report();
}

Result<CleanupReport> clean_up(Graph& graph, const CleanupPolicy& policy,
                               const Interrupt& interrupt) {
  OG_TRY(check_can_clean(graph.objects()));
  CleanupReport report;
  Status cleaned = clean_once(graph, policy, report, CleanupRound::kWithRewrite, interrupt);
  // On a local disk that failure most likely means that there is no space.
  if (!cleaned && cleaned.error().reason() == Reason::kStorageUnavailable &&
      graph.objects().directory()) {
    ReserveLoan loan;
    OG_TRY(make_room_for_cleanup(graph, loan));
    cleaned = clean_oldest_first(graph, policy, report, interrupt);
    report.postponed_rewrite = "the disk was full";
  }
  if (cleaned) return report;
  if (cleaned.error().reason() != Reason::kCancelled) return Failure(cleaned.error());
  return Failure(
      Error(Reason::kCancelled,
            "the cleanup was cancelled and may have dropped history already; the next one finishes "
            "it")
          .with("disposition", Json::object({{"effects", "partial"}, {"action", "retry"}})));
}

}  // namespace omnigraph
