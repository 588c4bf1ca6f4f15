#include <functional>
#include <string>
#include <utility>

#include "api/change_listing.h"
#include "api/changes/change_json.h"
#include "api/commit_json.h"
#include "api/describe.h"
#include "api/errors.h"
#include "api/gq/script.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "base/strings.h"
#include "deploy/policy.h"
#include "history/merge/merge.h"

namespace omnigraph {
namespace {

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
           .help = "Go ahead even if a type or a property is dropped."},
          {.name = "take_source",
           .type = FieldType::kStrings,
           .help = "Settle the conflict with this `conflict_id` in favour of the source.",
           .value_name = "ID"},
          {.name = "take_target",
           .type = FieldType::kStrings,
           .help = "Settle this conflict in favour of the target.",
           .value_name = "ID"},
          {.name = "if_conflicts",
           .help = "Go ahead only if the conflicts are still those with this `conflict_digest`.",
           .precondition = true,
           .value_name = "DIGEST"},
          {.name = "conflict_type",
           .help = "List only the conflicts of this type.",
           .incidental = true,
           .value_name = "TYPE"},
          {.name = "conflict_kind",
           .help = "List only the conflicts of this kind.",
           .choices = {kConflictKindNames.begin(), kConflictKindNames.end()},
           .incidental = true},
          {.name = "conflict_offset",
           .type = FieldType::kCount,
           .help = "List the conflicts after this many.",
           .incidental = true},
          {.name = "conflict_limit",
           .type = FieldType::kCount,
           .help = "List this many conflicts: by default, and at most, 1000.",
           .incidental = true}};
}

Result<ConflictReview> read_conflict_review(const Request& request) {
  ConflictReview review{
      .digest = request.optional_text("if_conflicts"),
      .page = {.type_name = request.optional_text("conflict_type"),
               .kind = request.optional_text("conflict_kind"),
               .offset = request.count("conflict_offset").value_or(0),
               .limit = request.count("conflict_limit").value_or(ConflictPage::kMaxListed)}};
  if (review.page.limit > ConflictPage::kMaxListed) {
    return over_limit("conflicts per page", ConflictPage::kMaxListed, review.page.limit);
  }
  for (const std::string& id : request.strings("take_source")) review.choices[id] = Side::kSource;
  for (const std::string& id : request.strings("take_target")) {
    if (review.choices.try_emplace(id, Side::kTarget).first->second == Side::kTarget) continue;
    return fail(Reason::kInvalidInput, "conflict {} is given to both sides", in_quotes(id));
  }
  return review;
}

Result<MergeOptions> read_merge_options(const Context& context, const Request& request,
                                        const std::string& target) {
  MergeOptions options{.rules = {.per_property = request.flag("per_property")},
                       .dry_run = request.flag("dry_run"),
                       .allow_data_loss = request.flag("allow_data_loss"),
                       .interrupt = context.interrupt,
                       .report_conflicts = with_conflicts};
  options.review = OG_TRY(read_conflict_review(request));
  // Ids and digests are hashes of the target's rows, against which a caller could test guesses.
  if (options.review.has_decisions()) OG_TRY(context.allow({Action::kRead, target}));
  if (request.has("prefer")) {
    options.rules.prefer = request.text("prefer") == "source" ? Side::kSource : Side::kTarget;
  }
  options.allow_schema_change = [&context, &target] {
    return context.allow({.action = Action::kSchemaApply, .target_branch = target});
  };
  return options;
}

// A caller who is limited to some types or properties changes no schema, and the steps and
// conflicts of one may name anything.
Failure schema_denial(const WriteOptions& write) {
  return denial(make_error(Reason::kForbidden,
                           "this changes the schema of branch {} or conflicts with it, which needs "
                           "rights to every type and property",
                           in_quotes(write.branch)),
                {.action = Action::kSchemaApply, .target_branch = write.branch});
}

// Runs a merge or a revert that takes its rows from a branch of which the caller sees `on_source`.
Result<MergeOutcome> within_rights(const Visibility& on_source, WriteOptions& write,
                                   MergeOptions& options,
                                   const std::function<Result<MergeOutcome>()>& run) {
  write.rights.visible = write.rights.visible.within(on_source);
  write.rights.writable = write.rights.writable.within(write.rights.visible);
  if (write.rights.writable.is_everything()) return run();
  options.allow_schema_change = [&write]() -> Status { return schema_denial(write); };
  Result<MergeOutcome> outcome = run();
  if (!outcome && outcome.error().reason() == Reason::kMergeConflict &&
      outcome.error().details().find("merge_conflict_count") == nullptr) {
    return schema_denial(write);
  }
  return outcome;
}

