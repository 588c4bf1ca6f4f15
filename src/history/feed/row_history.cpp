#include "history/feed/row_history.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "history/feed/cursor.h"
#include "history/feed/unchanged_span.h"
#include "history/merge/ancestry.h"
#include "write/stream_state.h"

namespace omnigraph {
namespace {

// After so many commits in a row that leave the row alone, it is worth trying to leap over more.
constexpr uint64_t kCommitsBeforeLeap = 32;
constexpr size_t kMostCommitsInToken = 1024;

Result<bool> may_change_row(const LoggedCommit& logged, TypeId type, const std::string& id) {
  const ChangeSummary summary = OG_TRY(summarize_changes(logged.changes, logged.commit.id.text()));
  const auto names = [&](TypeId wanted, const std::string& key) {
    return std::ranges::any_of(summary.tables, [&](const auto& table) {
      return table.type == wanted && (table.in_bulk || std::ranges::count(table.ids, key) > 0);
    });
  };
  return summary.sets_schema || names(type, id) ||
         names(kDeletedStreamTable, deleted_stream_key(type, id));
}

class RowHistoryWalk {
 public:
  RowHistoryWalk(Graph& graph, TypeId type, const std::string& id, const RowHistoryOptions& options)
      : graph_(graph), type_(type), id_(id), options_(options) {}

  Result<RowHistory> run(Ulid newest) {
    if (options_.page_token) {
      OG_TRY(resume(*options_.page_token));
    } else {
      lines_.push_back({.newest = newest});
    }
    while (!lines_.empty() && !history_.next_page_token) {
      const Line line = std::move(lines_.back());
      lines_.pop_back();
      const Status walked = graph_.walk_back(
          line.newest, [&](const LoggedCommit& logged) { return visit(logged, line); });
      if (walked) continue;
      if (walked.error().reason() != Reason::kHistoryDropped) return Failure(walked.error());
      history_.truncated = true;
    }
    return std::move(history_);
  }

 private:
  // A commit and its first parents, as far as they are not behind one of `ends`.
  struct End {
    Ulid commit;
    Ancestry ancestry;
  };
  struct Line {
    Ulid newest;
    std::vector<End> ends;
  };

  Result<End> end_at(Ulid commit) {
    return End{commit, OG_TRY(Ancestry::of(graph_, *OG_TRY(graph_.state_at(commit))))};
  }

  // The lines that are left, joined by '.', each its newest commit and its ends, joined by '-'.
  std::string page_token() const {
    std::string token;
    for (const Line& line : lines_) {
      token += (token.empty() ? "" : ".") + line.newest.text();
      for (const End& end : line.ends) token += "-" + end.commit.text();
    }
    return token;
  }

  Status resume(std::string_view token) {
    constexpr size_t kStride = Ulid::kTextSize + 1;
    for (size_t at = 0; at <= token.size(); at += kStride) {
      OG_TRY(options_.interrupt.check());
      const char separator = at == 0 ? '.' : token[at - 1];
      const std::optional<Ulid> commit = Ulid::parse(token.substr(at, Ulid::kTextSize));
      if (!commit || (separator != '.' && separator != '-') || at > kMostCommitsInToken * kStride) {
        return reject_cursor("it is not a `next_page_token` of `history`");
      }
      if (separator == '.') {
        lines_.push_back({*commit});
      } else {
        lines_.back().ends.push_back(OG_TRY(end_at(*commit)));
      }
    }
    return {};
  }

  // For a commit that leaves the row alone. Returns whether the line goes on from its parent.
  bool pass_over(const Commit& commit, const Line& line) {
    ++other_commits_;
    // Each leap that gets nowhere doubles the wait for the next.
    ++quiet_commits_;
    if (quiet_commits_ < kCommitsBeforeLeap || !std::has_single_bit(quiet_commits_)) return true;
    const Ulid oldest = oldest_unchanged(graph_, commit.id, type_, id_, options_.interrupt);
    if (oldest == commit.id) return true;
    quiet_commits_ = 0;
    lines_.push_back({oldest, line.ends});
    return false;
  }

