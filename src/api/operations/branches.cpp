#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "api/commit_json.h"
#include "api/fork_rights.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "base/strings.h"
#include "branch/graph.h"
#include "value/calendar.h"

namespace omnigraph {
namespace {

Result<BranchStatePtr> starting_state(const Context& context, const Request& request) {
  const std::string& name = request.text("name");
  if (!request.has("from_commit")) {
    OG_TRY(allow_fork(context, request.text("from"), name));
    return context.graph().head(request.text("from"));
  }
  const Ulid id = OG_TRY(parse_commit_id(request.text("from_commit")));
  BranchStatePtr state = OG_TRY(context.graph().state_at(id));
  OG_TRY(allow_fork(context, state->commit.branch, name, state));
  return state;
}

Result<Json> create_named_branch(Context& context, const Request& request) {
  const BranchStatePtr from = OG_TRY(starting_state(context, request));
  OG_TRY(
      context.graph().create_branch(request.text("name"), *from, context.actor, context.interrupt));
  const std::string start = from->commit.published_as.value_or(from->commit.id).text();
  return Json::object({{"uri", context.location},
                       {"from", from->branch},
                       {"from_commit_id", start},
                       {"name", request.text("name")},
                       {"actor_id", context.actor},
                       {"graph_commit_id", start}});
}

struct BranchDetails {
  Commit head;
  std::optional<std::string>
      from;  // the branch that it started on, unless cleanup has dropped that
};

Result<BranchDetails> read_branch_details(Graph& graph, const BranchInfo& branch) {
  const BranchStatePtr head = OG_TRY(graph.head(branch.name));
  if (!branch.created_from) return BranchDetails{head->commit};
  const Result<LoggedCommit> start = graph.commit(*branch.created_from);
  if (!start && start.error().reason() != Reason::kHistoryDropped) return Failure(start.error());
  return BranchDetails{head->commit, start ? std::optional(start->commit.branch) : std::nullopt};
}

Json branch_details_json(const Context& context, const BranchInfo& branch,
                         const BranchDetails& details) {
  return Json::object(
      {{"name", branch.name},
       {"head", commit_json_for(context, details.head)},
       {"updated_at", details.head.created_at.count()},
       {"from", details.from},
       {"from_commit_id", branch.created_from ? Json(branch.created_from->text()) : Json()}});
}

Result<Json> list_branch_names(Context& context, const Request& request) {
  OG_TRY(context.allow({.action = Action::kRead, .on_named_branches = true}));
  std::vector<BranchInfo> branches = OG_TRY(context.graph().branches());
  std::erase_if(branches, [&](const BranchInfo& branch) {
    return !context.is_allowed({Action::kRead, branch.name});
  });
  std::vector<Result<BranchDetails>> found(request.flag("detailed") ? branches.size() : 0);
  OG_TRY(context.graph().objects().overlap(found.size(), [&](size_t index) -> Status {
    OG_TRY(context.interrupt.check());
    found[index] = read_branch_details(context.graph(), branches[index]);
    // A branch may be deleted after it was listed.
    if (found[index] || found[index].error().reason() == Reason::kNotFound) return {};
    return Failure(found[index].error());
  }));
  Json::Array names;
  Json::Array details;
  for (size_t index = 0; index < branches.size(); ++index) {
    const BranchInfo& branch = branches[index];
    if (!found.empty()) {
      if (!found[index]) continue;
      details.push_back(branch_details_json(context, branch, *found[index]));
    }
    names.emplace_back(branch.name);
  }
  Json result = Json::object({{"branches", std::move(names)}});
  if (request.flag("detailed")) result.set("details", std::move(details));
  return result;
}

Result<Json> delete_named_branch(Context& context, const Request& request) {
  const std::string& name = request.text("name");
  OG_TRY(context.allow({.action = Action::kBranchDelete, .target_branch = name}));
  OG_TRY(context.graph().delete_branch(name, std::nullopt, context.interrupt));
  return Json::object({{"uri", context.location}, {"name", name}, {"actor_id", context.actor}});
}

std::string describe_branch_details(const Json& details) {
  const auto moved = std::chrono::floor<std::chrono::milliseconds>(
      Microseconds(details["updated_at"].as_int().value_or(0)));
  std::string line =
      fmt::format("{} at {} of {}", plain(details["name"]),
                  plain(details["head"]["graph_commit_id"]), format_datetime(moved.count()));
  if (!details["from"].is_null()) line += ", from " + plain(details["from"]);
  return line + '\n';
}

std::string describe_branch_names(const Json& result) {
  std::string lines;
  for (const Json& details : items_of(result["details"])) lines += describe_branch_details(details);
  if (!lines.empty()) return lines;
  for (const Json& name : items_of(result["branches"])) lines += plain(name) + '\n';
  return lines;
}

}  // namespace

void add_branch_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "branch_create",
      .command = "branch create",
      .summary = "Create a branch",
      .details = "Copies nothing, whatever the size of the graph.",
      .example = "omnigraph branch create review/import --from main --store tasks.omni",
      .writes = true,
      .tool = true,
      .filters = true,
      .needs = {Action::kBranchCreate},
      .fields =
          {{.name = "name", .help = "The new branch's name.", .required = true, .positional = true},
           {.name = "from",
            .help = "Start from this branch's head.",
            .fallback = "main",
            .value_name = "BRANCH"},
           {.name = "from_commit",
            .help = "Start from this commit.",
            .excludes = {"from"},
            .value_name = "COMMIT"},
           unkept_message_field()},
      .routes = {{"POST", "/branches", "createBranch", Body::kJson}},
      .result =
          "{uri: string, from: string, from_commit_id: string, name: string, actor_id: string?,"
          " graph_commit_id: string}",
      .reasons = {Reason::kAlreadyExists, Reason::kWrongCommitKind, Reason::kHistoryDropped},
      .run = create_named_branch,
      .describe =
          [](const Json& result) {
            return fmt::format("created branch {} from {}\n", plain(result["name"]),
                               plain(result["from"]));
          },
  });
  table.push_back({
      .name = "branch_list",
      .command = "branch list",
      .summary = "List the branches",
      .example = "omnigraph branch list tasks.omni",
      .tool = true,
      .filters = true,
      .fields = {{.name = "detailed",
                  .type = FieldType::kBool,
                  .help = "Also give each one's head, its time, and where the branch started."}},
      .routes = {{"GET", "/branches", "listBranches"}},
      .result = "{branches: [string], details?: [{name: string, head: Commit, updated_at: integer,"
                " from: string?, from_commit_id: string?}]}",
      .run = list_branch_names,
      .describe = describe_branch_names,
      .listing = {.member = "branches", .columns = {"name"}, .described = true},
  });
  table.push_back({
      .name = "branch_delete",
      .command = "branch delete",
      .summary = "Delete a branch",
      .details = "Branches made from it, and history merged from it, are not harmed.",
      .example = "omnigraph branch delete review/import --store tasks.omni",
      .writes = true,
      .tool = true,
      .filters = true,
      .needs = {Action::kBranchDelete},
      .fields = {{.name = "name",
                  .help = "The branch to delete.",
                  .required = true,
                  .aliases = {"branch"},
                  .positional = true},
                 unkept_message_field()},
      .routes = {{"DELETE", "/branches/{branch}", "deleteBranch"}},
      .result = "{uri: string, name: string, actor_id: string?}",
      .run = delete_named_branch,
      .describe =
          [](const Json& result) {
            return fmt::format("deleted branch {}\n", plain(result["name"]));
          },
      .destroys = [](const Request& request) -> std::optional<std::string> {
        return "delete branch " + in_quotes(request.text("name"));
      },
  });
}

}  // namespace omnigraph
