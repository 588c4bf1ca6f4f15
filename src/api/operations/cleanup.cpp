#include "admin/cleanup/cleanup.h"

#include <optional>
#include <string>
#include <utility>

#include "api/operations/all.h"

namespace omnigraph {
namespace {

Result<Json> clean_graph(Context& context, const Request& request) {
  OG_TRY(context.allow({Action::kReclaim}));
  CleanupPolicy policy{request.count("keep"), request.duration("older_than")};
  if (!policy.keep && !policy.older_than) {
    return fail(Reason::kInvalidInput, "cleanup requires at least one of --keep or --older-than");
  }
  if (policy.keep == 0U) policy.keep = 1;  // a branch keeps its head
  const bool confirmed = request.flag("confirm");
  const CleanupReport report =
      OG_TRY(confirmed ? clean_up(context.graph(), policy, context.interrupt)
                       : preview_cleanup(context.graph(), policy));

  const Json seconds = policy.older_than ? Json(policy.older_than->count() / 1'000'000) : Json();
  // Omnigraph reports by table. History here belongs to the graph as a whole.
  const Json datasets = Json::array({Json::object({{"type_key", "*"},
                                                   {"bytes_removed", report.bytes},
                                                   {"old_versions_removed", report.commits},
                                                   {"error", nullptr}})});
  Json result = Json::object({{"uri", context.location},
                              {"confirmed", confirmed},
                              {"keep_versions", policy.keep},
                              {"older_than_secs", seconds},
                              {"commits_removed", report.commits},
                              {"branches_removed", report.branches},
                              {"objects_removed", report.objects},
                              {"bytes_removed", report.bytes},
                              {"datasets", datasets}});
  Json notices;
  if (!report.postponed_rewrite.empty()) {
    result.set("rewrite_postponed", true);
    notices.push("values that no kept commit can read may stay in storage until a later cleanup: " +
                 report.postponed_rewrite);
  }
  if (report.index_failure) {
    notices.push("searches are slower until `optimize` builds their indexes again: " +
                 report.index_failure->message());
  }
  if (!notices.is_null()) result.set("notices", std::move(notices));
  return result;
}

std::string describe_cleanup(const Json& result) {
  const bool confirmed = result["confirmed"].as_bool() == true;
  return fmt::format("{} {} commits, {} deleted branches and {} objects ({} bytes){}\n",
                     confirmed ? "removed" : "would remove", plain(result["commits_removed"]),
                     plain(result["branches_removed"]), plain(result["objects_removed"]),
                     plain(result["bytes_removed"]), confirmed ? "" : "; rerun with --confirm");
}

}  // namespace

void add_cleanup_operations(std::vector<Operation>& table) {
  table.push_back({
      .name = "cleanup",
      .command = "cleanup",
      .summary = "Drop old history and reclaim its storage",
      .details =
          "Also reclaims deleted branches and what crashed writers left. A commit is dropped "
          "only if every rule that is given allows it. Without --confirm it only says what "
          "it would remove. It is safe beside writers.",
      .example = "omnigraph cleanup --keep 100 --older-than 7d tasks.omni\n"
                 "omnigraph cleanup --keep 100 --older-than 7d --confirm tasks.omni",
      .writes = true,
      .fields = {{.name = "keep",
                  .type = FieldType::kCount,
                  .help = "Keep this many of each branch's latest commits."},
                 {.name = "older_than",
                  .type = FieldType::kDuration,
                  .help = "Drop only commits older than this, such as 7d."},
                 {.name = "confirm", .type = FieldType::kBool, .help = "Really remove them."}},
      .routes = {{"POST", "/cleanup", "cleanup", Body::kJson}},
      .result = "{uri: string, confirmed: boolean, keep_versions: integer?,"
                " older_than_secs: integer?, commits_removed: integer, branches_removed: integer,"
                " objects_removed: integer, bytes_removed: integer, datasets: [object],"
                " rewrite_postponed?: boolean, notices?: [string]}",
      .run = clean_graph,
      .describe = describe_cleanup,
      .destroys = [](const Request& request) -> std::optional<std::string> {
        if (!request.flag("confirm")) return std::nullopt;
        return "drop old history";
      },
  });
}

}  // namespace omnigraph
