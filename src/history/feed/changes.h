#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/limits.h"
#include "branch/graph.h"
#include "history/diff/row_change.h"
#include "history/diff/rows.h"
#include "history/merge/baseline.h"
#include "lang/migration/migration_step.h"
#include "lang/schema/visibility.h"

namespace omnigraph {

// What a caller may see of a branch. Fails if it may not read the branch at all. If it is empty,
// everything may be seen.
using VisibilityOn = std::function<Result<Visibility>(std::string_view branch)>;
inline Result<Visibility> visibility_of_branch(const VisibilityOn& ask, std::string_view branch) {
  return ask ? ask(branch) : Visibility();
}

// Each list is of the values to keep; an empty one keeps all.
struct ChangeFilter {
  std::vector<std::string> kinds;  // "node", "edge"
  std::vector<std::string> types;  // names, as of each change
  std::vector<std::string> ops;    // "insert", "update", "delete"
  // The pinned_fingerprint() of what a feed's reader sees. It keeps nothing out, but binds cursors.
  uint64_t visibility = 0;

  bool empty() const { return kinds.empty() && types.empty() && ops.empty(); }
  bool keeps(const EntityType& type) const;
  bool keeps(ChangeOp op) const;
};

// Changes are listed in this order.
struct ChangePosition {
  EntityKind kind = EntityKind::kNode;
  TypeId type{};
  std::string id;
};

// The sorted ids of the last few large diffs, so that paging through one does not work it out again
// for every page. They only say which rows to compare, so all callers can share them. Safe to share
// between threads.
class ChangedIdCache {
 public:
  using Ids = std::shared_ptr<const std::vector<std::string>>;
  Result<Ids> find_or_make(const std::string& key,
                           const std::function<Result<std::vector<std::string>>()>& make);

 private:
  std::mutex mutex_;
  std::deque<std::pair<std::string, Ids>> recent_;
};

// What to list, and how much of it. A page that has anything in it ends at whichever bound it
// meets.
struct PageRequest {
  ChangeFilter filter;
  size_t max_changes = 1000;
  size_t max_bytes = 4 * kMiB;  // by RowChange::size_bytes()
  Interrupt interrupt;
  ChangedIdCache* cache = nullptr;
  bool totals_only = false;  // of a diff between two states: count the changes and list none
  // A feed, and a diff of db/diffs.h, ask this about every branch whose rows a page can show.
  VisibilityOn visibility_on;
};

struct ChangePage {
  std::vector<RowChange> changes;
  size_t bytes = 0;
  std::optional<ChangePosition> next;  // the first change that did not fit
};

struct ChangeTotal {
  EntityTypePtr type;
  std::array<uint64_t, 3> counts{};  // by ChangeOp
  bool is_dropped = false;           // its rows then count as deleted, although no page lists them
};

struct SchemaChange {
  std::vector<MigrationStep> steps;  // none if properties were only put in another order
  std::string source;  // of the later schema, with a hint for each rename from the earlier one
};

// How the rows and the schema differ between two states. Rows go by id, so a row that was rewritten
// with equal values, renamed properties and dropped ones make no change.
class Diff {
 public:
  // A commit against its first parent. The graph's first commit changes no rows.
  static Result<std::unique_ptr<Diff>> of_commit(Graph& graph, const LoggedCommit& logged);
  // Any two states of one graph, whether or not one leads to the other.
  static Result<std::unique_ptr<Diff>> between(Graph& graph, const BranchStatePtr& before,
                                               const BranchStatePtr& after);
  // `source` against its merge base with `target`.
  static Result<std::unique_ptr<Diff>> since_merge_base(Graph& graph, const BranchState& source,
                                                        const BranchState& target);

  // From now on it compares the two states as this caller sees them, so a change to hidden things
  // alone is none.
  void restrict_to(const Visibility& visibility);

  Result<ChangePage> page(const PageRequest& request, const std::optional<ChangePosition>& from);
  // For each type with changes that the filter keeps.
  Result<std::vector<ChangeTotal>> totals(const PageRequest& request);
  // The change to one row, if there is one.
  Result<std::optional<RowChange>> change_of(TypeId type, const std::string& id);

  std::vector<MigrationStep> schema_steps() const;
  std::optional<SchemaChange> schema_change() const;
  // For the first time: a revert that brings a dropped type back does not count.
  bool adds_type(TypeId type) const {
    return whole_before_schema_->find(type) == nullptr &&
           !std::ranges::binary_search(whole_before_schema_->retired_ids, std::to_underlying(type));
  }
  // The commits of the earlier state, newest first.
  const std::vector<Ulid>& base_commits() const { return bases_; }

  Diff(Graph& graph, const BranchState& after);

 private:
  void set_before_schema(SchemaPtr schema);
  // Whether the type's id stood for another type before, or for a hidden one, so that all its rows
  // are new.
  bool replaces_type(TypeId type) const;
  Status start_at_merge_base(const BranchState& source, const BranchState& target);
  Result<ChangePage> read_page(const PageRequest& request,
                               const std::optional<ChangePosition>& from);
  // What the commit wrote row by row, sorted. None if any row may have changed.
  Result<std::optional<std::vector<std::string>>> written_ids(TypeId type);
  Result<ChangedIdCache::Ids> changed_ids(TypeId type, ChangedIdCache* cache);
  Result<std::vector<ChangeTotal>> count_changes(const PageRequest& request);

  // A row that differs. Its Blobs have not been read.
  struct Difference {
    const std::string& id;
    std::optional<Entity>& before;
    std::optional<Entity>& after;

    ChangeOp op() const {
      return !after ? ChangeOp::kDelete : before ? ChangeOp::kUpdate : ChangeOp::kInsert;
    }
  };
  // `visit` returns whether to go on.
  Result<bool> compare(const EntityTypePtr& type, std::span<const std::string> ids,
                       const std::function<Result<bool>(const Difference&)>& visit);
  EntityTypePtr earlier_type(const EntityTypePtr& type) const;
  // Takes the rows out of `found`.
  Result<RowChange> take_change(const EntityTypePtr& type, const Difference& found) const;
  // That is no step, but it shows in an export. A fast-forward takes its source's order.
  bool reorders_properties() const;
  std::string migration_source() const;

  CommitGraph commits_;
  Ulid commit_;
  Snapshot after_;
  std::vector<Ulid> bases_;
  std::optional<Baseline> before_;
  SchemaPtr whole_before_schema_;
  // These have only what the caller sees.
  SchemaPtr after_schema_;
  SchemaPtr before_schema_;
  SchemaPtr continued_schema_;  // the same, without namesakes of what the later one has
  // Of a single commit. They are summarised only for a page whose ids are not in the cache.
  std::optional<std::string> logged_changes_;
  std::optional<ChangeSummary> summary_;
};

}  // namespace omnigraph
