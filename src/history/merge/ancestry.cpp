#include "history/merge/ancestry.h"

#include <utility>

#include "base/bytes.h"

namespace omnigraph {
namespace {

template <typename Record>
std::string ancestry_bytes(const Record& record, std::string prefix = {}) {
  ByteWriter(prefix).fixed(record);
  return prefix;
}

std::string clock_key(BranchId branch) { return ancestry_bytes(branch, "c"); }
std::string fork_key(BranchId branch) { return ancestry_bytes(branch, "f"); }
std::string junction_key(Ulid merge) { return ancestry_bytes(merge, "j"); }

BranchId branch_of(Ulid commit) { return position_of(commit).branch; }

// For two commits of one branch.
bool comes_after(Ulid commit, Ulid other) { return position_of(commit) > position_of(other); }

}  // namespace

Result<Ulid> skip_empty_commits(Graph& graph, Ulid commit) {
  while (true) {
    const BranchOrigin origin = OG_TRY(graph.origin(branch_of(commit)));
    if (origin.empty_commit != commit) return commit;
    commit = *origin.created_from;
  }
}

template <typename Record>
Result<std::optional<Record>> Ancestry::find(const std::string& key) const {
  std::string bytes;
  if (const auto recent = recent_.find(key); recent != recent_.end()) {
    bytes = recent->second;
  } else {
    const std::optional<Ordinal> ordinal = OG_TRY(table_.find(key));
    if (!ordinal) return std::nullopt;
    bytes = OG_TRY(table_.row(*ordinal)).values[0].as_string();
  }
  if (bytes.size() != sizeof(Record)) return corrupt("ancestry", "a record has the wrong size");
  return ByteReader(bytes).fixed<Record>();
}

Result<std::optional<Ancestry::Tip>> Ancestry::clock(BranchId branch) const {
  return find<Tip>(clock_key(branch));
}

Result<Ancestry> Ancestry::of(Graph& graph, const BranchState& state) {
  Ancestry ancestry(state.snapshot.table(kAncestryTable));
  ancestry.head_ = OG_TRY(skip_empty_commits(graph, state.commit.id));
  for (Ulid commit = ancestry.head_;;) {
    const BranchId branch = branch_of(commit);
    const std::optional<Tip> stored = OG_TRY(ancestry.clock(branch));
    ancestry.recent_[clock_key(branch)] =
        ancestry_bytes(Tip{commit, stored ? stored->last_merge : Ulid{}});
    // The merge that stored this branch's clock stored everything behind it too.
    if (stored) return ancestry;
    const std::optional<Ulid> fork = OG_TRY(graph.origin(branch)).created_from;
    if (!fork) return ancestry;
    commit = OG_TRY(skip_empty_commits(graph, *fork));
    ancestry.recent_[fork_key(branch)] = ancestry_bytes(commit);
  }
}

Result<bool> Ancestry::contains(CommitPosition commit) const {
  const std::optional<CommitPosition> newest = OG_TRY(newest_on(commit.branch));
  return newest && commit <= *newest;
}

Result<std::optional<CommitPosition>> Ancestry::newest_on(BranchId branch) const {
  const std::optional<Tip> reached = OG_TRY(clock(branch));
  return reached ? std::optional(position_of(reached->commit)) : std::nullopt;
}

// Follows junctions back from the head until each path meets the other histories.
class Ancestry::Walk {
 public:
  Walk(const Ancestry& own, std::span<const Ancestry* const> others)
      : own_(own), others_(others), pending_{own.head_} {}

  Result<Surplus> run() {
    while (!pending_.empty()) {
      const Ulid commit = pending_.back();
      pending_.pop_back();
      OG_TRY(visit(commit));
    }
    for (const auto& [branch, commit] : frontier_) surplus_.frontier.push_back(commit);
    return std::move(surplus_);
  }

 private:
  Status visit(Ulid commit) {
    const BranchId branch = branch_of(commit);
    const std::optional<Ulid> reached = OG_TRY(reached_by_others(branch));
    if (reached) {
      const Ulid shared = comes_after(commit, *reached) ? *reached : commit;
      Ulid& newest_shared = frontier_.try_emplace(branch, shared).first->second;
      if (comes_after(shared, newest_shared)) newest_shared = shared;
      if (shared == commit) return {};
    }

    const Tip newest = OG_TRY(required<Tip>(clock_key(branch)));
    if (!surplus_.records.emplace(clock_key(branch), ancestry_bytes(newest)).second) return {};
    if (!reached) {
      // Every history holds the first branch, so this one was forked from another.
      const Ulid fork = OG_TRY(required<Ulid>(fork_key(branch)));
      surplus_.records[fork_key(branch)] = ancestry_bytes(fork);
      pending_.push_back(fork);
    }
    Ulid merge = newest.last_merge;
    while (merge != Ulid{} && (!reached || comes_after(merge, *reached))) {
      const Junction junction = OG_TRY(required<Junction>(junction_key(merge)));
      surplus_.records[junction_key(merge)] = ancestry_bytes(junction);
      pending_.push_back(junction.merged);
      merge = junction.previous_merge;
    }
    return {};
  }

  Result<std::optional<Ulid>> reached_by_others(BranchId branch) const {
    std::optional<Ulid> newest;
    for (const Ancestry* other : others_) {
      const std::optional<Tip> tip = OG_TRY(other->clock(branch));
      if (tip && (!newest || comes_after(tip->commit, *newest))) newest = tip->commit;
    }
    return newest;
  }

  template <typename Record>
  Result<Record> required(const std::string& key) const {
    const std::optional<Record> record = OG_TRY(own_.find<Record>(key));
    if (!record) return corrupt("ancestry", "a record is missing");
    return *record;
  }

  const Ancestry& own_;
  std::span<const Ancestry* const> others_;
  std::vector<Ulid> pending_;
  std::map<BranchId, Ulid> frontier_;
  Surplus surplus_;
};

Result<Ancestry::Surplus> Ancestry::beyond(std::span<const Ancestry* const> others) const {
  return Walk(*this, others).run();
}

Status Ancestry::record_merge(const Ancestry& source, Draft& draft) const {
  const Ancestry* const self = this;
  Records records = OG_TRY(source.beyond({&self, 1})).records;
  records.insert(recent_.begin(), recent_.end());

  const BranchId branch = draft.base.branch_id;
  const Ulid merge = draft.label.id;
  const std::optional<Tip> own = OG_TRY(clock(branch));
  if (!own) records[fork_key(branch)] = ancestry_bytes(head_);
  records[junction_key(merge)] =
      ancestry_bytes(Junction{source.head_, own ? own->last_merge : Ulid{}});
  records[clock_key(branch)] = ancestry_bytes(Tip{merge, merge});

  for (auto& [key, bytes] : records) {
    const Row row{.id = key, .values = {Value(std::move(bytes))}};
    if (const std::optional<Ordinal> ordinal = OG_TRY(table_.find(key))) {
      draft.editor.replace(kAncestryTable, *ordinal, row);
    } else {
      OG_TRY(draft.editor.add(kAncestryTable, row));
    }
  }
  return {};
}

}  // namespace omnigraph