// A merge base may be of a third branch, on which the caller sees less.
Status allow_base_rows(const Context& context, const Visibility& shown, const BranchState& source,
                       const BranchState& target, Ulid base) {
  if (!context.authorizer) return {};
  const auto may_read = [&](std::string_view branch) -> Status {
    const Visibility there = OG_TRY(context.visibility({Action::kRead, branch}));
    if (shown.is_within(there, target.snapshot.shared_schema())) return {};
    return fail(Reason::kForbidden, "parts of the merge base are hidden");
  };
  return check_merge_base_readable(context.graph(), may_read, source, target, base);
}

// The digest is for the merge that follows a rehearsal. It and the counts of conflicts tell of the
// target's rows, so they are for those who may read it.
void add_effects(Json& result, const MergeResult& merge, const Context& context,
                 const std::string& target, bool shows_digest) {
  if (merge.conflict_digest && shows_digest) result.set("conflict_digest", *merge.conflict_digest);
  if (!merge.settled_conflicts.empty() && context.allow({Action::kRead, target})) {
    result.set("settled_conflicts", conflict_totals_json(merge.settled_conflicts));
  }
  result.set("schema_steps", steps_json(merge.schema_steps));
}

void report_kept_branch(Json& result, const Error& why) {
  result.set("branch_deleted", false).set("branch_delete_error", why.message());
  result.set("branch_delete_error_details", error_body(why));
}

// The merge is durable by now, so nothing here fails the request.
void delete_merged_branch(const Context& context, const std::string& source,
                          const MergeOutcome& merge, Json& result) {
  Status deleted = context.allow({.action = Action::kBranchDelete, .target_branch = source});
  if (!deleted && context.log_denial) context.log_denial(deleted.error());
  if (deleted) {
    deleted = context.graph().delete_branch(source, merge.result.source_commit, context.interrupt);
  }
  const bool is_gone = deleted || (merge.replayed && deleted.error().reason() == Reason::kNotFound);
  if (is_gone) {
    result.set("branch_deleted", true);
    return;
  }
  Error kept = deleted.error();
  if (kept.reason() == Reason::kPreconditionFailed) {
    kept = make_error(kept.reason(), "branch {} has moved past the commit that was merged",
                      in_quotes(source));
  }
  report_kept_branch(result, kept);
}

Result<Json> merge_named_branch(Context& context, const Request& request) {
  if (request.flag("as_commit") && request.flag("delete_branch")) {
    return fail(Reason::kInvalidInput, "give 'as_commit' or 'delete_branch', not both");
  }
  OG_TRY(settings_of_request(context, request));
  const std::string& source = request.text("source");
  const std::string& target = request.text("target");
  // A dry run changes nothing, so reading both branches is enough.
  const bool only_reads = request.flag("dry_run") && context.allow({Action::kRead, target});
  Access access =
      only_reads ? Access{Action::kRead, target} : Access{Action::kBranchMerge, source, target};
  access.is_proposal = !only_reads && request.flag("as_commit");
  const Visibility writable = OG_TRY(context.visibility(access));
  // Conflicts show rows of both branches, and the target is about to show the source's.
  const Visibility on_source = OG_TRY(context.visibility({Action::kRead, source}));
  WriteOptions write = OG_TRY(read_write_options(context, request, target, access.action));
  write.rights.writable = writable;
  write.rights.visible = context.visibility({Action::kRead, target}).value_or(writable);
  if (request.flag("as_commit")) write.proposal = Proposing();
  MergeOptions options = OG_TRY(read_merge_options(context, request, target));
  if (only_reads) options.allow_schema_change = nullptr;
  options.allow_base =
      std::bind_front(allow_base_rows, std::cref(context), std::cref(write.rights.visible));
  const Result<MergeOutcome> outcome = within_rights(on_source, write, options, [&] {
    return merge_branch(context.graph(), source, request.optional_text("if_source_commit"), options,
                        write);
  });
  if (!outcome && outcome.error().reason() == Reason::kMergeConflict) {
    OG_TRY(context.allow({Action::kRead, target}));
  }
  OG_TRY(outcome);
  const MergeKind kind = outcome->result.kind.value_or(MergeKind::kMerged);

  Json result = Json::object({{"source", source},
                              {"target", target},
                              {"outcome", kMergeKindNames.at(std::to_underlying(kind))},
                              {"source_commit_id", outcome->result.source_commit.text()}});
  add_effects(result, outcome->result, context, target, only_reads);
  result = with_commit(std::move(result), context, *outcome);
  if (options.dry_run) result.set("dry_run", true);
  if (!request.flag("delete_branch")) return result;
  if (options.dry_run) {
    report_kept_branch(result, Error(Reason::kInvalidInput, "a dry run deletes nothing"));
  } else {
    delete_merged_branch(context, source, *outcome, result);
  }
  return result;
}

