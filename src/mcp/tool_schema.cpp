#include "mcp/tool_schema.h"

#include <string>
#include <utility>

#include "api/gq/script.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "base/strings.h"
#include "mcp/paging.h"
#include "mcp/tool_texts.h"

namespace omnigraph {
namespace {

Json typed(std::string_view type) { return Json::object({{"type", type}}); }

Json array_of(Json items) { return typed("array").set("items", std::move(items)); }

class ObjectSchema {
 public:
  void add(std::string_view name, Json schema, bool required) {
    properties_.set(name, std::move(schema));
    if (required) required_.push(name);
  }
  bool requires_any() const { return !required_.is_null(); }
  Json json() const {
    Json schema = typed("object").set("properties", properties_);
    if (requires_any()) schema.set("required", required_);
    return schema;
  }

 private:
  Json properties_ = Json::object();
  Json required_;
};

// File names and engine settings would only cost a model its attention, and JSON has no charset.
bool is_for_models(const Field& field) {
  return field.name != "set" && field.name != "charset" &&
         !(field.incidental && field.flag == kNoFlag);
}

void add_arguments(ObjectSchema& input, const Operation& operation,
                   const std::vector<Field>& fields);

Json argument_schema(const Operation& operation, const Field& field) {
  Json word = typed("string");
  if (!field.choices.empty()) {
    word.set("enum", Json::Array(field.choices.begin(), field.choices.end()));
  }
  switch (field.type) {
    case FieldType::kString:
    case FieldType::kText: return word;
    case FieldType::kStrings: return array_of(std::move(word));
    case FieldType::kBool: return typed("boolean");
    case FieldType::kCount:
    case FieldType::kBytes: return typed("integer");
    case FieldType::kDuration: return typed("number");
    case FieldType::kObject:
    case FieldType::kVersions: return typed("object");
    case FieldType::kObjects: break;
  }
  ObjectSchema item;
  add_arguments(item, operation, field.members);
  return array_of(item.json());
}

// Help for every argument would double the list, so that of the optional ones is left to the guide.
void add_arguments(ObjectSchema& input, const Operation& operation,
                   const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    if (!is_for_models(field)) continue;
    Json schema = argument_schema(operation, field);
    if (field.required) schema.set("description", argument_help(operation, field));
    input.add(field.name, std::move(schema), field.required);
  }
}

Json tool_entry(std::string_view name, std::string_view description, const ObjectSchema& input,
                bool writes, bool destroys) {
  Json annotations = Json::object({{"readOnlyHint", !writes}, {"openWorldHint", false}});
  if (writes) annotations.set("destructiveHint", destroys);
  return Json::object({{"name", name},
                       {"description", trim(description)},
                       {"inputSchema", input.json()},
                       {"annotations", std::move(annotations)}});
}

// A schema with no type is refused, so a Json parameter lists its kinds.
Json any_value_schema() {
  Json kinds = Json::array({typed("object"), typed("string"), typed("number"), typed("boolean")});
  kinds.push(array_of(Json::object({{"anyOf", kinds}})));
  return Json::object({{"anyOf", std::move(kinds)}});
}

ObjectSchema parameter_schemas(const Json& described);

Json schema_of_kind(const Json& parameter, const std::string& kind) {
  if (kind == "bool") return typed("boolean");
  if (kind == "int" || kind == "bigint") return typed("integer");
  if (kind == "float") return typed("number");
  if (kind == "date") return typed("string").set("description", "YYYY-MM-DD");
  if (kind == "datetime") return typed("string").set("format", "date-time");
  if (kind == "object") return parameter_schemas(parameter["fields"]).json();
  if (kind == "json") return any_value_schema();
  if (kind == "list") return array_of(schema_of_kind(parameter, plain(parameter["item_kind"])));
  if (kind != "vector") return typed("string");
  const Json& dimensions = parameter["vector_dim"];
  return array_of(typed("number")).set("minItems", dimensions).set("maxItems", dimensions);
}

// Also of the fields of an object. One that may be null is one that may be left out.
ObjectSchema parameter_schemas(const Json& described) {
  ObjectSchema parameters;
  for (const Json& parameter : items_of(described)) {
    Json schema = schema_of_kind(parameter, plain(parameter["kind"]));
    const Json* fallback = parameter.find("default");
    // Nothing may stand beside anyOf.
    if (fallback != nullptr && schema.find("type") != nullptr) schema.set("default", *fallback);
    parameters.add(plain(parameter["name"]), std::move(schema),
                   parameter["nullable"] != Json(true) && fallback == nullptr);
  }
  return parameters;
}

}  // namespace

std::vector<Field> tool_arguments(const Operation& operation, const ToolOffer& offer) {
  std::vector<Field> fields =
      join_fields({operation.fields, paging_fields(operation, operation.writes)});
  if (operation.input) {
    fields.insert(fields.begin(), {.name = operation.input->name,
                                   .type = FieldType::kText,
                                   .help = operation.input->help,
                                   .required = true});
  }
  if (offer.chooses_graph) {
    fields.push_back({.name = "graph", .help = "The graph's id, if the server has several."});
  }
  std::erase_if(fields, [](const Field& field) { return !is_for_models(field); });
  return fields;
}

Json operation_tool(const Operation& operation, const ToolOffer& offer) {
  ObjectSchema input;
  add_arguments(input, operation, tool_arguments(operation, offer));
  // A read that has this field may write unless it is set, as a read-only connection does.
  const bool writes =
      operation.writes || (!offer.read_only && operation.find_field("read_only") != nullptr);
  return tool_entry(operation.name, tool_description(operation), input, writes,
                    is_destructive(operation));
}

Json stored_query_tool(std::string_view tool_name, const Json& query) {
  const Operation& invoke = *find_operation("invoke_query");
  const bool writes = query["mutation"] == Json(true);
  ObjectSchema input;
  if (!items_of(query["params"]).empty()) {
    const ObjectSchema parameters = parameter_schemas(query["params"]);
    input.add("params", parameters.json(), parameters.requires_any());
  }
  add_arguments(input, invoke,
                writes ? join_fields({{branch_field(""), wait_field()}, write_fields()})
                       : join_fields({state_fields(), {digest_field()}}));
  add_arguments(input, invoke, paging_fields(invoke, writes));
  std::string description = plain(query["description"]);
  if (description.empty()) {
    description =
        fmt::format("Runs the stored {} {}.", writes ? "mutation" : "query", plain(query["name"]));
  }
  return tool_entry(tool_name, description + '\n' + plain(query["instruction"]), input, writes,
                    writes);
}

}  // namespace omnigraph
