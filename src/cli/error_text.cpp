#include "cli/error_text.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/json.h"

namespace omnigraph {
namespace {

// A page of a merge's conflicts. The totals and the advice come last, so they do not scroll away.
std::string conflicts_for_people(const Json& details) {
  std::string text;
  for (const Json& conflict : items_of(details["merge_conflicts"])) {
    text += fmt::format("\n  {} {} {}: {}", plain(conflict["kind"]), plain(conflict["type_name"]),
                        plain(conflict["entity_id"]), plain(conflict["message"]));
    if (const Json* id = conflict.find("conflict_id")) text += "\n    id     " + plain(*id);
    for (const char* side : {"base", "source", "target"}) {
      if (const Json* row = conflict.find(side))
        text += fmt::format("\n    {:<6} {}", side, row->text());
    }
  }
  for (const Json& total : items_of(details["merge_conflict_totals"])) {
    text += fmt::format("\n{}: {} {}", plain(total["type_name"]), plain(total["count"]),
                        plain(total["kind"]));
  }
  if (const Json* next = details.find("next_conflict_offset")) {
    text += "\nNot all are listed. For the next, add --conflict-offset " + plain(*next);
  }
  const auto has_id = [](const Json& conflict) { return conflict.find("conflict_id") != nullptr; };
  if (std::ranges::any_of(items_of(details["merge_conflicts"]), has_id)) {
    text +=
        "\nSettle one with --take-source ID or --take-target ID, or all of these with "
        "--prefer source|target --if-conflicts " +
        plain(details["conflict_digest"]);
  }
  return text;
}

}  // namespace

std::string error_for_people(const Error& error) {
  // Wrappers look for this word, and without it would send the write again.
  const bool is_unsettled = error.reason() == Reason::kRecoveryRequired;
  std::string text = (is_unsettled ? "error: recovery_required: " : "error: ") + error.message();
  text += conflicts_for_people(error.details());
  const std::string id = plain(error.details()["recovery_required"]["operation_id"]);
  if (!id.empty()) text += "\nTo settle it, run: omnigraph operation status " + id;
  return text;
}

}  // namespace omnigraph
