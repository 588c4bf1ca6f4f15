#include "history/merge/commit_graph.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <tuple>
#include <utility>

#include "branch/past_commits.h"

namespace omnigraph {
namespace {

// As deep as a merge looks for the base of its bases.
constexpr size_t kKeptBaseDepth = 64;

// Adds the merge bases of `node` and `others`, and after a criss-cross those of the bases.
Status collect_bases(CommitGraph& commits, const CommitGraph::Node& node,
                     std::span<const CommitGraph::Node* const> others, size_t& descents_left,
                     std::set<Ulid>& bases) {
  auto found = commits.merge_bases(node, others);
  if (!found && found.error().reason() == Reason::kHistoryDropped) return {};
  const std::vector<const CommitGraph::Node*> nodes = OG_TRY(std::move(found));
  for (size_t index = 0; index < nodes.size(); ++index) {
    bases.insert(nodes[index]->state->commit.id);
    if (index == 0 || descents_left == 0) continue;
    --descents_left;
    OG_TRY(
        collect_bases(commits, *nodes[index], std::span(nodes).first(index), descents_left, bases));
  }
  return {};
}

}  // namespace

Result<const CommitGraph::Node*> CommitGraph::add(const BranchState& state) {
  if (const auto known = nodes_.find(state.commit.id); known != nodes_.end()) return &known->second;
  auto shared = std::make_shared<const BranchState>(state);
  states_read_.add(shared);
  Ancestry ancestry = OG_TRY(Ancestry::of(*graph_, state));
  Node node{std::move(shared), std::move(ancestry)};
  return &nodes_.emplace(state.commit.id, std::move(node)).first->second;
}

Result<const CommitGraph::Node*> CommitGraph::load(Ulid commit) {
  if (const auto known = nodes_.find(commit); known != nodes_.end()) return &known->second;
  return add(*OG_TRY(state_of(commit)));
}

Result<BranchStatePtr> CommitGraph::state_of(Ulid commit) const {
  // A cleanup that is under way may have dropped a base and not anchored it yet.
  return OG_TRY(PastCommits(graph_->context(), Need::kEvenIfDropped).view_of(commit))->state;
}

void CommitGraph::preload(std::span<const BranchStatePtr> heads) {
  const Result<const Node*> first = add(*heads.front());
  if (!first) return;
  const Ancestry* const others[] = {&(*first)->ancestry};
  std::mutex mutex;
  const auto keep = [&](const BranchStatePtr& state, Ancestry ancestry) {
    const std::lock_guard lock(mutex);
    states_read_.add(state);
    nodes_.emplace(state->commit.id, Node{state, std::move(ancestry)});
  };

  std::set<Ulid> forks;
  std::ignore = graph_->objects().overlap(heads.size(), [&](size_t index) -> Status {
    Ancestry ancestry = OG_TRY(Ancestry::of(*graph_, *heads[index]));
    std::vector<Ulid> found = OG_TRY(ancestry.beyond(others)).frontier;
    const BranchOrigin origin = OG_TRY(graph_->origin(heads[index]->branch_id));
    if (origin.created_from) found.push_back(*origin.created_from);
    keep(heads[index], std::move(ancestry));
    const std::lock_guard lock(mutex);
    forks.insert(found.begin(), found.end());
    return {};
  });
  std::erase_if(forks, [&](Ulid commit) { return nodes_.contains(commit); });
  const std::vector<Ulid> commits(forks.begin(), forks.end());
  std::ignore = graph_->objects().overlap(commits.size(), [&](size_t index) -> Status {
    // Cleanup has dropped those that no merge needs.
    if (const auto state = state_of(commits[index])) {
      keep(*state, OG_TRY(Ancestry::of(*graph_, **state)));
    }
    return {};
  });
}

Result<std::vector<const CommitGraph::Node*>> CommitGraph::merge_bases(
    const Node& node, std::span<const Node* const> others) {
  std::vector<const Ancestry*> ancestries;
  for (const Node* other : others) {
    if (OG_TRY(other->ancestry.contains(node.ancestry.head()))) return std::vector{&node};
    ancestries.push_back(&other->ancestry);
  }
  if (others.size() == 1 && OG_TRY(node.ancestry.contains(others[0]->ancestry.head()))) {
    return std::vector{others[0]};
  }

  // Ids start with the time, so in this order a commit that lies behind another is seldom loaded.
  std::vector<Ulid> frontier = OG_TRY(node.ancestry.beyond(ancestries)).frontier;
  std::ranges::sort(frontier, std::greater());
  std::vector<const Node*> bases;
  const auto is_behind_a_base = [&](Ulid commit) -> Result<bool> {
    for (const Node* base : bases) {
      if (OG_TRY(base->ancestry.contains(commit))) return true;
    }
    return false;
  };
  std::vector<std::pair<Ulid, Error>> dropped;
  for (const Ulid commit : frontier) {
    if (OG_TRY(is_behind_a_base(commit))) continue;
    const Result<const Node*> loaded = load(commit);
    if (!loaded && loaded.error().reason() == Reason::kHistoryDropped) {
      dropped.emplace_back(commit, loaded.error());
      continue;
    }
    const Node* found = OG_TRY(loaded);
    std::vector<const Node*> kept;
    for (const Node* base : bases) {
      if (!OG_TRY(found->ancestry.contains(base->ancestry.head()))) kept.push_back(base);
    }
    bases = std::move(kept);
    bases.push_back(found);
  }
  // Cleanup keeps only the bases, and clocks may tie or disagree about which commit is the later.
  for (const auto& [commit, error] : dropped) {
    if (!OG_TRY(is_behind_a_base(commit))) return Failure(error);
  }
  return bases;
}

Result<std::vector<const CommitGraph::Node*>> CommitGraph::merge_bases(const Node& node,
                                                                       const Node& other) {
  const Node* const others[] = {&other};
  return merge_bases(node, others);
}

Result<std::vector<Ulid>> merge_bases_among(Graph& graph, std::span<const BranchStatePtr> heads) {
  CommitGraph commits(graph);
  if (heads.size() > 2 && !graph.context().is_local()) commits.preload(heads);
  std::map<Ulid, const CommitGraph::Node*> distinct;
  for (const BranchStatePtr& head : heads) distinct[head->commit.id] = OG_TRY(commits.add(*head));

  std::set<Ulid> bases;
  for (auto older = distinct.begin(); older != distinct.end(); ++older) {
    for (auto newer = std::next(older); newer != distinct.end(); ++newer) {
      // The older head has the fewer merges of its own to walk.
      size_t descents_left = kKeptBaseDepth;
      OG_TRY(collect_bases(commits, *older->second, {&newer->second, 1}, descents_left, bases));
    }
  }
  return std::vector(bases.begin(), bases.end());
}

}  // namespace omnigraph
