// Comparisons of two states: a branch against its merge base, and any two points of the history.
#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/ranges.h>

#include "api/change_listing.h"
#include "api/changes/change_json.h"
#include "api/commit_json.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "db/diffs.h"

namespace omnigraph {
namespace {

std::vector<Field> diff_page_fields() {
  return join_fields({change_page_fields(),
                      {page_token_field(),
                       {.name = "stat",
                        .type = FieldType::kBool,
                        .help = "Count each type's changes instead of listing them."}}});
}

Result<PageRequest> read_diff_request(const Context& context, const Request& request) {
  PageRequest wanted = OG_TRY(read_page_request(context, request));
  wanted.totals_only = request.flag("stat");
  return wanted;
}

// A table of the totals, with their sums in its last line.
std::string describe_totals(const Json& totals) {
  size_t width = std::string_view("total").size();
  for (const Json& total : items_of(totals)) {
    width = std::max(width, plain(total["type"]["name"]).size());
  }
  const auto line = [&](std::string_view name, const auto& cells, std::string_view remark = "") {
    return fmt::format("{:<{}} {:>9}{}\n", name, width, fmt::join(cells, " "), remark);
  };
  std::string lines = line("type", kChangeOpNames);
  std::array<uint64_t, 3> sums{};
  for (const Json& total : items_of(totals)) {
    std::array<uint64_t, 3> counts{};
    for (size_t op = 0; op < kChangeOpNames.size(); ++op) {
      counts[op] = total[kChangeOpNames[op]].as_uint().value_or(0);
      sums[op] += counts[op];
    }
    lines += line(plain(total["type"]["name"]), counts,
                  total["dropped"].is_null() ? "" : "  (the type is dropped)");
  }
  return lines + line("total", sums);
}

std::string describe_diff_page(const Json& result) {
  const Json* totals = result.find("totals");
  if (totals == nullptr) return describe_changes(result);
  return describe_schema_steps(result["schema_steps"]) + describe_totals(*totals);
}

Json with_diff_page(Json result, const DiffPage& page, Encoding encoding) {
  result.set("from_commit_id", page.from.front().text());
  result.set("to_commit_id", page.to->commit.id.text());
  result.set("schema_steps", steps_json(page.schema_steps));
  if (page.totals) return std::move(result.set("totals", totals_json(*page.totals)));
  result.set("changes", changes_json(page.changes, encoding));
  if (page.next_page_token) result.set("next_page_token", *page.next_page_token);
  return result;
}

Json branch_pair_json(const Request& request, const BranchState& source, const BranchState& target,
                      std::span<const Ulid> merge_bases) {
  Json::Array bases;
  for (const Ulid base : merge_bases) bases.emplace_back(base.text());
  return Json::object({{"source", request.text("source")},
                       {"target", request.text("target")},
                       {"source_commit_id", source.commit.id.text()},
                       {"target_commit_id", target.commit.id.text()},
                       {"merge_base_commit_id", bases[0]},
                       {"merge_base_commit_ids", bases}});
}

Result<Json> show_merge_base(Context& context, const Request& request) {
  const Visibility on_source = OG_TRY(context.visibility({Action::kRead, request.text("source")}));
  const Visibility on_target = OG_TRY(context.visibility({Action::kRead, request.text("target")}));
  Graph& graph = context.graph();
  const BranchStatePtr source = OG_TRY(graph.head(request.text("source")));
  const BranchStatePtr target = OG_TRY(graph.head(request.text("target")));
  const auto diff = OG_TRY(open_branch_diff(graph, *source, *target, on_source.within(on_target)));
  // Cleanup keeps a merge base as a state, even where it drops the commit's entry.
  const BranchStatePtr base = OG_TRY(graph.state_at(diff->base_commits().front()));
  Json result = branch_pair_json(request, *source, *target, diff->base_commits());
  return std::move(result.set("merge_base", commit_json_for(context, base->commit)));
}

Result<Json> diff_named_branch(Context& context, const Request& request) {
  const PageRequest wanted = OG_TRY(read_diff_request(context, request));
  const DiffPage page =
      OG_TRY(diff_branch(context.graph(), request.text("source"), request.text("target"), wanted,
                         request.optional_text("page_token")));
  Json result = branch_pair_json(request, *page.to, *page.target, page.from);
  result.set("base_commit_id", page.from.front().text());
  Json cause = cause_json(without_hidden_message(context, page.to->commit));
  // A branch with no commit of its own is at one of its parent's.
  if (!context.allow({Action::kRead, page.to->commit.branch})) {
    cause.set("actor_id", nullptr).set("message", nullptr);
    cause.erase("published_by");
  }
  result.set("cause", std::move(cause));
  return with_diff_page(std::move(result), page, context.encoding);
}

std::string describe_branch_diff(const Json& result) {
  return fmt::format("{} at {}, since its merge base with {}, {}\n{}", plain(result["source"]),
                     plain(result["source_commit_id"]), plain(result["target"]),
                     plain(result["merge_base_commit_id"]), describe_diff_page(result));
}

Result<Json> diff_two_points(Context& context, const Request& request) {
  if (request.has("source")) return diff_named_branch(context, request);
  for (const char* field : {"from", "to"}) {
    if (request.has(field)) continue;
    return fail(Reason::kInvalidInput, "field '{}' is required: a branch or a commit", field);
  }
  PageRequest wanted = OG_TRY(read_diff_request(context, request));
  // A side that is forbidden is reported as not found, so the front would log no denial.
  std::optional<Error> denied;
  if (wanted.visibility_on) {
    wanted.visibility_on = [&denied, ask = wanted.visibility_on](std::string_view branch) {
      Result<Visibility> visible = ask(branch);
      if (!visible) denied = visible.error();
      return visible;
    };
  }
  const Result<DiffPage> page =
      diff_points(context.graph(), request.text("from"), request.text("to"), wanted,
                  request.optional_text("page_token"));
  if (!page && page.error().reason() == Reason::kNotFound && denied && context.log_denial) {
    context.log_denial(*denied);
  }
  if (!page) return Failure(page.error());
  return with_diff_page(Json::object(), *page, context.encoding);
}

std::string describe_point_diff(const Json& result) {
  return fmt::format("from {} to {}\n{}", plain(result["from_commit_id"]),
                     plain(result["to_commit_id"]), describe_diff_page(result));
}

// With `source`, GET /diff answers as GET /branches/diff does.
std::vector<Field> point_pair_fields() {
  return {{.name = "from",
           .help = "The earlier side: a branch, for its head, or a commit.",
           .value_name = "POINT"},
          {.name = "to", .help = "The later side: a branch or a commit.", .value_name = "POINT"},
          {.name = "source",
           .help = "Instead of two points: list what this branch changed since its merge base.",
           .excludes = {"from", "to"},
           .flag = kNoFlag},
          {.name = "target",
           .help = "With `source`: the branch that is to get its changes.",
           .fallback = "main",
           .excludes = {"from", "to"},
           .flag = kNoFlag}};
}

}  // namespace

void add_diff_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "branch_diff",
      .command = "branch diff",
      .summary = "List what a branch has changed since its merge base",
      .details = "Pass source_commit_id to a merge as if_source_commit to merge exactly this.",
      .example = "omnigraph branch diff review/import --into main --store tasks.omni\n"
                 "omnigraph branch diff review/import --stat --store tasks.omni",
      .tool = true,
      .filters = true,
      .fields = join_fields({branch_pair_fields(), diff_page_fields()}),
      .routes = {{"GET", "/branches/diff", "getBranchDiff"}},
      .result = "BranchDiff",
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
      .filters = true,
      .fields = branch_pair_fields(),
      .routes = {{"GET", "/merge-base", "getMergeBase"},
                 {"GET", "/branches/merge-base", "getBranchMergeBase"}},
      .result = "{source: string, target: string, source_commit_id: string, "
                "target_commit_id: string, merge_base_commit_id: string, "
                "merge_base_commit_ids: [string], merge_base: Commit}",
      .reasons = {Reason::kMergeConflict, Reason::kHistoryDropped},
      .run = show_merge_base,
  });
  table.push_back({
      .name = "diff",
      .command = "diff",
      .summary = "List how the rows differ between two branches or commits",
      .details = "The net change that leads from one state to the other, whatever lies between "
                 "them. To review a branch before a merge, use `branch diff`.",
      .example = "omnigraph diff --from 01JF3Z8Q5M0000010000000400 --to main --store tasks.omni",
      .filters = true,
      .fields = join_fields({point_pair_fields(), diff_page_fields()}),
      .routes = {{"GET", "/diff", "diffBranches"}},
      .result = "{from_commit_id: string, to_commit_id: string, schema_steps: [object], "
                "changes?: [Change], totals?: [ChangeTotal], next_page_token?: string}|BranchDiff",
      .reasons = {Reason::kMergeConflict, Reason::kHistoryDropped},
      .run = diff_two_points,
      .describe = describe_point_diff,
      .listing = {.member = "changes", .described = true, .paged = true},
  });
}

}  // namespace omnigraph
