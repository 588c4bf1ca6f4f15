#include "mcp/tool_texts.h"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "base/strings.h"

namespace omnigraph {
namespace {

constexpr std::string_view kReadInstructions = R"(A typed graph database with git-like branches.
Call schema_show first, and prefer a stored query's tool where one fits. Otherwise write GQ, which is not Cypher or SQL:
  query ready($min: I32) { match { $t: Task { status: "open" }, $t.priority >= $min, not { $b blocks $t } } return { $t.slug } order { $t.priority desc } limit 10 }
Pass values in `params`, never inside the text. gq_guide teaches the rest, with examples for this graph: count( and other aggregates, hop ranges, paths, pagerank, bm25, nearest, lists, Json and writes. It also explains any tool's arguments.
Reads take `branch` (main by default), and `snapshot` (a commit) or `at` (a time) for the past. Times to wait are in seconds.
A result with `page.next` is incomplete: repeat the call with `page` set to it. `next_page_token` goes into `page_token`, without `page`.
A failure has `reason` and `disposition.action`: fix the request, refresh (read and decide again), retry, or recover (call operation_status). Where its message names a --flag, pass the argument of that name.)";

constexpr std::string_view kWriteInstructions = R"(
Each write is one commit or has no effect:
  query claim($slug: String) { update Task set { status: "claimed", owner: actor() } where slug = $slug if status = "open" returning { slug } }
precondition_failed means that a guard (`if`) or an if_* argument did not hold, as when another writer was first; nothing was changed. With an `idempotency_key`, a write is safe to send again.
To propose changes for review, use branch_create, write on that branch, then branch_diff.)";

struct ToolText {
  std::string_view tool;
  std::string_view text;
};

constexpr ToolText kToolDescriptions[] = {
    {"snapshot", "Show a branch's commit, and each type's version and number of rows."},
    {"schema_show", "Show the node and edge types, with their properties and constraints."},
    {"query",
     "Run a GQ read: patterns, count( and other aggregates, hop ranges, paths, and search by bm25 "
     "or nearest. See gq_guide."},
    {"mutate",
     "Run a GQ write as one commit; `returning` gives its rows. See gq_guide. `insert` REPLACES "
     "the "
     "whole row that has the key: add `if absent`, or use `upsert` to keep other properties. "
     "`update` overwrites every row that matches. `delete` also removes a node's edges. `wait` "
     "waits for a row to write."},
    {"transaction",
     "Run steps as one commit. A step is {query, params}, {name, params} of a stored query, or "
     "{data, mode}, and overwrites or deletes as mutate or load would. To write only if a read "
     "still holds, run it with `digest`, then repeat it as a step with `if_digest`."},
    {"load",
     "Load rows as one commit. `data` is JSON lines of {\"type\":T,\"data\":{...}} or "
     "{\"edge\":E,\"from\":ID,\"to\":ID}, or with `type` CSV. One bad row fails all, unless "
     "`rejects`."},
    {"lint", "Check GQ against the schema without running it."},
    {"branch_create", "Create a branch, from main by default. It copies nothing."},
    {"branch_delete", "Delete a branch. Its changes that were not merged are LOST."},
    {"branch_merge",
     "Merge `source` into `target` (main), overwriting and deleting the rows that the source did. "
     "Try `dry_run` first. Conflicts fail it: `take_source` and `take_target` settle them by "
     "conflict_id, and `prefer` DISCARDS the other side of all the rest. `allow_data_loss` lets it "
     "drop types and properties."},
    {"commit_revert",
     "Undo a commit in a new one: deletes the rows that it added, and restores the others. Later "
     "changes conflict as in branch_merge, with the undoing as the source."},
    {"branch_diff",
     "List what `source` changed since its merge base with `target` (main); `stat` only counts. To "
     "merge exactly this, pass source_commit_id as if_source_commit."},
    {"commit_list",
     "List a branch's commits, newest first, or with `unpublished` those that wait for review."},
    {"commit_publish",
     "Put an unpublished commit on its branch, overwriting and deleting the rows that it did. "
     "Fails if the branch has moved since."},
    {"commit_drop",
     "DELETE an unpublished or unattached commit for good, with every commit built on it."},
    {"commit_changes", "List the rows that a commit changed, before and after."},
    {"history", "List the commits that changed one row, newest first, with who and when."},
    {"changes_poll",
     "List commits and their changes after the `cursor` of an earlier call, or from `start`: now, "
     "beginning or after:COMMIT. `wait` waits for one."},
    {"operation_status",
     "After recovery_required, settle whether the write committed. An aborted one is safe to send "
     "again."},
    {"schema_plan", "Show the steps that schema_apply would take, and what they would discard."},
    {"schema_apply",
     "Migrate a branch to a whole schema. A type or property that it leaves out is DROPPED, with "
     "its data if `allow_data_loss`. Mark a rename with @rename_from(\"old\"), and give a new "
     "required property @default(value)."},
};

constexpr std::string_view kOnlyAddingTools[] = {"branch_create", "operation_status"};

struct ArgumentText {
  std::string_view tool;  // empty for all
  std::string_view field;
  std::string_view text;
};

constexpr ArgumentText kArgumentHelp[] = {
    {"query", "name", "Which query of the source to run, if it has several."},
    {"mutate", "name", "Which query of the source to run, if it has several."},
    {"load", "mode",
     "For a row that exists: append fails, upsert sets the properties given, merge REPLACES the "
     "row. overwrite DELETES all other rows of the loaded types."},
    {"branch_diff", "limit", "The most changes on a page; 100 by default."},
    {"commit_changes", "limit", "The most changes on a page; 100 by default."},
    {"changes_poll", "limit", "The most changes on a page; 100 by default."},
    {"", "memory_limit", "The bytes of memory that the query may use, up to 2 GiB."},
};

}  // namespace

std::string model_instructions(bool read_only) {
  return fmt::format("{}{}", kReadInstructions,
                     read_only ? "\nThis connection cannot write." : kWriteInstructions);
}

std::string tool_description(const Operation& operation) {
  const auto* found = std::ranges::find(kToolDescriptions, operation.name, &ToolText::tool);
  if (found != std::end(kToolDescriptions)) return std::string(found->text);
  return std::string(trim(fmt::format("{}. {}", operation.summary, operation.details)));
}

bool is_destructive(const Operation& operation) {
  return std::ranges::count(kOnlyAddingTools, operation.name) == 0;
}

std::string_view argument_help(const Operation& operation, const Field& field) {
  for (const auto& [tool, name, text] : kArgumentHelp) {
    if (name == field.name && (tool.empty() || tool == operation.name)) return text;
  }
  return field.help;
}

}  // namespace omnigraph
