#include "api/change_listing.h"

#include <utility>

#include "value/calendar.h"

namespace omnigraph {
namespace {

constexpr uint64_t kMaxChangesPerPage = 8192;

std::string describe_endpoints(const Json& image) {
  const Json& ends = image["endpoints"];
  return ends.is_null() ? "" : fmt::format(" ({} -> {})", plain(ends["from"]), plain(ends["to"]));
}

}  // namespace

std::vector<Field> change_filter_fields() {
  return {{.name = "kind",
           .type = FieldType::kStrings,
           .help = "Only nodes, or only edges.",
           .choices = {"node", "edge"}},
          {.name = "type",
           .type = FieldType::kStrings,
           .help = "Only this type.",
           .value_name = "TYPE"},
          {.name = "op",
           .type = FieldType::kStrings,
           .help = "Only this kind of change.",
           .choices = {kChangeOpNames.begin(), kChangeOpNames.end()}}};
}

ChangeFilter read_change_filter(const Request& request) {
  return {request.strings("kind"), request.strings("type"), request.strings("op")};
}

std::vector<Field> change_page_fields() {
  return join_fields({change_filter_fields(),
                      {{.name = "limit",
                        .type = FieldType::kCount,
                        .help = "The most changes on a page: by default 1000, at most 8192."},
                       encoding_field()}});
}

Field page_token_field() {
  return {.name = "page_token",
          .help = "Fetch only the page that this `next_page_token` names.",
          .value_name = "TOKEN"};
}

VisibilityOn visibility_on_branches(const Context& context, Visibility limit) {
  if (!context.authorizer) return nullptr;
  return [&context, limit = std::move(limit)](std::string_view branch) -> Result<Visibility> {
    return limit.within(OG_TRY(context.visibility({Action::kRead, branch})));
  };
}

Result<PageRequest> read_page_request(const Context& context, const Request& request) {
  PageRequest page{.filter = read_change_filter(request),
                   .interrupt = context.interrupt,
                   .cache = &context.database->changed_ids(),
                   .visibility_on = visibility_on_branches(context)};
  page.max_changes = request.count("limit").value_or(page.max_changes);
  if (page.max_changes == 0) return fail(Reason::kInvalidInput, "limit must be at least 1");
  if (page.max_changes > kMaxChangesPerPage) {
    return over_limit("changes per page", kMaxChangesPerPage, page.max_changes);
  }
  return page;
}

std::string describe_schema_steps(const Json& steps) {
  std::string lines;
  for (const Json& step : items_of(steps)) {
    lines += fmt::format("schema: {}\n", plain(step["description"]));
  }
  return lines;
}

std::string describe_images(const Json& change) {
  const Json& before = change["before"];
  const Json& after = change["after"];
  std::string text = describe_endpoints(after.is_null() ? before : after);
  if (after.is_null()) return text;
  for (const auto& [name, value] : *after["properties"].as_object()) {
    const Json& old = before["properties"][name];
    if (old == value) continue;
    text += fmt::format("\n    {}: {}{}", name, before.is_null() ? "" : old.text() + " -> ",
                        value.text());
  }
  return text;
}

std::string describe_changes(const Json& result) {
  std::string lines = describe_schema_steps(result["schema_steps"]);
  for (const Json& change : *result["changes"].as_array()) {
    lines += fmt::format("{} {} {}{}\n", plain(change["op"]), plain(change["type"]["name"]),
                         plain(change["id"]), describe_images(change));
  }
  if (const Json* token = result.find("next_page_token")) {
    lines += fmt::format("next_page_token: {}\n", plain(*token));
  }
  return lines;
}

std::string describe_cause(const Json& cause) {
  const auto part = [&](std::string_view prefix, std::string_view key) {
    return cause[key].is_null() ? "" : fmt::format("{}{}", prefix, plain(cause[key]));
  };
  return fmt::format("{}{}{} at {}{}", plain(cause["graph_commit_id"]),
                     part(" on ", "authored_branch"), part(" by ", "actor_id"),
                     format_datetime(cause["authored_at"].as_int().value_or(0) / 1000),
                     part(": ", "message"));
}

}  // namespace omnigraph