std::string describe_effects(const Json& result) {
  std::string lines = describe_schema_steps(result["schema_steps"]);
  for (const Json& total : items_of(result["settled_conflicts"])) {
    lines += fmt::format("the {} wins {} of {} ({})\n", plain(total["side"]),
                         counted(total["count"], "conflict"), plain(total["type_name"]),
                         plain(total["kind"]));
  }
  return lines;
}

std::string describe_merge(const Json& result) {
  const bool is_dry = result["dry_run"] == Json(true) || is_proposal(result["commit"]);
  std::string lines =
      fmt::format("{} {} into {}: {}\n", is_dry ? "would merge" : "merged", plain(result["source"]),
                  plain(result["target"]), plain(result["outcome"]));
  lines += describe_effects(result);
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
  const std::string made_on = OG_TRY(context.graph().commit(commit)).commit.branch;
  const Visibility on_source = OG_TRY(context.visibility({Action::kRead, made_on}));
  WriteOptions write = OG_TRY(read_write_options(context, request, branch));
  if (!write.message) write.message = "Revert " + commit.text();
  MergeOptions options = OG_TRY(read_merge_options(context, request, branch));
  const MergeOutcome outcome = OG_TRY(within_rights(on_source, write, options, [&] {
    return revert_commit(context.graph(), commit, options, write);
  }));
  Json result = Json::object({{"branch", branch}, {"reverted_commit_id", commit.text()}});
  add_effects(result, outcome.result, context, branch, options.dry_run);
  if (options.dry_run) result.set("dry_run", true);
  return with_commit(std::move(result), context, outcome);
}

std::string describe_revert(const Json& result) {
  return describe_effects(result) + (result["dry_run"] == Json(true)
                                         ? "would revert without conflicts\n"
                                         : describe_commit(result));
}

}  // namespace

void add_merge_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "branch_merge",
      .command = "branch merge",
      .summary = "Merge one branch into another",
      .details = "Makes one commit with two parents, or none. Two different changes to one row "
                 "conflict, and so does a result that breaks a constraint. Equal changes merge, "
                 "unless they depended on the row's old state, as claims and counters do.",
      .example = "omnigraph branch merge review/import --dry-run --store tasks.omni\n"
                 "omnigraph branch merge review/import --delete-branch --store tasks.omni",
      .writes = true,
      .tool = true,
      .filters = true,
      .needs = {Action::kBranchMerge, Action::kPropose},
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
             .value_name = "COMMIT"},
            {.name = "as_commit",
             .type = FieldType::kBool,
             .help = "Leave the merge as an unpublished commit, and the target where it is."},
            settings_field(),
            set_field()},
           write_fields()}),
      .routes = {{"POST", "/branches/merge", "mergeBranches", Body::kJson}},
      .result = "{source: string, target: string, "
                "outcome: 'already_up_to_date'|'fast_forward'|'merged', source_commit_id: string, "
                "schema_steps: [object], actor_id: string?, commit: Commit?, replayed?: boolean, "
                "dry_run?: boolean, branch_deleted?: boolean, branch_delete_error?: string, "
                "branch_delete_error_details?: Error, settled_conflicts?: [ConflictTotal], "
                "conflict_digest?: string}",
      .reasons = {Reason::kMergeConflict, Reason::kHistoryDropped},
      .run = merge_named_branch,
      .describe = describe_merge,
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
      .filters = true,
      .fields = join_fields({{{.name = "commit_id",
                               .help = "The commit to undo.",
                               .required = true,
                               .positional = true},
                              branch_field("The branch to undo it on.")},
                             merge_option_fields(),
                             write_fields()}),
      .routes = {{"POST", "/commits/{commit_id}/revert", "revertCommit", Body::kJson}},
      .result = "{branch: string, reverted_commit_id: string, schema_steps: [object], "
                "actor_id: string?, commit: Commit?, replayed?: boolean, dry_run?: boolean, "
                "settled_conflicts?: [ConflictTotal], "
                "conflict_digest?: string}",
      .reasons = {Reason::kMergeConflict, Reason::kHistoryDropped},
      .run = revert_named_commit,
      .describe = describe_revert,
  });
}

}  // namespace omnigraph
