#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "branch/graph.h"
#include "history/feed/changes.h"

// Comparisons of two states, a page at a time. Later pages stay at the commits of the first.
// A page shows only what the caller may see on every branch that it draws on.
namespace omnigraph {

struct DiffPage {
  std::vector<Ulid> from;  // several if two branches have several merge bases; the newest first
  BranchStatePtr to;
  BranchStatePtr target;  // of a branch's diff
  std::vector<MigrationStep> schema_steps;
  std::vector<RowChange> changes;
  std::optional<std::vector<ChangeTotal>> totals;  // instead, if PageRequest::totals_only
  std::optional<std::string> next_page_token;
};

// Diff::since_merge_base, whose error names nothing that is not `visible`.
Result<std::unique_ptr<Diff>> open_branch_diff(Graph& graph, const BranchState& source,
                                               const BranchState& target,
                                               const Visibility& visible);

// What `source` has changed since its merge base with `target`.
Result<DiffPage> diff_branch(Graph& graph, std::string_view source, std::string_view target,
                             const PageRequest& wanted,
                             const std::optional<std::string>& page_token);

// Each point is a branch's name, for its head, or a commit's id. One that may not be read is
// kNotFound.
Result<DiffPage> diff_points(Graph& graph, std::string_view from, std::string_view to,
                             const PageRequest& wanted,
                             const std::optional<std::string>& page_token);

}  // namespace omnigraph
