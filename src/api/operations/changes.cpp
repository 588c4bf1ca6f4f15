#include <chrono>
#include <string>
#include <utility>

#include "api/change_listing.h"
#include "api/changes/blob_lines.h"
#include "api/changes/change_json.h"
#include "api/commit_json.h"
#include "api/gq/script.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "base/strings.h"
#include "deploy/policy.h"
#include "history/feed/feed.h"
#include "history/feed/row_history.h"
#include "transfer/export/export.h"

namespace omnigraph {
namespace {

// How long a follower stays silent. A reader that has gone away is only noticed by writing to it.
constexpr auto kFollowHeartbeat = std::chrono::seconds(15);

// A page of a row's history, unless a limit is given.
constexpr uint64_t kUsualHistoryEntries = 100;
constexpr uint64_t kUsualCommitsSearched = 10'000;

Result<Json> read_commit_changes(const Context& context, const Request& request, Ulid id) {
  const PageRequest wanted = OG_TRY(read_page_request(context, request));
  Cursor cursor{.purpose = Cursor::Purpose::kCommitPage, .commit = id};
  if (request.has("page_token")) {
    cursor = OG_TRY(Cursor::decode(request.text("page_token"), cursor.purpose, wanted.filter));
    if (cursor.commit != id) return reject_cursor("it belongs to another commit");
  }
  const LoggedCommit logged = OG_TRY(context.graph().commit(id));
  const Visibility visible = OG_TRY(context.visibility({Action::kRead, logged.commit.branch}));
  const auto diff = OG_TRY(Diff::of_commit(context.graph(), logged));
  diff->restrict_to(visible);
  ChangePage page = OG_TRY(diff->page(wanted, cursor.position));
  Json result =
      change_block_json(make_change_block(without_hidden_message(context, logged.commit), *diff,
                                          std::move(page.changes), cursor.position.has_value()),
                        context.encoding);
  // A replica must not take part of a commit for the whole. A feed says this in its cursor.
  if (const uint64_t digest = digest_of_filter(wanted.filter); digest != digest_of_filter({})) {
    result.set("filter_digest", std::to_string(digest));
  }
  cursor.position = page.next;
  if (page.next) result.set("next_page_token", cursor.encode(wanted.filter));
  return result;
}

Result<Json> list_commit_changes(Context& context, const Request& request) {
  OG_TRY(settings_of_request(context, request));
  const Ulid id = OG_TRY(parse_commit_id(request.text("commit_id")));
  Result<Json> result = read_commit_changes(context, request, id);
  return result ? std::move(result) : Failure(with_feed_gap(result.error(), id));
}

std::string describe_change_block(const Json& block) {
  return fmt::format("commit {}\n{}", describe_cause(block["cause"]), describe_changes(block));
}

std::vector<Field> feed_fields() {
  return join_fields({{branch_field("The branch whose commits to list."),
                       {.name = "start",
                        .help = "Where to begin: now (the default), beginning or after:COMMIT.",
                        .value_name = "WHERE"},
                       {.name = "cursor",
                        .help = "Go on from where an earlier call ended.",
                        .excludes = {"start"},
                        .value_name = "CURSOR"}},
                      change_page_fields()});
}

Result<PageRequest> read_feed_request(const Context& context, const Request& request) {
  const Visibility visible = OG_TRY(context.visibility({Action::kRead, request.text("branch")}));
  PageRequest wanted = OG_TRY(read_page_request(context, request));
  wanted.filter.visibility = visible.pinned_fingerprint();
  return wanted;
}

Result<Cursor> read_feed_start(const Context& context, const Request& request,
                               const ChangeFilter& filter) {
  if (request.has("page_token")) {
    return Cursor::decode(request.text("page_token"), Cursor::Purpose::kFeedPage, filter);
  }
  if (request.has("cursor")) {
    return Cursor::decode(request.text("cursor"), Cursor::Purpose::kFeed, filter);
  }
  return start_feed(context.graph(), request.text("branch"),
                    request.optional_text("start").value_or("now"));
}

// A purge's record does not say which branches had its rows, so its names and digests are only for
// those who may see them all. Who made it is for admins.
Json purge_for_caller(const Context& context, const PurgeRecord& purge) {
  if (context.allow({Action::kAdmin})) return purge_json(purge);
  const Result<Visibility> everywhere = context.visibility({Action::kRead});
  const Result<BranchStatePtr> main = context.graph().known_head("main");
  if (!everywhere || !main ||
      !shows_purge(*everywhere, (*main)->snapshot.shared_schema(), purge).value_or(false)) {
    return Json::object({{"purge_id", purge.id.text()}, {"redacted", true}});
  }
  Json shown = purge_json(purge);
  shown.erase("actor_id");
  return shown;
}

Json page_for_caller(const Context& context, FeedPage page, const ChangeFilter& filter) {
  for (ChangeBlock& block : page.blocks) {
    block.commit = without_hidden_message(context, std::move(block.commit));
  }
  Json::Array purges;
  for (const PurgeRecord& purge : page.purges) purges.push_back(purge_for_caller(context, purge));
  return feed_page_json(page, filter, context.encoding, std::move(purges));
}

Result<Json> poll_changes(Context& context, const Request& request) {
  OG_TRY(settings_of_request(context, request));
  const std::string& branch = request.text("branch");
  const PageRequest wanted = OG_TRY(read_feed_request(context, request));
  const Cursor cursor = OG_TRY(read_feed_start(context, request, wanted.filter));
  // Waiting is not work, so a server's deadline for queries does not cut it short.
  PageRequest patient = wanted;
  const Microseconds wait = request.duration("wait").value_or(Microseconds(0));
  if (patient.interrupt.timeout) *patient.interrupt.timeout += wait;
  FeedPage page = OG_TRY(poll_feed(context.graph(), branch, cursor, patient, wait));
  return page_for_caller(context, std::move(page), wanted.filter);
}

std::string describe_feed_page(const Json& result) {
  std::string lines;
  for (const Json& purge : items_of(result["purges"])) {
    lines += fmt::format("purge {}\n", plain(purge["purge_id"]));
  }
  for (const Json& block : *result["blocks"].as_array()) lines += describe_change_block(block);
  for (const std::string_view key : {"next_page_token", "cursor", "caught_up"}) {
    if (const Json* value = result.find(key)) lines += fmt::format("{}: {}\n", key, plain(*value));
  }
  return lines;
}

Result<Json> follow_changes(Context& context, const Request& request) {
  const std::string& branch = request.text("branch");
  PageRequest wanted = OG_TRY(read_feed_request(context, request));
  wanted.interrupt.timeout.reset();
  Cursor cursor = OG_TRY(read_feed_start(context, request, wanted.filter));
  // The first line comes at once, so that the caller knows from when on it misses nothing.
  for (Microseconds patience(0);; patience = request.flag("once") ? patience : kFollowHeartbeat) {
    FeedPage page = OG_TRY(poll_feed(context.graph(), branch, cursor, wanted, patience));
    const Visibility visible = OG_TRY(context.visibility({Action::kRead, branch}));
    if (visible.pinned_fingerprint() != wanted.filter.visibility) return reject_other_visibility();
    cursor = page.next;
    const bool is_last = page.caught_up && request.flag("once");
    if (request.flag("blobs")) {
      OG_TRY(write_blob_lines(context.graph(), page.blocks, *context.output, wanted.interrupt));
    }
    const Json line = page_for_caller(context, std::move(page), wanted.filter);
    OG_TRY(context.output->write(line.text() + '\n'));
    if (is_last) return Json();
  }
}

// The feed that follows a baseline must not speak of rows or values that the baseline left out.
Status check_baseline_covers_feed(const VisibleSchema& exported, const Schema& of_feed,
                                  const ChangeFilter& filter, std::string_view branch) {
  for (const EntityTypePtr& type : of_feed.types) {
    if (!filter.keeps(*type) || exported.shows_all_of(*type)) continue;
    return denial(make_error(Reason::kForbidden,
                             "policy denied action 'export' on branch {}: the actor's feed shows "
                             "more of {} than it may export, so the baseline would be incomplete; "
                             "name the other types with --type",
                             in_quotes(branch), type->name),
                  {Action::kExport, branch});
  }
  return {};
}

Result<Json> capture_baseline(Context& context, const Request& request) {
  const std::string& branch = request.text("branch");
  OG_TRY(context.allow({Action::kExport, branch}));
  const BranchStatePtr state = OG_TRY(context.graph().head(branch));
  const Visibility visible = OG_TRY(context.visibility({Action::kExport, branch}));
  ChangeFilter filter = read_change_filter(request);
  // The cursor is for the feed, which takes the right to read.
  const Visibility in_feed = context.visibility({Action::kRead, branch}).value_or(visible);
  filter.visibility = in_feed.pinned_fingerprint();
  const SchemaPtr& whole = state->snapshot.shared_schema();
  OG_TRY(check_baseline_covers_feed(visible.of(whole), *in_feed.narrow(whole), filter, branch));
  ExportOptions options{
      .encoding = context.encoding, .interrupt = context.interrupt, .visibility = visible};
  const SchemaPtr schema = visible.narrow(whole);
  for (const EntityTypePtr& type : schema->types) {
    if (filter.keeps(*type)) options.types.push_back(type->table_key());
  }
  if (!options.types.empty()) OG_TRY(export_rows(state->snapshot, options, *context.output));
  const Json baseline = Json::object({{"snapshot_commit_id", state->commit.id.text()},
                                      {"resume_cursor", cursor_after(*state).encode(filter)}});
  OG_TRY(context.output->write(Json::object({{"baseline", baseline}}).text() + '\n'));
  return Json();
}

Result<Json> list_row_history(Context& context, const Request& request) {
  const auto [state, visible] = OG_TRY(read_visible_state(context, request));
  const SchemaPtr schema = visible.narrow(state->snapshot.shared_schema());
  const EntityType* type = schema->find_table(request.text("type"));
  if (type == nullptr) {
    std::vector<std::string> names;
    for (const EntityTypePtr& known : schema->types) names.push_back(known->name);
    return fail(Reason::kNotFound, "type {} not found{}", in_quotes(request.text("type")),
                did_you_mean(request.text("type"), names));
  }
  RowHistoryOptions options{.interrupt = context.interrupt};
  options.limit = request.count("limit").value_or(kUsualHistoryEntries);
  if (!request.has("limit")) options.most_other_commits = kUsualCommitsSearched;
  if (request.has("page_token")) options.page_token = request.text("page_token");
  options.visibility_on = visibility_on_branches(context, visible);
  RowHistory history =
      OG_TRY(row_history(context.graph(), *state, type->id, request.text("id"), options));
  Json result = Json::object({{"kind", entity_kind_name(type->kind)},
                              {"type", type->name},
                              {"id", request.text("id")},
                              {"truncated", history.truncated}});
  if (history.next_page_token) result.set("next_page_token", *history.next_page_token);
  Json::Array entries;
  for (RowHistory::Entry& entry : history.entries) {
    entry.commit = without_hidden_message(context, std::move(entry.commit));
    entries.push_back(history_entry_json(entry, context.encoding));
  }
  return std::move(result.set("history", std::move(entries)));
}

std::string describe_row_history(const Json& result) {
  std::string lines;
  for (const Json& entry : *result["history"].as_array()) {
    lines += fmt::format("{} {}{}{}\n", plain(entry["op"]),
                         entry["merged_parent_commit_id"].is_null() ? "" : "in merge ",
                         describe_cause(entry), describe_images(entry));
  }
  if (const Json* token = result.find("next_page_token")) {
    return lines + fmt::format("for older commits, add --page-token {}\n", plain(*token));
  }
  if (result["truncated"] == Json(true)) return lines + "older commits were not looked at\n";
  return lines.empty() ? "no commit has changed this row\n" : lines;
}

constexpr std::string_view kFeedPageShape =
    "{blocks: [Block], cursor?: string, caught_up?: boolean, next_page_token?: string, "
    "after_commit_id?: string, skipped_to_commit_id?: string, purges?: [object]}";

}  // namespace

void add_change_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "commit_changes",
      .command = "commit changes",
      .summary = "List the rows that a commit changed",
      .details = "Against its first parent, with each row as it was before and after.",
      .example = "omnigraph commit changes 01JF3Z8Q5M0000010000000400 --store tasks.omni",
      .tool = true,
      .filters = true,
      .fields = join_fields({{{.name = "commit_id",
                               .help = "The commit's id.",
                               .required = true,
                               .positional = true}},
                             change_page_fields(),
                             {page_token_field(), set_field()}}),
      .routes = {{"GET", "/commits/{commit_id}/changes", "getCommitChanges"}},
      .result = "{cause: Cause, changes: [Change], schema_steps?: [object], "
                "schema_source?: string, continued?: boolean, filter_digest?: string, "
                "next_page_token?: string}",
      .reasons = {Reason::kHistoryDropped},
      .run = list_commit_changes,
      .describe = describe_change_block,
      .listing = {.member = "changes", .described = true, .paged = true},
  });
  table.push_back({
      .name = "history",
      .command = "history",
      .summary = "List who changed a row, and when",
      .details = "Newest first. A merge is followed by the commits whose change it brought in.",
      .example = "omnigraph history Task write-docs --store tasks.omni",
      .tool = true,
      .filters = true,
      .fields = join_fields(
          {{{.name = "type", .help = "The row's type.", .required = true, .positional = true},
            {.name = "id",
             .type = FieldType::kText,
             .help = "The row's id.",
             .required = true,
             .positional = true},
            {.name = "limit", .type = FieldType::kCount, .help = "List at most this many (100)."},
            page_token_field(),
            encoding_field()},
           state_fields()}),
      .routes = {{"GET", "/history", "getRowHistory"}},
      .result = "{kind: 'node'|'edge', type: string, id: string, truncated: boolean, "
                "history: [object], next_page_token?: string}",
      .reasons = {Reason::kHistoryDropped},
      .run = list_row_history,
      .describe = describe_row_history,
      .listing = {.member = "history", .described = true},
  });
  Field feed_page_token = page_token_field();
  feed_page_token.excludes = {"start", "cursor"};
  table.push_back({
      .name = "changes_poll",
      .command = "changes poll",
      .summary = "List a branch's commits and their changes since a cursor",
      .details = "Keep the cursor that comes back, together with what you did with the blocks. "
                 "After history_dropped, start again from a baseline.",
      .example = "omnigraph changes poll --start beginning --json tasks.omni\n"
                 "omnigraph changes poll --cursor \"$CURSOR\" --wait 30 --json tasks.omni",
      .tool = true,
      .filters = true,
      .fields = join_fields({feed_fields(),
                             {feed_page_token,
                              set_field(),
                              {.name = "wait",
                               .type = FieldType::kDuration,
                               .help = "If there is no change yet, wait this long for one."}}}),
      .routes = {{"GET", "/changes", "pollChanges"}},
      .result = kFeedPageShape,
      .reasons = {Reason::kHistoryDropped},
      .run = poll_changes,
      .describe = describe_feed_page,
      .listing = {.member = "blocks", .described = true, .paged = true},
  });
  table.push_back({
      .name = "changes_follow",
      .command = "changes follow",
      .summary = "Print a branch's changes as they are committed",
      .details = "Each line is a page of `changes poll`. The first comes at once, and an empty one "
                 "after each 15 seconds without a change.",
      .example = "omnigraph changes follow --type Task tasks.omni",
      .endless = true,
      .filters = true,
      .fields = join_fields(
          {feed_fields(),
           {feed_page_token,
            {.name = "blobs",
             .type = FieldType::kBool,
             .help = "Before each page, print the content of its large Blobs for `changes apply`."},
            {.name = "once", .type = FieldType::kBool, .help = "End once it has caught up."}}}),
      .output_media_type = "application/x-ndjson",
      .routes = {{"GET", "/changes/follow", "followChanges"}},
      .result =
          "{blocks?: [Block], cursor?: string, caught_up?: boolean, next_page_token?: string, "
          "after_commit_id?: string, skipped_to_commit_id?: string, purges?: [object], "
          "blob?: {etag: string, size: integer, offset: integer, data: string}}",
      .reasons = {Reason::kHistoryDropped},
      .run = follow_changes,
  });
  table.push_back({
      .name = "changes_baseline",
      .command = "changes baseline",
      .summary = "Export a branch, with the cursor that follows the export",
      .details =
          "The last line is {\"baseline\": {snapshot_commit_id, resume_cursor}}. With --out, "
          "its contents are printed instead, once the file is durable.",
      .example = "omnigraph changes baseline --out snapshot.jsonl --json tasks.omni",
      .filters = true,
      .needs = {Action::kExport},
      .fields = join_fields(
          {{branch_field("The branch to export."), encoding_field()}, change_filter_fields()}),
      .output_media_type = "application/x-ndjson",
      .output_trailer = "baseline",
      .routes = {{"POST", "/changes/baseline", "captureChangeBaseline", Body::kJson}},
      .result = "{type?: string, edge?: string, from?: string, to?: string, data?: object, "
                "baseline?: {snapshot_commit_id: string, resume_cursor: string}}",
      .run = capture_baseline,
  });
}

}  // namespace omnigraph
