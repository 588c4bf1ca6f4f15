#pragma once

#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "admin/reachable.h"
#include "table/change_list.h"

namespace omnigraph {

// Where a change lies in its log.
struct ChangePoint {
  static constexpr uint32_t kEnd = std::numeric_limits<uint32_t>::max();

  Slot slot = 0;
  uint32_t part = 0;  // 0 for the entry's upkeep, and then one for each commit
  uint32_t index = 0;

  ChangePoint at(size_t change) const { return {slot, part, static_cast<uint32_t>(change)}; }
  auto operator<=>(const ChangePoint&) const = default;
};

// Some changes of a log, a state, or changes and the state that they lead to.
struct LogStep {
  ChangePoint point;
  std::vector<Change> changes;  // of a checkpoint, one kRestack for each table
  std::optional<Ulid> commit;
  std::optional<CommitPosition> state;  // which can be read
  bool is_kept = true;                  // false for the origin of a log that has lost its start
  // Since the step with the state before. Rows that were written one by one count for neither.
  bool has_new_layers = true;
  bool has_new_rows = true;
};

using StepVisitor = std::function<Status(const LogStep&)>;

// Goes through one log from its floor, and can go on when the log has grown.
class LogWalk {
 public:
  // `survey` comes from open_for_survey(), and must outlive this.
  LogWalk(Graph& survey, BranchId log, const RetentionRecord& retention);

  const Floor& floor() const { return floor_; }
  Status go_to(Slot last, const StepVisitor& visit);

 private:
  Status visit_entry(const Entry& entry, const StepVisitor& visit);
  Status visit_part(LogStep step, std::string_view changes, const StepVisitor& visit);

  Graph& survey_;
  BranchId log_;
  Floor floor_;
  Slot next_;
  bool has_new_layers_ = true;
  bool has_new_rows_ = true;
};

Result<BranchStatePtr> state_of_step(Graph& survey, const LogStep& step);

// The anchors that anything needs or could come to need. `needed` count even if a cleanup that is
// under way has condemned them.
Result<std::map<CommitPosition, Anchor>> read_usable_anchors(
    Graph& survey, const RetentionRecord& retention, const std::set<CommitPosition>& needed);

}  // namespace omnigraph
