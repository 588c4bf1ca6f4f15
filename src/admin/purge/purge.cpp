#include "admin/purge/purge.h"

#include <algorithm>
#include <chrono>

#include "admin/cleanup/cleanup.h"
#include "admin/purge/purge_plan.h"
#include "admin/reachable.h"
#include "admin/rewrite/history_rewrite.h"
#include "branch/pause.h"
#include "log/catalog.h"

namespace omnigraph {
namespace {

constexpr int kMostPurgeAttempts = 8;
// How long writers wait for a purge that has died. It grows with each attempt that they end.
constexpr Microseconds kFirstPause = std::chrono::seconds(5);

using Planner = std::function<Result<PurgePlan>(Graph& survey, const RetentionRecord&)>;

// Runs attempt(survey, retention, number) again while others get in its way.
template <typename Attempt>
auto until_not_overtaken(Graph& graph, const Attempt& attempt)
    -> std::invoke_result_t<Attempt, std::shared_ptr<Graph>, RetentionPtr, int> {
  for (int number = 1;; ++number) {
    const std::shared_ptr<Graph> survey = OG_TRY(open_for_survey(graph));
    Retention& retention = survey->context().logs->retention();
    const RetentionPtr before = OG_TRY(retention.renew());
    auto outcome = attempt(survey, before, number);
    if (outcome) return outcome;
    const Reason reason = outcome.error().reason();
    const bool may_be_overtaken = reason == Reason::kCorrupt || reason == Reason::kHistoryDropped ||
                                  reason == Reason::kNotFound;
    if (reason != Reason::kOverloaded &&
        (!may_be_overtaken || OG_TRY(retention.renew())->epoch == before->epoch)) {
      return outcome;
    }
    if (number == kMostPurgeAttempts) {
      return fail(Reason::kOverloaded,
                  "writers, cleanups or other purges kept getting in first; run the purge again");
    }
    const auto longest = static_cast<uint64_t>(retention.lease().count());
    graph.environment().sleep(Microseconds(graph.environment().random() % longest));
  }
}

// Only after its cleanup is every state that is needed below a floor known to have its anchor.
Result<RetentionPtr> finish_earlier_work(Graph& survey, const Interrupt& interrupt) {
  RetentionPtr record = OG_TRY(wait_out_any_pause(survey.context(), interrupt));
  if (!OG_TRY(has_unfinished_cleanup(survey, *record))) return record;
  OG_TRY(sweep(survey, interrupt));
  record = OG_TRY(wait_out_any_pause(survey.context(), interrupt));
  if (!OG_TRY(has_unfinished_cleanup(survey, *record))) return record;
  return fail(Reason::kOverloaded, "a cleanup has begun");
}

// The first sweep removes the old objects. The second records that, and removes what folds and
// large writes stored before they heard of the purge. A caller who goes away does not stop them,
// since the purged values would stay in storage.
Status remove_what_was_purged(Graph& graph) {
  Retention& retention = graph.context().logs->retention();
  const uint64_t purge = OG_TRY(retention.renew())->last_purge;
  const Status removed = until_not_overtaken(graph, [&](const auto&, const auto&, int) -> Status {
    for (int sweeps = 0; OG_TRY(retention.renew())->swept_purge < purge; ++sweeps) {
      if (sweeps == 2) return fail(Reason::kOverloaded, "a cleanup has begun");
      OG_TRY(sweep(graph, {}));
    }
    return {};
  });
  if (removed) return {};
  return Failure(
      removed.error()
          .within("the purge is in force, but old objects are left until it is run again")
          .with("disposition", Json::object({{"effects", "partial"}, {"action", "retry"}})));
}

Result<PurgeReport> carry_out(Graph& graph, const Planner& make_plan, const Interrupt& interrupt) {
  OG_TRY(check_can_clean(graph.objects()));
  bool has_lost_indexes = false;
  const auto attempt = [&](const std::shared_ptr<Graph>& survey, const RetentionPtr& /*at_start*/,
                           int number) -> Result<PurgeReport> {
    const RetentionPtr before = OG_TRY(finish_earlier_work(*survey, interrupt));
    OG_TRY(delete_expired_proposals(*survey, interrupt));
    PurgePlan plan = OG_TRY(make_plan(*survey, *before));
    HistoryRewrite rewrite(survey, before, plan.erasure, interrupt);
    OG_TRY(rewrite.look());
    PurgeRecord& record = plan.report.record;
    const auto describe = [&](RetentionRecord& next) {
      record.time = next.rewrite.time;
      record.previous = std::exchange(next.last_purge, next.rewrite.epoch);
      next.purge = record.encode();
    };
    const auto check = [&](const BranchState& head) { return check_plan_still_fits(plan, head); };
    const Status installed = rewrite.install(kFirstPause * number, describe, check);
    if (!installed && installed.error().reason() == Reason::kRecoveryRequired) {
      return fail(Reason::kStorageUnavailable, "storage did not confirm the purge; run it again");
    }
    OG_TRY(installed);
    has_lost_indexes = rewrite.has_replaced_indexes().value_or(false);
    return std::move(plan.report);
  };
  PurgeReport report = OG_TRY(until_not_overtaken(graph, attempt));
  OG_TRY(remove_what_was_purged(graph));
  // No query needs them, so the purge has succeeded either way.
  if (has_lost_indexes) std::ignore = rebuild_search_indexes(graph, interrupt);
  return report;
}

}  // namespace

Result<PurgeReport> preview_purge(Graph& graph, const PurgeRequest& request) {
  return until_not_overtaken(graph,
                             [&](const std::shared_ptr<Graph>& survey,
                                 const RetentionPtr& retention, int) -> Result<PurgeReport> {
                               return OG_TRY(plan_purge(*survey, *retention, request)).report;
                             });
}

Result<PurgeReport> purge(Graph& graph, const PurgeRequest& request) {
  const auto plan = [&](Graph& survey, const RetentionRecord& retention) {
    return plan_purge(survey, retention, request);
  };
  return carry_out(graph, plan, request.interrupt);
}

Status repeat_purge(Graph& graph, const PurgeRecord& record, const Interrupt& interrupt) {
  // Rows that have been written under those ids since must stay.
  const auto is_made = [&]() -> Result<bool> {
    const std::vector<ListedPurge> made = OG_TRY(list_purges(graph));
    return std::ranges::any_of(made, [&](const auto& one) { return one.record.id == record.id; });
  };
  const auto plan = [&](Graph& survey, const RetentionRecord& retention) -> Result<PurgePlan> {
    if (OG_TRY(is_made())) return fail(Reason::kAlreadyExists, "it has been made");
    return plan_repeated_purge(survey, retention, record, interrupt);
  };
  const Result<PurgeReport> made = carry_out(graph, plan, interrupt);
  if (made) return {};
  if (made.error().reason() == Reason::kAlreadyExists) return remove_what_was_purged(graph);
  return Failure(made.error());
}

Result<std::vector<ListedPurge>> list_purges(Graph& graph) {
  Retention& retention = graph.context().logs->retention();
  const RetentionPtr latest = OG_TRY(retention.renew());
  std::vector<ListedPurge> purges;
  OG_TRY(visit_purges(retention, *latest, 0, [&](const PurgeRecord& purge, const auto& record) {
    purges.push_back({purge, record.epoch <= latest->swept_purge});
    return true;
  }));
  return purges;
}

}  // namespace omnigraph
