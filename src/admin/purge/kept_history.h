#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "admin/rewrite/survey.h"
#include "base/interrupt.h"

namespace omnigraph {

// Questions about all that a graph keeps, each of which reads its logs once.
class KeptHistory {
 public:
  // `survey` comes from open_for_survey(). The arguments must outlive the result.
  static Result<KeptHistory> open(Graph& survey, const RetentionRecord& retention,
                                  const Interrupt& interrupt);

  const std::vector<BranchStatePtr>& live_heads() const { return heads_; }
  // The distinct ones.
  Result<std::vector<SchemaPtr>> schemas() const;
  // Visits at least every id that a kept state has in these tables, one at a time and with repeats.
  Status visit_ids(const std::set<TypeId>& tables,
                   const std::function<void(std::string_view)>& visit) const;
  // Visits each row that has had one of the ids in a kept state, with such a state. The visits come
  // side by side and with repeats.
  using RowsVisitor = std::function<Status(const Snapshot&, TypeId, std::span<const Ordinal>)>;
  Status visit_rows(const std::map<TypeId, StringSet>& ids, const RowsVisitor& visit) const;
  Status add_to(Survey& survey) const;

 private:
  KeptHistory(Graph& survey, const RetentionRecord& retention, const Interrupt& interrupt)
      : survey_(survey), retention_(retention), interrupt_(interrupt) {}

  // Logs are walked side by side.
  Status walk(const std::function<Status(BranchId, const LogStep&)>& visit) const;
  // Each state whose schema or stored rows may be new, and the rows that are written one by one.
  Status visit_states(const std::function<Status(const Snapshot&)>& visit_state,
                      const std::function<void(const Change&)>& visit_row) const;

  Graph& survey_;
  const RetentionRecord& retention_;
  const Interrupt& interrupt_;
  std::vector<KeptLog> logs_;
  std::vector<BranchStatePtr> heads_;
  std::map<CommitPosition, Anchor> anchors_;
};

}  // namespace omnigraph
