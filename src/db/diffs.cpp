#include "db/diffs.h"

#include <utility>

#include "base/strings.h"
#include "db/readable.h"
#include "history/feed/cursor.h"
#include "history/feed/feed.h"

namespace omnigraph {
namespace {

// Anyone can make a token, so it proves nothing.
Result<BranchStatePtr> pinned_state(Graph& graph, BranchStatePtr head, Ulid pinned) {
  if (head->commit.id == pinned) return head;
  if (!OG_TRY(has_been_head(graph, *head, pinned))) {
    return reject_cursor(
        fmt::format("it names a commit that branch {} has never been at", in_quotes(head->branch)));
  }
  auto state = graph.state_at(pinned);
  return state ? std::move(state) : Failure(with_feed_gap(state.error(), pinned));
}

Result<std::optional<Cursor>> decode_diff_cursor(const std::optional<std::string>& page_token,
                                                 Cursor::Purpose purpose,
                                                 const PageRequest& wanted) {
  if (!page_token) return std::nullopt;
  return OG_TRY(Cursor::decode(*page_token, purpose, wanted.filter));
}

// `place` names both states, and where the page starts.
Result<DiffPage> page_of_diff(Diff& diff, BranchStatePtr to, const PageRequest& wanted,
                              Cursor place) {
  DiffPage page{
      .from = diff.base_commits(), .to = std::move(to), .schema_steps = diff.schema_steps()};
  if (wanted.totals_only) {
    page.totals = OG_TRY(diff.totals(wanted));
    return page;
  }
  ChangePage changes = OG_TRY(diff.page(wanted, place.position));
  page.changes = std::move(changes.changes);
  place.position = std::move(changes.next);
  if (place.position) page.next_page_token = place.encode(wanted.filter);
  return page;
}

// One side of a diff.
struct DiffSide {
  BranchStatePtr state;
  Visibility visible;
};

// Each of these two gives no state both for what does not exist and for what is forbidden.
Result<DiffSide> readable_head(Graph& graph, const VisibilityOn& visibility_on,
                               std::string_view name) {
  if (!check_branch_name(name)) return DiffSide();
  const Result<Visibility> visible = visibility_of_branch(visibility_on, name);
  if (!visible && visible.error().reason() == Reason::kForbidden) return DiffSide();
  OG_TRY(visible);
  const Result<BranchStatePtr> head = graph.head(name);
  if (!head && head.error().reason() == Reason::kNotFound) return DiffSide();
  OG_TRY(head);
  return DiffSide{*head, *visible};
}

Result<DiffSide> readable_commit(Graph& graph, const VisibilityOn& visibility_on,
                                 std::string_view name) {
  const std::optional<Ulid> id = Ulid::parse(name);
  if (!id) return DiffSide();
  const Result<BranchStatePtr> state = graph.state_at(*id);
  if (!state && state.error().reason() == Reason::kNotFound) return DiffSide();
  if (!state) return Failure(with_feed_gap(state.error(), *id));
  const Result<Visibility> visible = visibility_of_branch(visibility_on, (*state)->commit.branch);
  if (!visible && visible.error().reason() == Reason::kForbidden) return DiffSide();
  OG_TRY(visible);
  return DiffSide{*state, *visible};
}

// The state that a branch's name or a commit's id stands for, on the page that `pinned` is from.
Result<DiffSide> read_point(Graph& graph, const VisibilityOn& visibility_on, std::string_view name,
                            std::optional<Ulid> pinned) {
  DiffSide head = OG_TRY(readable_head(graph, visibility_on, name));
  DiffSide commit = OG_TRY(readable_commit(graph, visibility_on, name));
  if (head.state && commit.state) {
    return fail(Reason::kInvalidInput,
                "{} names both a branch and a commit; the branch's head is commit {}",
                in_quotes(name), head.state->commit.id.text());
  }
  if (head.state) {
    if (pinned) head.state = OG_TRY(pinned_state(graph, head.state, *pinned));
    return head;
  }
  if (!commit.state) {
    return fail(Reason::kNotFound, "{} names no branch and no commit{}", in_quotes(name),
                visibility_on ? " that you may read" : "");
  }
  if (pinned && *pinned != commit.state->commit.id) {
    return reject_cursor("it belongs to another commit");
  }
  return commit;
}

}  // namespace

Result<std::unique_ptr<Diff>> open_branch_diff(Graph& graph, const BranchState& source,
                                               const BranchState& target,
                                               const Visibility& visible) {
  auto diff = Diff::since_merge_base(graph, source, target);
  if (diff || diff.error().reason() != Reason::kMergeConflict || visible.is_everything())
    return diff;
  return fail(Reason::kMergeConflict, "the merge bases have schemas that do not fit together");
}

Result<DiffPage> diff_branch(Graph& graph, std::string_view source, std::string_view target,
                             const PageRequest& wanted,
                             const std::optional<std::string>& page_token) {
  constexpr auto kPurpose = Cursor::Purpose::kBranchDiffPage;
  const std::optional<Cursor> cursor = OG_TRY(decode_diff_cursor(page_token, kPurpose, wanted));
  Visibility visible;
  MayRead may_read;
  if (wanted.visibility_on) {
    may_read = [&](std::string_view branch) -> Status {
      visible = visible.within(OG_TRY(wanted.visibility_on(branch)));
      return {};
    };
  }
  OG_TRY(check_readable(may_read, source));
  OG_TRY(check_readable(may_read, target));
  const BranchStatePtr source_head = OG_TRY(graph.head(source));
  const BranchStatePtr target_head = OG_TRY(graph.head(target));
  const Cursor place = cursor.value_or(Cursor{
      .purpose = kPurpose, .commit = source_head->commit.id, .target = target_head->commit.id});
  const BranchStatePtr of_source = OG_TRY(pinned_state(graph, source_head, place.commit));
  const BranchStatePtr of_target = OG_TRY(pinned_state(graph, target_head, place.target));

  const auto diff = OG_TRY(open_branch_diff(graph, *of_source, *of_target, visible));
  for (const Ulid base : diff->base_commits()) {
    OG_TRY(check_merge_base_readable(graph, may_read, *source_head, *target_head, base));
  }
  diff->restrict_to(visible);
  DiffPage page = OG_TRY(page_of_diff(*diff, of_source, wanted, place));
  page.target = of_target;
  return page;
}

Result<DiffPage> diff_points(Graph& graph, std::string_view from, std::string_view to,
                             const PageRequest& wanted,
                             const std::optional<std::string>& page_token) {
  constexpr auto kPurpose = Cursor::Purpose::kPointDiffPage;
  const std::optional<Cursor> cursor = OG_TRY(decode_diff_cursor(page_token, kPurpose, wanted));
  const auto [earlier, on_earlier] = OG_TRY(read_point(
      graph, wanted.visibility_on, from, cursor ? std::optional(cursor->target) : std::nullopt));
  const auto [later, on_later] = OG_TRY(read_point(
      graph, wanted.visibility_on, to, cursor ? std::optional(cursor->commit) : std::nullopt));
  const auto diff = OG_TRY(Diff::between(graph, earlier, later));
  diff->restrict_to(on_earlier.within(on_later));
  const Cursor first{.purpose = kPurpose, .commit = later->commit.id, .target = earlier->commit.id};
  return page_of_diff(*diff, later, wanted, cursor.value_or(first));
}

}  // namespace omnigraph
