#include "mcp/guide.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/state_fields.h"
#include "base/strings.h"
#include "lang/schema/schema.h"
#include "mcp/guide_examples.h"
#include "mcp/guide_topics.h"
#include "mcp/tool_texts.h"

namespace omnigraph {
namespace {

std::vector<std::string_view> topic_names() {
  std::vector<std::string_view> names;
  for (const GuideTopic& topic : guide_topics()) names.push_back(topic.name);
  return names;
}

Json arguments_help(const Operation& operation, const std::vector<Field>& fields) {
  Json arguments = Json::object();
  for (const Field& field : fields) {
    std::string help(argument_help(operation, field));
    if (!field.fallback.is_null()) help += fmt::format(" By default {}.", plain(field.fallback));
    arguments.set(field.name, std::move(help));
    for (const Field& member : field.members) {
      arguments.set(fmt::format("{}[].{}", field.name, member.name), member.help);
    }
  }
  return arguments;
}

Result<Json> explain_tool(const GuideReader& reader, const std::string& name) {
  const Operation* operation = name == kGuideTool ? &guide_operation() : find_operation(name);
  if (operation == nullptr || !reader.is_offered(*operation)) {
    return fail(
        Reason::kNotFound,
        "{} is not a built-in tool here. A stored query's tool takes the arguments of query "
        "or mutate",
        in_quotes(name));
  }
  return Json::object(
      {{"tool", name},
       {"description", tool_description(*operation)},
       {"arguments", arguments_help(*operation, tool_arguments(*operation, reader.offer))}});
}

Result<SchemaPtr> callers_schema(const GuideReader& reader, const Request& request) {
  const Request show = OG_TRY(Request::make(*find_operation("schema_show"),
                                            Json::object({{"branch", request.text("branch")}})));
  const Json shown = OG_TRY(reader.connection.call(show, {}));
  return parse_schema(plain(shown["schema_source"]), "schema", reader.environment);
}

Result<const EntityType*> chosen_type(const Schema& schema, const Request& request) {
  if (!request.has("type")) return nullptr;
  const std::string& name = request.text("type");
  if (const EntityType* type = schema.find_table(name)) return type;
  std::vector<std::string> names;
  names.reserve(schema.types.size());
  for (const EntityTypePtr& type : schema.types) names.push_back(type->name);
  return fail(Reason::kNotFound, "type {} not found{}", in_quotes(name), did_you_mean(name, names));
}

}  // namespace

const Operation& guide_operation() {
  static const Operation guide{
      .name = kGuideTool,
      .summary = "Learn GQ, the query language, with examples for this graph that are ready to run",
      .details =
          "`topic` narrows it, and `type` picks the type of the examples. With `tool`, it "
          "explains that tool's arguments instead.",
      .tool = true,
      .fields = {
          {.name = "topic", .help = "Only this part.", .choices = topic_names()},
          {.name = "type", .help = "Make the examples for this type, where it suits them."},
          {.name = "tool", .help = "Explain this tool's arguments.", .excludes = {"topic", "type"}},
          branch_field("The branch whose schema the examples are for.")}};
  return guide;
}

Result<Json> read_guide(const GuideReader& reader, const Request& request) {
  if (request.has("tool")) return explain_tool(reader, request.text("tool"));
  const bool may_write = reader.is_offered(*find_operation("mutate"));
  if (request.text("topic") == kWritesTopic && !may_write) {
    return fail(Reason::kForbidden, "you cannot write here");
  }
  const SchemaPtr schema = OG_TRY(callers_schema(reader, request));
  const ExampleSubject subject{schema, OG_TRY(chosen_type(*schema, request)),
                               request.text("branch")};
  Json topics = Json::array();
  for (const GuideTopic& topic : guide_topics()) {
    if (request.has("topic") && request.text("topic") != topic.name) continue;
    if (topic.name == kWritesTopic && !may_write) continue;
    Json::Array examples = topic.examples(subject);
    const auto is_refused = [&](const Json& example) {
      return !reader.is_offered(*find_operation(plain(example["tool"])));
    };
    // The writes need their scratch branch, so it is all of them or none.
    if (std::ranges::any_of(examples, is_refused)) examples.clear();
    topics.push(Json::object(
        {{"topic", topic.name}, {"guide", topic.text}, {"examples", std::move(examples)}}));
  }
  return Json::object(
      {{"note",
        "Each `guide` uses made-up types. Each example is a call for this graph's schema, "
        "whose `params` are placeholders."},
       {"topics", std::move(topics)}});
}

}  // namespace omnigraph
