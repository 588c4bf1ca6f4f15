#include "mcp/tools.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <utility>

#include "api/http_binding.h"
#include "api/json_text.h"
#include "base/hash.h"
#include "mcp/guide.h"
#include "mcp/tool_schema.h"
#include "mcp/usable_names.h"

namespace omnigraph {
namespace {

constexpr std::string_view kGraphSeparator = "__";
constexpr size_t kLongestToolName = 64;

// An upload's thread may outlast its call, so this owns its bytes.
class OwnedStringSource final : public ByteSource {
 public:
  explicit OwnedStringSource(std::string bytes) : bytes_(std::move(bytes)), reader_(bytes_) {}
  Result<size_t> read(std::span<char> into) override { return reader_.read(into); }
  std::optional<uint64_t> size() const override { return bytes_.size(); }

 private:
  std::string bytes_;
  StringSource reader_;
};

bool is_offered(const McpAccess& access, const Operation& operation) {
  return operation.tool && operation.output_media_type.empty() &&
         !(operation.writes && access.read_only);
}

// With one graph, that is the empty id, and its queries go by their bare names.
std::vector<std::string> graphs_with_tools(const McpAccess& access) {
  std::vector<std::string> ids = access.graph_ids ? access.graph_ids() : std::vector<std::string>();
  return ids.size() > 1 ? ids : std::vector<std::string>{""};
}

std::string tool_name_in(const std::string& graph, const std::string& query) {
  if (graph.empty()) return stored_tool_name(query);
  return fmt::format("{}{}{}", graph, kGraphSeparator, query);
}

// A model's API refuses the whole list for one name that is too long or starts with a digit.
std::string listed_name(const std::string& name) {
  const bool starts_well = std::isdigit(static_cast<unsigned char>(name.front())) == 0;
  if (starts_well && name.size() <= kLongestToolName) return name;
  std::string prefixed = starts_well ? name : '_' + name;
  if (prefixed.size() <= kLongestToolName) return prefixed;
  const std::string ending = fmt::format("_{:08x}", static_cast<uint32_t>(hash64(name)));
  return prefixed.substr(0, kLongestToolName - ending.size()) + ending;
}

struct StoredTool {
  std::string name;
  std::string graph;
  Json query;  // as list_queries has it
};

// A graph that is closed to the caller offers no queries. The table's tools will say why.
// Unless `only` is empty, the graph need list no other query.
Result<std::vector<StoredTool>> stored_tools_of(const McpAccess& access, const std::string& graph,
                                                std::string_view only = {}) {
  const auto connection = access.connect(graph);
  if (!connection) return std::vector<StoredTool>();
  const Json fields = only.empty() ? Json() : Json::object({{"name", only}});
  const Result<Json> listed =
      (*connection)->call(OG_TRY(Request::make(*find_operation("list_queries"), fields)), {});
  if (!listed && (listed.error().reason() == Reason::kForbidden ||
                  listed.error().reason() == Reason::kNotFound)) {
    return std::vector<StoredTool>();
  }
  OG_TRY(listed);
  std::vector<StoredTool> tools;
  for (const Json& item : items_of((*listed)["queries"])) {
    const Json query = open_raw(item, kMaxNesting);
    if (access.read_only && query["mutation"] != Json(false)) continue;
    tools.push_back({tool_name_in(graph, plain(query["name"])), graph, query});
  }
  return tools;
}

// The one query of the graph whose tool could have this name. Empty if the name does not tell.
std::string_view query_of_tool(const std::string& graph, std::string_view name) {
  if (name.size() == kLongestToolName) return {};  // it may have been shortened
  const std::string prefix =
      graph.empty() ? std::string(kStoredToolPrefix) : tool_name_in(graph, "");
  if (name.starts_with(prefix)) return name.substr(prefix.size());
  return graph.empty() ? name : std::string_view();
}

Result<std::optional<StoredTool>> find_stored_tool(const McpAccess& access, std::string_view name) {
  for (const std::string& graph : graphs_with_tools(access)) {
    const std::string_view start = std::string_view(graph).substr(0, kLongestToolName / 2);
    if (!name.starts_with(start) && !(name.starts_with('_') && name.substr(1).starts_with(start)))
      continue;
    std::vector<StoredTool> tools =
        OG_TRY(stored_tools_of(access, graph, query_of_tool(graph, name)));
    for (StoredTool& tool : tools) {
      if (tool.name == name || listed_name(tool.name) == name) return std::move(tool);
    }
  }
  return std::nullopt;
}

// The name may be that of a stored query which a policy keeps from the caller.
void report_unknown_tool(const McpAccess& access, std::string_view name) {
  if (!access.on_unlisted_query) return;
  for (const std::string& graph : graphs_with_tools(access)) {
    const std::string prefix = graph.empty() ? "" : tool_name_in(graph, "");
    if (name.starts_with(prefix)) access.on_unlisted_query(graph, name.substr(prefix.size()));
  }
}

Result<Json> call_through(Connection& connection, const Operation& operation, Json fields,
                          Streams streams) {
  const std::optional<std::string> input = OG_TRY(take_input(operation, fields));
  if (input) {
    streams.open_input = [&]() -> Result<std::unique_ptr<ByteSource>> {
      return std::make_unique<OwnedStringSource>(*input);
    };
    streams.input_repeats = true;
  }
  return connection.call(OG_TRY(Request::make(operation, std::move(fields))), streams);
}

ToolOffer offer_of(const McpAccess& access) {
  return {.chooses_graph = access.graph_ids != nullptr, .read_only = access.read_only};
}

Result<Json> call_guide(const McpAccess& access, std::string_view graph, Connection& connection,
                        Json fields) {
  const UsableNames usable(access, std::string(graph));
  const auto is_usable = [&](const Operation& each) {
    return is_offered(access, each) && (each.name == kGuideTool || usable.has_tool(each.name));
  };
  const GuideReader reader{connection, *access.environment, offer_of(access), is_usable};
  return read_guide(reader, OG_TRY(Request::make(guide_operation(), std::move(fields))));
}

Result<ToolAnswer> call_with_pages(const McpAccess& access, std::string_view graph,
                                   const Operation& operation, bool writes, Json arguments,
                                   const Streams& streams) {
  const std::shared_ptr<Connection> connection = OG_TRY(access.connect(graph));
  const auto call = [&](Json fields, RowSink* rows) {
    if (operation.name == kGuideTool)
      return call_guide(access, graph, *connection, std::move(fields));
    Streams own = streams;
    own.rows = rows;
    return call_through(*connection, operation, std::move(fields), std::move(own));
  };
  const auto new_key = [&] {
    return access.new_idempotency_key ? access.new_idempotency_key()
                                      : access.environment->new_ulid().text();
  };
  return call_for_page({operation, writes, call, new_key}, std::move(arguments));
}

Result<ToolAnswer> call_operation_tool(const McpAccess& access, const Operation& operation,
                                       Json arguments, const Streams& streams) {
  if (!is_offered(access, operation))
    return fail(Reason::kForbidden, "this connection is read-only");
  std::string graph;
  if (access.graph_ids) {
    graph = plain(arguments["graph"]);
    arguments.erase("graph");
  }
  if (access.read_only && operation.find_field("read_only") != nullptr) {
    arguments.set("read_only", true);
  }
  return call_with_pages(access, graph, operation, operation.writes, std::move(arguments), streams);
}

Result<ToolAnswer> call_stored_tool(const McpAccess& access, const StoredTool& tool, Json arguments,
                                    const Streams& streams) {
  const Json& query = tool.query;
  // Checked before `name` is set, so that a parameter of that name is not silently lost.
  for (const Json& parameter : items_of(query["params"])) {
    const std::string name = plain(parameter["name"]);
    if (arguments.find(name) != nullptr && arguments.find("params") == nullptr) {
      return fail(Reason::kInvalidInput, "the parameter '{}' belongs inside the object 'params'",
                  name);
    }
  }
  arguments.set("name", query["name"]).set("expect_mutation", query["mutation"]);
  return call_with_pages(access, tool.graph, *find_operation("invoke_query"),
                         query["mutation"] != Json(false), std::move(arguments), streams);
}

ToolAnswer answer_of(Result<ToolAnswer> outcome) {
  return outcome ? *std::move(outcome) : tool_refusal(outcome.error());
}

}  // namespace

Json list_mcp_tools(const McpAccess& access) {
  std::vector<UsableNames> usable;
  for (const std::string& graph : graphs_with_tools(access)) usable.emplace_back(access, graph);
  const auto can_use = [&](std::string_view tool) {
    return std::ranges::any_of(usable,
                               [&](const UsableNames& names) { return names.has_tool(tool); });
  };
  Json tools = Json::array();
  if (can_use("schema_show")) {
    tools.push(operation_tool(guide_operation(), offer_of(access)));
  }
  for (const Operation& operation : operations()) {
    if (is_offered(access, operation) && can_use(operation.name)) {
      tools.push(operation_tool(operation, offer_of(access)));
    }
  }
  for (const UsableNames& names : usable) {
    if (!names.has_queries()) continue;
    const auto stored = stored_tools_of(access, names.graph()).value_or(std::vector<StoredTool>());
    for (const StoredTool& tool : stored) {
      if (!names.has_query(plain(tool.query["name"]))) continue;
      tools.push(stored_query_tool(listed_name(tool.name), tool.query));
    }
  }
  return tools;
}

std::optional<ToolAnswer> call_mcp_tool(const McpAccess& access, std::string_view name,
                                        Json arguments,
                                        std::shared_ptr<const std::atomic<bool>> cancelled) {
  const Streams streams{.cancelled = std::move(cancelled)};
  const Operation* operation = name == kGuideTool ? &guide_operation() : find_operation(name);
  if (operation != nullptr && operation->tool) {
    return answer_of(call_operation_tool(access, *operation, std::move(arguments), streams));
  }
  const Result<std::optional<StoredTool>> tool = find_stored_tool(access, name);
  if (!tool) return tool_refusal(tool.error());
  if (!*tool) {
    report_unknown_tool(access, name);
    return std::nullopt;
  }
  return answer_of(call_stored_tool(access, **tool, std::move(arguments), streams));
}

}  // namespace omnigraph
