#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "branch/write.h"
#include "history/diff/row_change.h"
#include "history/merge/baseline.h"
#include "history/merge/row_merge.h"

namespace omnigraph {

// Which of a merge's conflicts are listed. All of them are counted.
struct ConflictPage {
  static constexpr uint64_t kMaxListed = 1000;

  std::optional<std::string> type_name;
  std::optional<std::string> kind;
  uint64_t offset = 0;  // among those of that type and kind
  uint64_t limit = kMaxListed;
};

// What a reviewer has seen and decided. A conflict's id is a hash of both sides' rows, so a
// decision outlasts other commits to the target, and never applies to values that were not shown.
struct ConflictReview {
  std::map<std::string, Side> choices;  // by conflict id; they outrank MergeRules::prefer
  std::optional<std::string> digest;    // of all the conflicts that have an id
  ConflictPage page;

  bool has_decisions() const { return !choices.empty() || digest; }
};

struct Conflict {
  ConflictKind kind{};
  EntityKind entity_kind{};
  std::string type_name;
  std::string entity_id;
  std::string message;
  // Only of one that a choice can settle.
  std::string id;
  std::vector<Side> sides;
  // Each is none where there is no such row. For a cardinality, they are of the edges' source node.
  std::optional<RowImage> base;
  std::optional<RowImage> source;
  std::optional<RowImage> target;
};

struct ConflictTotal {
  ConflictKind kind{};
  EntityKind entity_kind{};
  std::string type_name;
  std::optional<Side> side;  // that settled them
  uint64_t count = 0;
};

struct ConflictReport {
  uint64_t count = 0;  // of those that are not settled
  std::string first;   // of them, in words
  std::vector<Conflict> listed;
  std::optional<uint64_t> next_offset;
  std::vector<ConflictTotal> open;
  std::vector<ConflictTotal> settled;
  std::string digest;
};

// Settles a merge's conflicts where a side has been chosen, and gathers the rest, each with the row
// as the base and the two sides have it. A conflict that would tell of anything hidden from the
// write's caller can be neither listed nor settled, so it ends the merge with kForbidden.
class ConflictList {
 public:
  // The arguments must outlive the list.
  ConflictList(Baseline& base, const Snapshot& source, const Draft& draft,
               const ConflictReview& review, std::optional<Side> prefer);

  // A denial if the source has changed anything hidden in this row. That holds even if the target
  // has the same change, or a caller who may write one side could test guesses at the other's.
  Status check_change_is_visible(const EntityType& type, const RowVersion& base,
                                 const RowVersion& source) const;

  // Two versions of one row, of which a merge can keep either.
  struct Clash {
    ConflictKind kind;
    const EntityType& type;
    const std::string& id;
    const std::string& message;
    const RowVersion& base;
    const RowVersion& source;
    const RowVersion& target;
    std::optional<Side> only;  // if just one of them can be kept
  };
  // The side that is to be kept. If there is none, the clash is added to the list.
  Result<std::optional<Side>> settle(const Clash& clash);

  // A row that already has a conflict gets no second one, which would only follow from the first.
  Status add(ConflictKind kind, const EntityType& type, const std::string& id,
             const std::string& message);
  Status add(const Violation& violation, const Schema& merged);
  // Values of the row that the merge would discard, whatever other conflict it has. A loss that the
  // caller has accepted counts as settled for the target.
  Status add_loss(const EntityType& type, const std::string& id, const std::string& message,
                  bool is_accepted);

  // kPreconditionFailed if the review's decisions are about other conflicts than these.
  Result<ConflictReport> finish() &&;

 private:
  // `id` names a row of `row_type`. Returns the conflict if it is listed, and else null.
  Result<Conflict*> record(ConflictKind kind, const EntityType& type, const EntityType& row_type,
                           const std::string& id, const std::string& message);
  void tally(const EntityType& type, ConflictKind kind, std::optional<Side> side);
  // The type as the caller sees it, or a denial.
  Result<const EntityType*> shown_type(const EntityType& type) const;
  Failure denial_of(const EntityType& type) const;
  std::string digest() const;
  Status check_decisions() const;

  Baseline* base_;
  const Snapshot* source_;
  const Snapshot* target_;
  const WriteOptions* write_;
  std::optional<VisibleSchema> visible_;  // the target's; none if the caller sees everything
  const ConflictReview* review_;
  std::optional<Side> prefer_;
  std::set<std::pair<TypeId, std::string>> rows_;
  std::set<std::pair<TypeId, std::string>> miscounted_;  // edge types and their source nodes
  std::string clash_ids_;                                // one after the other
  std::set<std::string> choices_used_;
  uint64_t count_in_filter_ = 0;
  ConflictReport report_;
};

}  // namespace omnigraph