  // Returns whether the line goes on.
  Result<bool> visit(const LoggedCommit& logged, const Line& line) {
    OG_TRY(options_.interrupt.check());
    const Commit& commit = logged.commit;
    for (const End& end : line.ends) {
      if (OG_TRY(end.ancestry.contains(commit.id))) return false;
    }
    const Result<Visibility> visible = visibility_of_branch(options_.visibility_on, commit.branch);
    if (!visible) {
      if (visible.error().reason() != Reason::kForbidden) return Failure(visible.error());
      history_.truncated = true;
      return false;
    }
    if (history_.entries.size() >= options_.limit ||
        other_commits_ >= options_.most_other_commits) {
      lines_.push_back({commit.id, line.ends});
      history_.truncated = true;
      history_.next_page_token = page_token();
      return false;
    }
    if (!OG_TRY(may_change_row(logged, type_, id_))) return pass_over(commit, line);

    const std::unique_ptr<Diff> diff = OG_TRY(Diff::of_commit(graph_, logged));
    diff->restrict_to(*visible);
    std::optional<RowChange> change = OG_TRY(diff->change_of(type_, id_));
    if (!change) change = OG_TRY(streamed_rewrite(commit, *visible));
    const bool has_past = !diff->adds_type(type_);
    if (!change) return has_past && pass_over(commit, line);
    std::optional<std::string> contributor = OG_TRY(contributor_of(commit));
    history_.entries.push_back({commit, *std::move(change), std::move(contributor)});
    quiet_commits_ = 0;
    if (!commit.merged_parent) return has_past;

    if (has_past) lines_.push_back({*commit.parent, line.ends});
    OG_TRY(follow_merge(commit, line));
    return false;
  }

  Status follow_merge(const Commit& merge, const Line& line) {
    Line side{*merge.merged_parent, line.ends};
    side.ends.push_back(OG_TRY(end_at(*merge.parent)));
    lines_.push_back(std::move(side));
    return {};
  }

  // Of a commit that changed none of the row's values, but streamed it or merged its token.
  Result<std::optional<RowChange>> streamed_rewrite(const Commit& commit,
                                                    const Visibility& visible) {
    const BranchStatePtr after = OG_TRY(graph_.state_at(commit.id));
    const EntityTypePtr type = find_shared_type(after->snapshot.schema(), type_);
    // Where properties are hidden, the write may have been to those.
    if (!type || !visible.of(after->snapshot.shared_schema()).shows_all_of(*type)) {
      return std::nullopt;
    }
    const RowVersion row = OG_TRY(read_versions(after->snapshot, *type, {&id_, 1}))[0];
    const std::optional<StreamState> state = OG_TRY(StreamState::decode(row.stream));
    if (!state) return std::nullopt;
    if (state->commit_id != commit.id) {
      if (!commit.merged_parent) return std::nullopt;
      const BranchStatePtr before = OG_TRY(graph_.state_at(*commit.parent));
      const RowVersion old = OG_TRY(read_versions(before->snapshot, *type, {&id_, 1}))[0];
      if (old.stream == row.stream) return std::nullopt;
    }
    if (!row.entity) return RowChange{type, id_, ChangeOp::kDelete};
    const RowImage image = OG_TRY(RowImage::of(type, *row.entity, after->snapshot.store()));
    return RowChange{type, id_, ChangeOp::kUpdate, image, image};
  }

  Result<std::optional<std::string>> contributor_of(const Commit& commit) {
    const BranchStatePtr after = OG_TRY(graph_.state_at(commit.id));
    const std::string stored = OG_TRY(find_stream_state(after->snapshot, type_, id_));
    const std::optional<StreamState> state = OG_TRY(StreamState::decode(stored));
    if (!state || state->commit_id != commit.id) return std::nullopt;
    return state->contributor;
  }

  Graph& graph_;
  TypeId type_;
  const std::string& id_;
  const RowHistoryOptions& options_;
  std::vector<Line> lines_;
  uint64_t other_commits_ = 0;
  uint64_t quiet_commits_ = 0;  // since the last entry or leap
  RowHistory history_;
};

}  // namespace

Result<RowHistory> row_history(Graph& graph, const BranchState& state, TypeId type,
                               const std::string& id, const RowHistoryOptions& options) {
  return RowHistoryWalk(graph, type, id, options).run(state.commit.id);
}

}  // namespace omnigraph
