#include "history/feed/feed.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "branch/context.h"

namespace omnigraph {
namespace {

constexpr size_t kMaxCommitsPerPage = 128;

struct ReadPage {
  FeedPage page;
  bool has_news = false;
  bool is_partial = false;  // a filter or a policy may have left changes out
};

bool was_made_before(const Rewrite& rewrite, Ulid commit) {
  const CommitPosition position = position_of(commit);
  const auto log = rewrite.logs.find(position.branch);
  return log == rewrite.logs.end() ? position.branch < rewrite.next_branch
                                   : position.slot <= log->second.last;
}

// The rewrite of the latest purge, unless it is sure to be older than the commits after `commit`.
Result<std::optional<Rewrite>> purge_that_may_follow(Retention& retention,
                                                     const RetentionRecord& latest, Ulid commit) {
  if (latest.last_purge == 0 || !was_made_before(latest.rewrite, commit)) return std::nullopt;
  if (latest.rewrite.epoch == latest.last_purge) return latest.rewrite;
  return OG_TRY(retention.read(latest.last_purge)).rewrite;
}

Result<ReadPage> read_feed_page(Graph& graph, const BranchState& head, const Cursor& cursor,
                                PageRequest request, const Visibility& on_branch,
                                const RetentionRecord& latest) {
  const auto explain = [&](const Error& error, Ulid commit) {
    if (error.reason() == Reason::kNotFound || error.reason() == Reason::kInvalidInput) {
      return reject_cursor(fmt::format("commit {} is not in the first-parent history of branch {}",
                                       commit.text(), in_quotes(head.branch)));
    }
    const Cursor complete{.branch = cursor.branch, .commit = cursor.commit};
    return Failure(with_feed_gap(error, commit, complete.encode(request.filter)));
  };
  const size_t wanted = cursor.position ? 1 : std::min(kMaxCommitsPerPage, request.max_changes);
  const auto commits = graph.commits_after(cursor.commit, head.commit.id, wanted);
  if (!commits) return explain(commits.error(), cursor.commit);

  std::optional<Rewrite> purge;
  if (!commits->empty()) {
    purge = OG_TRY(purge_that_may_follow(graph.context().logs->retention(), latest, cursor.commit));
  }

  ReadPage read{.page = {.next = {.branch = cursor.branch, .commit = cursor.commit}}};
  FeedPage& page = read.page;
  for (const LoggedCommit& logged : *commits) {
    // Before it was made, a branch's feed is its parent's, with rows that the branch never held.
    // Even whether a commit has changes past a made-up position would give their ids away.
    const Visibility visible =
        on_branch.within(OG_TRY(visibility_of_branch(request.visibility_on, logged.commit.branch)));
    read.is_partial = !request.filter.empty() || !visible.is_everything() || read.is_partial;
    const auto diff = Diff::of_commit(graph, logged);
    if (diff) (*diff)->restrict_to(visible);
    auto changes = diff ? (*diff)->page(request, cursor.position) : Failure(diff.error());
    if (!changes) return explain(changes.error(), logged.commit.id);
    // Only a commit that no page can hold is split.
    if (changes->next && read.has_news) break;

    const size_t count = changes->changes.size();
    ChangeBlock& block = page.blocks.emplace_back(make_change_block(
        logged.commit, **diff, std::move(changes->changes), cursor.position.has_value()));
    block.precedes_purge = purge && was_made_before(*purge, logged.commit.id);
    read.has_news = read.has_news || count > 0 || block.schema;
    if (changes->next) {
      page.next.purpose = Cursor::Purpose::kFeedPage;
      page.next.position = changes->next;
      break;
    }
    page.next.commit = logged.commit.id;
    if (count == request.max_changes || changes->bytes >= request.max_bytes) break;
    request.max_changes -= count;
    request.max_bytes -= changes->bytes;
  }
  page.caught_up = page.next.commit == head.commit.id;
  return read;
}

// A reader hears of a purge before any block that was read after it, and never amid a commit.
Result<ReadPage> read_page_and_purges(Graph& graph, const BranchState& head, const Cursor& cursor,
                                      const PageRequest& request) {
  const Visibility visible = OG_TRY(visibility_of_branch(request.visibility_on, head.branch));
  GraphContext& context = graph.context();
  Retention& retention = context.logs->retention();
  // The reader may have heard of it from another process, before this one did.
  if (cursor.last_purge > retention.known()->last_purge) OG_TRY(retention.renew());
  return context.replayer.under_one_rewrite([&](const RetentionRecord& latest) -> Result<ReadPage> {
    ReadPage read = OG_TRY(read_feed_page(graph, head, cursor, request, visible, latest));
    read.page.next.last_purge = cursor.position ? cursor.last_purge : latest.last_purge;
    if (cursor.position) return read;
    OG_TRY(visit_purges(
        retention, latest, cursor.last_purge,
        [&](const PurgeRecord& purge, const RetentionRecord& record) {
          if (!was_made_before(record.rewrite, cursor.commit)) return false;
          if (shows_purge(visible, head.snapshot.shared_schema(), purge).value_or(true)) {
            read.page.purges.push_back(purge);
          }
          return true;
        }));
    std::ranges::reverse(read.page.purges);
    return read;
  });
}

}  // namespace

Cursor cursor_after(const BranchState& state) {
  return {.branch = state.branch_id, .commit = state.commit.id};
}

Result<Cursor> start_feed(Graph& graph, std::string_view branch, std::string_view start) {
  constexpr std::string_view kAfter = "after:";
  const BranchStatePtr head = OG_TRY(graph.head(branch));
  Cursor cursor = cursor_after(*head);
  if (start == "now") return cursor;
  if (start == "beginning") {
    const auto first = graph.commits_after(std::nullopt, head->commit.id, 1);
    if (!first) return Failure(with_feed_gap(first.error(), head->commit.id));
    cursor.commit = first->at(0).commit.id;
    return cursor;
  }
  const auto commit =
      start.starts_with(kAfter) ? Ulid::parse(start.substr(kAfter.size())) : std::nullopt;
  if (!commit) {
    return fail(Reason::kInvalidInput, "start is now, beginning or after:COMMIT, not {}",
                in_quotes(start));
  }
  cursor.commit = *commit;
  return cursor;
}

Result<FeedPage> poll_feed(Graph& graph, std::string_view branch, const Cursor& cursor,
                           const PageRequest& request, Microseconds patience) {
  const Microseconds started = graph.environment().steady_time();
  BranchStatePtr head = OG_TRY(graph.head(branch));
  for (Cursor from = cursor;;) {
    if (head->branch_id != cursor.branch) {
      return reject_cursor(fmt::format(
          "it belongs to another branch, or to an earlier one named {}", in_quotes(branch)));
    }
    ReadPage read = OG_TRY(read_page_and_purges(graph, *head, from, request));
    const bool has_news = read.is_partial ? read.has_news : !read.page.blocks.empty();
    const Microseconds left = patience - (graph.environment().steady_time() - started);
    read.page.after = cursor.commit;
    read.page.skipped_to = from.commit;
    if (has_news || !read.page.purges.empty() || left <= Microseconds(0))
      return std::move(read.page);
    from = read.page.next;
    if (read.page.caught_up) {
      head = OG_TRY(graph.wait_for_commit(branch, head->commit.id, left, request.interrupt));
    }
  }
}

ChangeBlock make_change_block(const Commit& commit, const Diff& diff,
                              std::vector<RowChange> changes, bool is_continued) {
  return {commit, is_continued, is_continued ? std::nullopt : diff.schema_change(),
          std::move(changes)};
}

std::optional<bool> shows_purge(const Visibility& visibility, const SchemaPtr& schema,
                                const PurgeRecord& purge) {
  if (visibility.is_everything()) return true;
  const auto has_it = [&](const Schema& within) {
    return std::ranges::any_of(within.types, [&](const EntityTypePtr& type) {
      const auto is_property = [&](const std::string& name) {
        return type->index_of(name).has_value();
      };
      return type->kind == purge.kind && std::ranges::count(purge.type_names, type->name) > 0 &&
             (purge.property_names.empty() ||
              std::ranges::any_of(purge.property_names, is_property));
    });
  };
  if (!has_it(*schema)) return std::nullopt;
  return has_it(*visibility.narrow(schema));
}

Error with_feed_gap(const Error& error, Ulid unreadable, const std::optional<std::string>& cursor) {
  if (error.reason() != Reason::kHistoryDropped) return error;
  return error.with(
      "change_feed_gap",
      Json::object({{"cursor", cursor}, {"first_unreadable_commit_id", unreadable.text()}}));
}

}  // namespace omnigraph
