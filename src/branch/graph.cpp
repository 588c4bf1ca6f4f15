#include "branch/graph.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"
#include "branch/branch_table.h"
#include "branch/commit_dates.h"
#include "branch/past_commits.h"
#include "branch/pending_write.h"
#include "branch/proposals.h"
#include "branch/rehearsal.h"
#include "branch/states_read.h"
#include "branch/write_hooks.h"
#include "log/layout.h"
#include "log/planted_bug.h"

namespace omnigraph {
namespace {

// A handle from open_for_survey() must see every stored commit, even that of a dropped proposal.
bool needs_proposal_check(const GraphContext& context, const Commit& commit) {
  return commit.proposal && context.history_need == Need::kIfKept;
}

Failure cannot_start_branch(const Commit& proposal) {
  const bool is_unattached = proposal.proposal->kind == ProposalKind::kUnattached;
  const char* reason = is_unattached ? "unattached_snapshot" : "unpublished_commit";
  return Failure(
      make_error(Reason::kWrongCommitKind, "commit '{}' is {}, so no branch can start at it",
                 proposal.id.text(), is_unattached ? "unattached" : "unpublished")
          .with("code", "branch_start_refusal")
          .with("branch_start_refusal",
                Json::object({{"reason", reason}, {"graph_commit_id", proposal.id.text()}})));
}

}  // namespace

Graph::Graph(std::shared_ptr<GraphContext> context)
    : context_(std::move(context)), branches_(std::make_shared<BranchTable>(context_)) {}

Graph::~Graph() { branches_->close(); }

Result<std::shared_ptr<Graph>> Graph::create(std::shared_ptr<ObjectStore> store, SchemaPtr schema,
                                             GraphOptions options,
                                             const WriteOptions& first_commit) {
  auto logs = OG_TRY(
      LogStore::create(store, options.environment, options.disk, options.environment->new_ulid()));
  std::shared_ptr<Graph> graph(
      new Graph(std::make_shared<GraphContext>(std::move(logs), std::move(options))));
  const WriteOptions commit{.actor = first_commit.actor, .message = first_commit.message};
  const auto set_schema = [&](Draft& draft) -> Result<WriteResult> {
    draft.editor.set_schema(schema);
    return WriteResult();
  };
  const auto begin = [&](EntryBuilder& builder) -> Status {
    if (builder.slot() != 1) return place_is_taken(*store, kStampKey);
    OG_TRY(builder.add_write(commit, set_schema, false));
    return {};
  };
  const OpenBranchPtr main = OG_TRY(graph->branches_->resolve("main"));
  OG_TRY(main->committer().run({begin, graph->context_->deadline_in(first_commit.timeout)}));
  return graph;
}

Result<std::shared_ptr<Graph>> Graph::open(std::shared_ptr<ObjectStore> store,
                                           GraphOptions options) {
  auto logs = OG_TRY(LogStore::open(std::move(store), options.environment, options.disk));
  return std::shared_ptr<Graph>(
      new Graph(std::make_shared<GraphContext>(std::move(logs), std::move(options))));
}

Ulid Graph::id() const { return context_->logs->stamp().graph; }
ObjectStore& Graph::objects() const { return context_->logs->objects(); }

SegmentStore& Graph::segments() const { return *context_->segments; }

void Graph::restrict_external_blobs(std::vector<std::string> bases) {
  segments().restrict_external_blobs(std::move(bases));
}

Environment& Graph::environment() const { return context_->environment; }

Result<BranchStatePtr> Graph::head(std::string_view branch) {
  const auto latest = [](const OpenBranchPtr& open) { return open->latest(); };
  return OG_TRY(branches_->with_branch(branch, latest))->state;
}

Result<BranchStatePtr> Graph::known_head(std::string_view branch) {
  const auto known = [](const OpenBranchPtr& open) { return open->known(); };
  return OG_TRY(branches_->with_branch(branch, known))->state;
}

bool Graph::is_open(std::string_view branch) { return branches_->is_open(branch); }

Result<BranchStatePtr> Graph::state_at(Ulid commit_id) {
  BranchStatePtr state = OG_TRY(PastCommits(*context_).view_of(commit_id))->state;
  if (!needs_proposal_check(*context_, state->commit)) return state;
  auto proposed = std::make_shared<BranchState>(*state);
  OG_TRY(check_proposal(*this, proposed->commit));
  proposed->branch = proposed->commit.branch;
  return proposed;
}

Result<BranchStatePtr> Graph::state_at_time(std::string_view branch, Microseconds time) {
  BranchStatePtr newest = OG_TRY(head(branch));
  const Ulid id = OG_TRY(commit_at_time(*context_, newest->commit, time));
  return id == newest->commit.id ? newest : state_at(id);
}

bool Graph::was_dropped_under(const BranchState& state, const Error& error) {
  return omnigraph::was_dropped_under(*context_, state, error);
}

Result<BranchStatePtr> Graph::wait_for_commit(std::string_view branch, Ulid seen,
                                              Microseconds patience, const Interrupt& interrupt) {
  const Microseconds deadline = context_->deadline_in(patience);
  return branches_->with_branch(branch, [&](const OpenBranchPtr& open) -> Result<BranchStatePtr> {
    ViewPtr view = OG_TRY(open->known());
    // The caller may have heard of `seen` from another process, before this one did.
    if (position_of(view->state->commit.id) < position_of(seen)) view = OG_TRY(open->latest());
    const uint64_t rewrite = view->state->rewrite;
    while (true) {
      const Microseconds left = deadline - environment().steady_time();
      const bool has_news = view->state->commit.id != seen || view->state->rewrite != rewrite;
      if (has_news || left <= Microseconds(0)) return view->state;
      OG_TRY(interrupt.check());
      view = OG_TRY(open->wait_for_change(view->slot, left));
    }
  });
}

Result<BranchOrigin> Graph::origin(BranchId branch) {
  auto logged = PastCommits(*context_).origin(branch);
  if (logged || logged.error().reason() != Reason::kCorrupt) return logged;
  // A branch that has no entry yet is only in the catalog.
  return OG_TRY(OG_TRY(branches_->find_by_id(branch))->head().latest())->origin;
}

Result<LoggedCommit> Graph::commit(Ulid commit_id) {
  LoggedCommit logged = OG_TRY(PastCommits(*context_).commit(commit_id));
  if (needs_proposal_check(*context_, logged.commit)) OG_TRY(check_proposal(*this, logged.commit));
  return logged;
}

Status Graph::walk_back(Ulid newest,
                        const std::function<Result<bool>(const LoggedCommit&)>& visit) {
  return PastCommits(*context_).walk_back(newest, [&](const LoggedCommit& logged) -> Result<bool> {
    // Only the newest needs the check, since an unattached commit keeps its ancestors.
    if (logged.commit.id != newest || !needs_proposal_check(*context_, logged.commit)) {
      return visit(logged);
    }
    LoggedCommit proposal = logged;
    OG_TRY(check_proposal(*this, proposal.commit));
    return visit(proposal);
  });
}

Result<std::vector<LoggedCommit>> Graph::commits_after(std::optional<Ulid> after, Ulid newest,
                                                       size_t limit) {
  return PastCommits(*context_).commits_after(after, newest, limit);
}

Result<WriteOutcome> Graph::write(const WriteOptions& options, const Prepare& prepare) {
  // A proposal is written to its own hidden branch, so passing it on would gain nothing.
  if (options.proposal) return write_proposal(*this, options, prepare);
  if (options.router) {
    WriteOptions routed = options;
    const std::shared_ptr<WriteRouter> router = std::exchange(routed.router, nullptr);
    return router->write(*this, std::move(routed), prepare);
  }
  return PendingWrite::run(*branches_, options, prepare);
}

void Graph::submit(WriteOptions options, Prepare prepare,
                   std::function<void(Result<WriteOutcome>)> done) {
  OG_ASSERT(!options.proposal);
  if (const std::shared_ptr<WriteRouter> router = std::exchange(options.router, nullptr)) {
    return router->submit(*this, std::move(options), std::move(prepare), std::move(done));
  }
  PendingWrite::submit(branches_, std::move(options), std::move(prepare), std::move(done));
}

Result<WriteOutcome> Graph::dry_run(const WriteOptions& options, const Prepare& prepare) {
  const BranchStatePtr base = OG_TRY(head(options.branch));
  return WriteOutcome{.result = OG_TRY(rehearse(*base, options, environment(), prepare)).result};
}

Result<std::vector<Ordinal>> Graph::reserve_ordinals(
    std::string_view branch, const std::vector<std::pair<TypeId, uint64_t>>& counts,
    const Interrupt& interrupt) {
  std::vector<Ordinal> firsts;
  const auto reserve = [&](SnapshotEditor& editor) -> Status {
    firsts.clear();
    for (const auto& [type, count] : counts) {
      if (type >= kFirstDeclaredType && editor.snapshot().schema().find(type) == nullptr) {
        return fail(Reason::kReadSetConflict, "a type was dropped while it was being loaded");
      }
      firsts.push_back(OG_TRY(editor.reserve(type, count)));
    }
    return {};
  };
  OG_TRY(branches_->with_branch(branch, [&](const OpenBranchPtr& open) -> Status {
    OG_TRY(open->known());
    return unknown_outcome_as_failure(open->committer().run_own(
        [&](EntryBuilder& builder) { return builder.add_upkeep(reserve); }, interrupt));
  }));
  return firsts;
}

Result<OperationStatus> Graph::settle_operation(std::string_view operation_id,
                                                const Interrupt& interrupt) {
  const auto operation = OperationId::parse(operation_id);
  const auto not_found = [&] {
    return fail(Reason::kNotFound, "operation {} not found", in_quotes(operation_id));
  };
  if (!operation || operation->position.branch == kRetentionLog) return not_found();
  const auto [id, slot, index] = operation->position;
  if (id == kCatalogLog) {
    const Patience patience = context_->patience_of(interrupt);
    const bool committed = OG_TRY(branches_->catalog().settle(*operation, patience));
    return OperationStatus{.committed = committed};
  }

  auto found = branches_->find_by_id(id);
  if (!found && found.error().reason() == Reason::kNotFound) return not_found();
  const OpenBranchPtr branch = OG_TRY(std::move(found));
  if (is_planted(PlantedBug::kSettleWithoutFence)) {
    if (OG_TRY(branch->head().latest())->slot < slot) return OperationStatus{};
  }
  // Main's first slot is for the commit of `init`, which can simply be run again.
  if (id != kMainBranch || slot > 1) OG_TRY(branch->fill_slot(slot, interrupt));
  const ViewPtr view = branch->head().known();
  const bool is_gone = OG_TRY(context_->logs->retention().current())->is_gone(id);
  if (!is_gone && slot > (view ? view->slot : OG_TRY(branch->latest())->slot)) return not_found();

  const EntryPtr entry = OG_TRY(context_->replayer.entries(id, slot, slot)).front();
  if (entry->nonce != operation->nonce) return OperationStatus{};
  if (index == kWholeEntry) return OperationStatus{.committed = true};
  if (index >= entry->commits.size()) return not_found();
  return OperationStatus{commit_of(*entry, index), true};
}

Result<BranchInfo> Graph::create_branch(std::string_view name, const BranchState& from,
                                        const std::optional<std::string>& actor,
                                        const Interrupt& interrupt) {
  if (!from.commit.proposal) return branches_->create(name, from, actor, interrupt);
  // The publication has the same rows, and keeps hidden branches out of every first-parent line.
  if (!from.commit.published_as) return cannot_start_branch(from.commit);
  const BranchStatePtr publication = OG_TRY(state_at(*from.commit.published_as));
  return branches_->create(name, *publication, actor, interrupt);
}

Status Graph::delete_branch(std::string_view name, std::optional<Ulid> if_commit,
                            const Interrupt& interrupt) {
  return branches_->remove(name, if_commit, interrupt);
}

Result<std::vector<BranchInfo>> Graph::branches() {
  std::vector<BranchInfo> all;
  for (BranchRecord& record : OG_TRY(branches_->live_records())) {
    if (is_hidden_name(record.name)) continue;
    all.push_back({record.id, std::move(record.name),
                   record.id == kMainBranch ? std::nullopt : std::optional(record.created_from)});
  }
  return all;
}

Status Graph::optimize(std::string_view branch, const Interrupt& interrupt) {
  return branches_->with_branch(branch, [&](const OpenBranchPtr& open) -> Status {
    OG_TRY(open->known());
    return open->maintainer().optimize(interrupt);
  });
}

Status Graph::finish_maintenance() { return branches_->finish_maintenance(); }

}  // namespace omnigraph
