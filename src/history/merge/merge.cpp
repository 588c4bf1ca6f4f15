#include "history/merge/merge.h"

#include <algorithm>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include "base/strings.h"
#include "history/merge/commit_graph.h"
#include "history/merge/dropped_writes.h"
#include "history/merge/fast_forward.h"
#include "history/merge/three_way.h"
#include "lang/migration/migration.h"

namespace omnigraph {
namespace {

using Losses = std::vector<std::string>;
using Steps = std::vector<MigrationStep>;

struct MergeEffects {
  Steps steps;
  ConflictReport conflicts;
};

// The steps, if the caller may take them. A refusal also lists `other_losses`, since the
// consent that it asks for covers those too.
Result<Steps> permitted_steps(const Schema& before, const Schema& after,
                              const MergeOptions& options,
                              const std::function<Result<Losses>()>& other_losses = {}) {
  Steps steps = compare_schemas(before, after);
  if (options.allow_schema_change && !steps.empty()) OG_TRY(options.allow_schema_change());
  Losses losses;
  std::string code;
  for (const MigrationStep& step : steps) {
    if (step.effect != MigrationStep::Effect::kLosesData || options.allow_data_loss) continue;
    if (losses.empty()) code = step.code;
    losses.push_back(step.text);
  }
  if (losses.empty()) return steps;
  if (other_losses) {
    for (std::string& loss : OG_TRY(other_losses())) losses.push_back(std::move(loss));
  }
  return Failure(make_error(Reason::kInvalidInput,
                            "this would lose data ({}); pass --allow-data-loss to go ahead",
                            fmt::join(losses, "; "))
                     .with("diagnostic", Json::object({{"code", code}})));
}

// One line for each property that the target dropped and the source has written since.
Result<Losses> values_lost_by_source(const ThreeWayMerge& merge) {
  if (merge.may_lose_values) return Losses();
  std::map<std::string, uint64_t> rows;
  const auto count = [&](const EntityType& type, const std::string&,
                         const std::vector<std::string>& properties) {
    for (const std::string& name : properties) ++rows[fmt::format("{}.{}", type.name, name)];
    return Status();
  };
  OG_TRY(visit_values_of_dropped_properties(merge.base, merge.source, *merge.schema,
                                            merge.interrupt, count));
  Losses losses;
  for (const auto& [property, values] : rows) {
    losses.push_back(fmt::format("{} {} that the source wrote to {}, which the target dropped",
                                 values, values == 1 ? "value" : "values", property));
  }
  return losses;
}

Result<MergeEffects> carry_changes(Baseline& base, const Snapshot& source, const MarkMerger& marks,
                                   Tokens tokens, const MergeOptions& options, Draft& draft) {
  const SchemaPtr& target = draft.base.snapshot.shared_schema();
  const SchemaPtr schema = OG_TRY(merged_schema(base, source.shared_schema(), target));
  const bool may_lose_values =
      options.allow_data_loss || tokens == Tokens::kMove || options.rules.prefer == Side::kTarget;
  const ThreeWayMerge merge{.base = base,
                            .source = source,
                            .marks = marks,
                            .schema = schema,
                            .rules = options.rules,
                            .review = options.review,
                            .tokens = tokens,
                            .interrupt = draft.limited(options.interrupt),
                            .may_lose_values = may_lose_values};
  Steps steps = OG_TRY(
      permitted_steps(*target, *schema, options, [&] { return values_lost_by_source(merge); }));
  ConflictReport conflicts = OG_TRY(merge_three_ways(merge, draft));
  return MergeEffects{std::move(steps), std::move(conflicts)};
}

Status check_none_open(const ConflictReport& conflicts, const MergeOptions& options) {
  if (conflicts.count == 0) return {};
  const std::string rest =
      conflicts.count > 1 ? fmt::format(" (and {} more)", conflicts.count - 1) : "";
  const Error error =
      make_error(Reason::kMergeConflict, "merge conflicts: {}{}", conflicts.first, rest);
  return Failure(options.report_conflicts ? options.report_conflicts(error, conflicts) : error);
}

// The head of a merge's target. What has been merged there may change while the merge is prepared
// aside, so looking at that does not count as reading a table.
// Not kept in a CommitGraph: a draft may follow a commit that then loses its race, and its id.
Result<CommitGraph::Node> target_of(Graph& graph, const Draft& draft) {
  auto state = std::make_shared<BranchState>(draft.base);
  state->snapshot = state->snapshot.without_record_of_reads();
  Ancestry ancestry = OG_TRY(Ancestry::of(graph, *state));
  return CommitGraph::Node{std::move(state), std::move(ancestry)};
}

// Other merges into the target matter only if they have brought it more of the source's history.
CommitStep recording_merge(Graph& graph, CommitGraph& commits, const CommitGraph::Node& source,
                           CommitGraph::Node prepared_on,
                           std::vector<const CommitGraph::Node*> bases) {
  return [&graph, &commits, &source, prepared_on = std::move(prepared_on),
          bases = std::move(bases)](Draft& draft, WriteResult&) -> Result<bool> {
    const bool has_moved = draft.base.commit.id != prepared_on.state->commit.id;
    const CommitGraph::Node target = has_moved ? OG_TRY(target_of(graph, draft)) : prepared_on;
    if (has_moved && OG_TRY(commits.merge_bases(source, target)) != bases) return false;
    OG_TRY(target.ancestry.record_merge(source.ancestry, draft));
    return true;
  };
}

Result<WriteResult> prepare_merge(Graph& graph, CommitGraph& commits,
                                  const CommitGraph::Node& source, const MergeOptions& options,
                                  Draft& draft) {
  const Ulid source_commit = source.state->commit.id;
  const CommitGraph::Node target = OG_TRY(target_of(graph, draft));
  if (OG_TRY(target.ancestry.contains(source.ancestry.head()))) {
    return MergeResult{.kind = MergeKind::kAlreadyUpToDate, .source_commit = source_commit};
  }

  const auto bases = OG_TRY(commits.merge_bases(source, target));
  const bool is_fast_forward = bases[0] == &target;
  const Snapshot& incoming = source.state->snapshot;
  Baseline base(commits, bases);
  MergeEffects effects;
  if (is_fast_forward ||
      (bases.size() == 1 && hold_same_tables(bases[0]->state->snapshot, target.state->snapshot))) {
    // There are no conflicts, so decisions about any are out of date.
    effects.conflicts = OG_TRY(ConflictList(base, incoming, draft, options.review, {}).finish());
    effects.steps =
        OG_TRY(permitted_steps(draft.base.snapshot.schema(), incoming.schema(), options));
    OG_TRY(adopt_snapshot(incoming, draft));
  } else {
    const MarkMerger marks({incoming, source.ancestry}, {draft.base.snapshot, target.ancestry});
    effects = OG_TRY(carry_changes(base, incoming, marks, Tokens::kMerge, options, draft));
    const auto is_hidden = [&](const CommitGraph::Node* node) {
      return options.allow_base &&
             !options.allow_base(*source.state, draft.base, node->state->commit.id);
    };
    if (effects.conflicts.count > 0 && std::ranges::any_of(bases, is_hidden)) {
      for (Conflict& conflict : effects.conflicts.listed) conflict.base.reset();
    }
    OG_TRY(check_none_open(effects.conflicts, options));
  }
  draft.at_commit.push_back(recording_merge(graph, commits, source, target, bases));
  draft.merged_source = source.state;
  return MergeResult{effects.steps, effects.conflicts.digest, effects.conflicts.settled,
                     is_fast_forward ? MergeKind::kFastForward : MergeKind::kMerged, source_commit};
}

Result<const CommitGraph::Node*> pin_source(Graph& graph, CommitGraph& commits,
                                            std::string_view source,
                                            const std::optional<std::string>& if_commit) {
  const BranchStatePtr state = OG_TRY(graph.head(source));
  const std::string actual = state->commit.id.text();
  if (if_commit && *if_commit != actual) {
    return Failure(make_error(Reason::kPreconditionFailed, "branch {} is at commit {}, not {}",
                              in_quotes(source), actual, in_quotes(*if_commit))
                       .with("precondition_failure", Json::object({{"kind", "source_commit"},
                                                                   {"expected", *if_commit},
                                                                   {"actual", actual}})));
  }
  return commits.add(*state);
}

struct Undoing {
  BranchStatePtr made;
  BranchStatePtr parent;
};

Result<Undoing> load_undoing(Graph& graph, Ulid commit) {
  const BranchStatePtr made = OG_TRY(graph.state_at(commit));
  if (!made->commit.parent) {
    return fail(Reason::kInvalidInput, "commit {} made the graph and cannot be reverted",
                commit.text());
  }
  const BranchStatePtr parent = OG_TRY(graph.state_at(*made->commit.parent));
  return Undoing{made, parent};
}

Result<WriteResult> prepare_revert(Graph& graph, const Undoing& undoing,
                                   const MergeOptions& options, Draft& draft) {
  const Ancestry reverted = OG_TRY(Ancestry::of(graph, *undoing.made));
  const Ancestry target = OG_TRY(target_of(graph, draft)).ancestry;
  if (!OG_TRY(target.contains(reverted.head()))) {
    return fail(Reason::kInvalidInput, "commit {} is not in the history of branch {}",
                undoing.made->commit.id.text(), in_quotes(draft.base.branch));
  }
  Baseline base(undoing.made->snapshot);
  // The undoing follows the reverted commit, so only writes after that one can clash with it.
  const Snapshot& undone = undoing.parent->snapshot;
  const MarkMerger marks({undone, reverted}, {draft.base.snapshot, target});
  const auto [steps, conflicts] =
      OG_TRY(carry_changes(base, undone, marks, Tokens::kMove, options, draft));
  OG_TRY(check_none_open(conflicts, options));
  return MergeResult{steps, conflicts.digest, conflicts.settled};
}

Result<WriteOutcome> write_or_rehearse(Graph& graph, StatesRead& states, WriteOptions write,
                                       bool dry_run, const Prepare& prepare) {
  const Prepare noting_state = [&](Draft& draft) -> Result<WriteResult> {
    states.add(std::make_shared<BranchState>(draft.base));
    OG_TRY(states.check_not_rewritten());
    return prepare(draft);
  };
  write.placement = Placement::kAside;
  return states.explain(dry_run ? graph.dry_run(write, noting_state)
                                : graph.write(write, noting_state));
}

}  // namespace

Result<MergeOutcome> merge_branch(Graph& graph, std::string_view source,
                                  const std::optional<std::string>& if_source_commit,
                                  const MergeOptions& options, const WriteOptions& write) {
  if (source == write.branch) {
    return fail(Reason::kInvalidInput, "cannot merge branch {} into itself", in_quotes(source));
  }
  for (int tries = 1;; ++tries) {
    CommitGraph commits(graph);
    // A failure waits until the write is known not to be a replay, whose source may be gone by now.
    const auto pinned = pin_source(graph, commits, source, if_source_commit);
    const auto prepare = [&](Draft& draft) -> Result<WriteResult> {
      return prepare_merge(graph, commits, *OG_TRY(pinned), options, draft);
    };
    auto outcome = write_or_rehearse(graph, commits.states_read(), write, options.dry_run, prepare);
    if (!commits.states_read().should_start_again(outcome, tries))
      return outcome_as<MergeResult>(std::move(outcome));
  }
}

Result<MergeOutcome> revert_commit(Graph& graph, Ulid commit, const MergeOptions& options,
                                   const WriteOptions& write) {
  for (int tries = 1;; ++tries) {
    StatesRead states(graph);
    const Result<Undoing> undoing = load_undoing(graph, commit);
    if (undoing) {
      states.add(undoing->made);
      states.add(undoing->parent);
    }
    const auto prepare = [&](Draft& draft) -> Result<WriteResult> {
      return prepare_revert(graph, OG_TRY(undoing), options, draft);
    };
    auto outcome = write_or_rehearse(graph, states, write, options.dry_run, prepare);
    if (!states.should_start_again(outcome, tries))
      return outcome_as<MergeResult>(std::move(outcome));
  }
}

}  // namespace omnigraph
