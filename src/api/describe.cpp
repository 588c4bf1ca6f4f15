#include "api/describe.h"

#include <fmt/format.h>

namespace omnigraph {

bool is_proposal(const Json& commit) { return commit["published"] == Json(false); }

std::string describe_commit(const Json& result) {
  const Json& commit = result["commit"];
  if (commit.is_null()) return "nothing changed, so there is no commit\n";
  const std::string_view replay = result["rows_withheld"] == Json(true)
                                      ? " (replayed; the policy now withholds its rows)"
                                      : " (replayed)";
  return fmt::format("{}commit {}, version {}{}\n",
                     is_proposal(commit) ? plain(commit["kind"]) + ' ' : "",
                     plain(commit["graph_commit_id"]), plain(commit["graph_manifest_version"]),
                     result["replayed"] == Json(true) ? replay : "");
}

std::string counted(const Json& count, std::string_view noun) {
  return fmt::format("{} {}{}", plain(count), noun, count.as_uint() == 1 ? "" : "s");
}

}  // namespace omnigraph
