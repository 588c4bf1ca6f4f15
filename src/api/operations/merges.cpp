#include <string>
#include <utility>

#include "api/change_listing.h"
#include "api/commit_json.h"
#include "api/describe.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "base/text.h"
#include "graph/history/cursor.h"
#include "graph/merge/commit_graph.h"
#include "graph/merge/merge.h"

namespace omnigraph {
namespace {

std::vector<Field> branch_pair_fields() {
  return {{.name = "source",
           .help = "The branch whose changes are wanted.",
           .required = true,
           .positional = true},
          {.name = "target",
           .help = "The branch that is to get them.",
           .fallback = "main",
           .flag = "into",
           .value_name = "BRANCH"}};
}

std::vector<Field> merge_option_fields() {
  return {{.name = "dry_run",
           .type = FieldType::kBool,
           .help = "Report the outcome or the conflicts, and commit nothing."},
          {.name = "per_property",
           .type = FieldType::kBool,
           .help = "Combine changes to different properties of one row."},
          {.name = "prefer",
           .help = "Settle the rows that still conflict in favour of this side.",
           .choices = {"source", "target"}},
          {.name = "allow_data_loss",
           .type = FieldType::kBool,
           .help = "Go ahead even if a type or a property is dropped."}};
}

MergeOptions read_merge_options(const Context& context, const Request& request,
                                const std::string& target) {
  MergeOptions options{.rules = {.per_property = request.flag("per_property")},
                       .dry_run = request.flag("dry_run"),
                       .allow_data_loss = request.flag("allow_data_loss"),
                       .interrupt = context.interrupt};
  if (request.has("prefer")) {
    options.rules.prefer = request.text("prefer") == "source" ? Side::kSource : Side::kTarget;
  }
  options.allow_schema_change = [&context, &target] {
    return context.allow({.action = Action::kSchemaApply, .target_branch = target});
  };
  return options;
}

// The merge is durable by now, so nothing here fails the request.
void delete_merged_branch(const Context& context, const std::string& source, bool replayed,
                          Json& result) {
  Status deleted = context.allow({.action = Action::kBranchDelete, .target_branch = source});
  if (deleted) {
    deleted = context.graph().delete_branch(source, Ulid::parse(plain(result["source_commit_id"])));
  }
  const bool is_gone = deleted || (replayed && deleted.error().reason() == Reason::kNotFound);
  result.set("branch_deleted", is_gone);
  if (is_gone) return;
  result.set(
      "branch_delete_error",
      deleted.error().reason() == Reason::kPreconditionFailed
          ? fmt::format("branch {} has moved past the commit that was merged", in_quotes(source))
          : deleted.error().message());
}

Result<Json> merge_named_branch(Context& context, const Request& request) {
  const std::string& source = request.text("source");
  const std::string& target = request.text("target");
  OG_TRY(context.allow({Action::kBranchMerge, source, target}));
  // Conflicts show rows of both branches, and the target is about to show the source's.
  OG_TRY(context.allow({Action::kRead, source}));
  const WriteOptions write = OG_TRY(read_write_options(context, request, target));
  const MergeOptions options = read_merge_options(context, request, target);
  auto outcome = merge_branch(context.graph(), source, request.optional_text("if_source_commit"),
                              options, write);
  if (!outcome && outcome.error().reason() == Reason::kMergeConflict) {
    OG_TRY(context.allow({Action::kRead, target}));
  }
  OG_TRY(outcome);

  Json result = Json::object({{"source", source}, {"target", target}});
  for (const auto& [key, value] : *outcome->result.as_object()) result.set(key, value);
  result = with_commit(std::move(result), context, *outcome);
  if (options.dry_run) {
    result.set("dry_run", true);
  } else if (request.flag("delete_branch")) {
    delete_merged_branch(context, source, outcome->replayed, result);
  }
  return result;
}

std::string describe_merge(const Json& result) {
  const bool is_dry = result["dry_run"] == Json(true);
  std::string lines =
      fmt::format("{} {} into {}: {}\n", is_dry ? "would merge" : "merged", plain(result["source"]),
                  plain(result["target"]), plain(result["outcome"]));
  lines += describe_schema_steps(result["schema_steps"]);
  if (!result["commit"].is_null()) lines += describe_commit(result);
  if (const Json* error = result.find("branch_delete_error")) {
    lines += fmt::format("kept branch {}: {}\n", plain(result["source"]), plain(*error));
  } else if (result["branch_deleted"] == Json(true)) {
    lines += fmt::format("deleted branch {}\n", plain(result["source"]));
  }
  return lines;
}

Result<Json> revert_named_commit(Context& context, const Request& request) {
  const std::string& branch = request.text("branch");
  OG_TRY(context.allow({Action::kChange, branch}));
  OG_TRY(context.allow({Action::kRead, branch}));
  const Ulid commit = OG_TRY(parse_commit_id(request.text("commit_id")));
  OG_TRY(context.allow({Action::kRead, OG_TRY(context.graph().commit(commit)).commit.branch}));
  WriteOptions write = OG_TRY(read_write_options(context, request, branch));
  if (!write.message) write.message = "Revert " + commit.text();
  const MergeOptions options = read_merge_options(context, request, branch);
  const WriteOutcome outcome = OG_TRY(revert_commit(context.graph(), commit, options, write));
  Json result = Json::object({{"branch", branch},
                              {"reverted_commit_id", commit.text()},
                              {"schema_steps", outcome.result["schema_steps"]}});
  if (options.dry_run) result.set("dry_run", true);
  return with_commit(std::move(result), context, outcome);
}

std::string describe_revert(const Json& result) {
  return describe_schema_steps(result["schema_steps"]) + (result["dry_run"] == Json(true)
                                                              ? "would revert without conflicts\n"
                                                              : describe_commit(result));
}

struct BranchPair {
  BranchStatePtr source;
  BranchStatePtr target;
};

// Later pages of a diff stay at the commits of the first.
Result<BranchPair> read_branch_pair(const Context& context, const Request& request,
                                    const std::optional<Cursor>& cursor) {
  Graph& graph = context.graph();
  const auto read = [&](const std::string& name, Ulid pinned) -> Result<BranchStatePtr> {
    OG_TRY(context.allow({Action::kRead, name}));
    BranchStatePtr head = OG_TRY(graph.head(name));
    if (!cursor || head->commit.id == pinned) return head;
    // Anyone can make a token, so it must not open another branch.
    BranchStatePtr state = OG_TRY(graph.state_at(pinned));
    const Ulid effective = OG_TRY(Ancestry::of(graph, *state)).head();
    if (!OG_TRY(OG_TRY(Ancestry::of(graph, *head)).contains(effective))) {
      return reject_cursor("it belongs to other branches");
    }
    return state;
  };
  const Cursor pins = cursor.value_or(Cursor());
  const BranchStatePtr source = OG_TRY(read(request.text("source"), pins.commit));
  const BranchStatePtr target = OG_TRY(read(request.text("target"), pins.target));
  return BranchPair{source, target};
}

Json branch_pair_json(const Request& request, const BranchPair& pair, const Diff& diff) {
  Json::Array bases;
  for (const Ulid base : diff.base_commits()) bases.emplace_back(base.text());
  return Json::object({{"source", request.text("source")},
                       {"target", request.text("target")},
                       {"source_commit_id", pair.source->commit.id.text()},
                       {"target_commit_id", pair.target->commit.id.text()},
                       {"merge_base_commit_id", bases[0]},
                       {"merge_base_commit_ids", bases}});
}

Result<Json> show_merge_base(Context& context, const Request& request) {
  const BranchPair pair = OG_TRY(read_branch_pair(context, request, std::nullopt));
  const auto diff = OG_TRY(Diff::since_merge_base(context.graph(), *pair.source, *pair.target));
  return branch_pair_json(request, pair, *diff);
}

Result<Json> diff_named_branch(Context& context, const Request& request) {
  const PageRequest wanted = OG_TRY(read_page_request(context, request));
  std::optional<Cursor> cursor;
  if (request.has("page_token")) {
    cursor = OG_TRY(Cursor::decode(request.text("page_token"), Cursor::Purpose::kBranchDiffPage,
                                   wanted.filter));
  }
  const BranchPair pair = OG_TRY(read_branch_pair(context, request, cursor));
  const auto diff = OG_TRY(Diff::since_merge_base(context.graph(), *pair.source, *pair.target));
  ChangePage page = OG_TRY(diff->page(wanted, cursor ? cursor->position : std::nullopt));

  Json result = branch_pair_json(request, pair, *diff);
  result.set("cause", cause_json(pair.source->commit));
  result.set("schema_steps", diff->schema_steps());
  result.set("changes", std::move(page.changes));
  if (page.next) {
    const Cursor next{.purpose = Cursor::Purpose::kBranchDiffPage,
                      .commit = pair.source->commit.id,
                      .target = pair.target->commit.id,
                      .position = page.next};
    result.set("next_page_token", next.encode(wanted.filter));
  }
  return result;
}

std::string describe_branch_diff(const Json& result) {
  return fmt::format("{} at {}, since its merge base with {}, {}\n{}", plain(result["source"]),
                     plain(result["source_commit_id"]), plain(result["target"]),
                     plain(result["merge_base_commit_id"]), describe_changes(result));
}

}  // namespace

void add_merge_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "branch_merge",
      .command = "branch merge",
      .summary = "Merge one branch into another",
      .details = "Makes one commit with two parents, or none. Two different changes to one row "
                 "conflict, and so does a result that breaks a constraint. Equal changes merge "
                 "cleanly, so keep claims and counters on one branch.",
      .example = "omnigraph branch merge review/import --dry-run --store tasks.omni\n"
                 "omnigraph branch merge review/import --delete-branch --store tasks.omni",
      .writes = true,
      .tool = true,
      .fields = join_fields(
          {branch_pair_fields(),
           merge_option_fields(),
           {{.name = "delete_branch",
             .type = FieldType::kBool,
             .help =
                 "Then delete the source, unless it has moved past the commit that was merged."},
            {.name = "if_source_commit",
             .help = "Merge only if the source is still at this commit, the one that was reviewed.",
             .precondition = true,
             .value_name = "COMMIT"}},
           write_fields()}),
      .routes = {{"POST", "/branches/merge", "mergeBranches", Body::kJson}},
      .result = "{source: string, target: string, "
                "outcome: 'already_up_to_date'|'fast_forward'|'merged', source_commit_id: string, "
                "schema_steps: [object], actor_id: string?, commit: Commit?, replayed?: boolean, "
                "dry_run?: boolean, branch_deleted?: boolean, branch_delete_error?: string}",
      .reasons = {Reason::kMergeConflict, Reason::kHistoryDropped},
      .run = merge_named_branch,
      .describe = describe_merge,
  });
  table.push_back({
      .name = "branch_diff",
      .command = "branch diff",
      .summary = "List what a branch has changed since its merge base",
      .details = "Pass source_commit_id to a merge as if_source_commit to merge exactly this.",
      .example = "omnigraph branch diff review/import --into main --store tasks.omni",
      .tool = true,
      .fields = join_fields({branch_pair_fields(), change_page_fields(), {page_token_field()}}),
      .routes = {{"GET", "/diff", "diffBranches"}},
      .result = "{source: string, target: string, source_commit_id: string, "
                "target_commit_id: string, merge_base_commit_id: string, "
                "merge_base_commit_ids: [string], cause: Cause, schema_steps: [object], "
                "changes: [Change], next_page_token?: string}",
      .reasons = {Reason::kMergeConflict, Reason::kHistoryDropped},
      .run = diff_named_branch,
      .describe = describe_branch_diff,
      .listing = {.member = "changes", .described = true, .paged = true},
  });
  table.push_back({
      .name = "branch_merge_base",
      .command = "branch merge-base",
      .summary = "Show the newest commits that two branches share",
      .example = "omnigraph branch merge-base review/import --into main --store tasks.omni",
      .fields = branch_pair_fields(),
      .routes = {{"GET", "/merge-base", "getMergeBase"}},
      .result = "{source: string, target: string, source_commit_id: string, "
                "target_commit_id: string, merge_base_commit_id: string, "
                "merge_base_commit_ids: [string]}",
      .reasons = {Reason::kMergeConflict, Reason::kHistoryDropped},
      .run = show_merge_base,
  });
  table.push_back({
      .name = "commit_revert",
      .command = "commit revert",
      .summary = "Undo a commit, in a new one",
      .details = "Later changes to the same rows conflict as in a merge, in which the undoing is "
                 "the source and the branch is the target.",
      .example = "omnigraph commit revert 01JF3Z8Q5M0000010000000400 --store tasks.omni",
      .writes = true,
      .tool = true,
      .fields = join_fields({{{.name = "commit_id",
                               .help = "The commit to undo.",
                               .required = true,
                               .positional = true},
                              branch_field("The branch to undo it on.")},
                             merge_option_fields(),
                             write_fields()}),
      .routes = {{"POST", "/commits/{commit_id}/revert", "revertCommit", Body::kJson}},
      .result = "{branch: string, reverted_commit_id: string, schema_steps: [object], "
                "actor_id: string?, commit: Commit?, replayed?: boolean, dry_run?: boolean}",
      .reasons = {Reason::kMergeConflict, Reason::kHistoryDropped},
      .run = revert_named_commit,
      .describe = describe_revert,
  });
}

}  // namespace omnigraph
