#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/context.h"
#include "api/field.h"
#include "api/request.h"
#include "base/error.h"
#include "base/json.h"

namespace omnigraph {

// What an operation acts on.
enum class Scope : uint8_t {
  kGraph,     // an open graph; through a server too, if the operation has a route
  kLocation,  // Context::location, which need not hold a graph
  kServer,    // a server as a whole; its routes do not lie under a graph
  kNone,      // only what its fields name
};

enum class Body : uint8_t {
  kNone,  // the fields are query parameters
  kJson,  // the fields are its members
  kRaw,   // the operation's input; the fields are query parameters
};

struct Route {
  std::string_view method;
  std::string_view path;  // under /graphs/{graph_id}; {braces} hold a field
  std::string_view id;    // OpenAPI's operationId
  Body body = Body::kNone;
  bool conditional = false;    // needs the header Omnigraph-If-Graph-Commit, which others refuse
  std::string_view successor;  // the path that replaces this deprecated one
  // Fields that this route gives another fallback, as text.
  std::vector<std::pair<std::string_view, std::string_view>> fallbacks;
  std::vector<std::string_view> omitted;  // members of the result that this route leaves out
  bool has_no_content = false;  // the result is an empty object, which HTTP gives as a 204
};

// Bytes that an operation reads from Context::input: a file or "-" on the command line, a raw body
// over HTTP, and a string member in a JSON body or an MCP call.
struct Input {
  std::string_view name = "data";  // of the flag and of the member
  std::string_view help;
  std::string_view path_field = "data_file";  // as in Field
  std::string_view media_type = "application/x-ndjson";
};

// The rows in a result, for the formats table, csv, jsonl and kv.
struct Listing {
  std::string_view member;  // an array of objects, or of plain values for one column
  // By default the result's own `columns`, or else every key that the rows have.
  std::vector<std::string_view> columns;
  bool described = false;  // `describe` shows the rows itself, so no table follows by default
  bool paged = false;      // its pages can be joined: see api/all_pages.h
};

using Completion = std::function<void(Result<Json>)>;

// One thing that users can ask for. The command line, the HTTP routes, the OpenAPI document and the
// MCP tools are all made from these, and hold no knowledge of their own about any of them.
struct Operation {
  std::string_view name;     // "commit_list"; also the MCP tool's
  std::string_view command;  // "commit list"; empty if it is not on the command line
  std::vector<std::string_view> command_aliases;
  std::string_view summary;  // one line
  std::string_view details;  // for --help, OpenAPI and models
  std::string_view example;  // command lines

  Scope scope = Scope::kGraph;
  std::vector<std::string_view> graph_unless;  // fields that each make the graph unnecessary
  bool writes = false;
  bool runs_gq = false;            // so a deadline bounds it, even if it writes
  bool endless = false;            // may run for as long as its caller stays
  bool tool = false;               // offered over MCP
  bool graph_comes_first = false;  // it may be a positional, before those of the fields
  // It keeps to Context::visibility(), or shows and changes no row. Without this, it is refused to
  // a caller whose rules have `types` or `hide`.
  bool filters = false;
  // A caller has no use for it unless it may do one of these, on some branch. By default that is
  // `change` if it writes, and else `read`.
  std::vector<Action> needs;

  std::vector<Field> fields;
  std::optional<Input> input;
  // If not empty, the handler writes its result to Context::output and returns null. The
  // command line offers --out FILE.
  std::string_view output_media_type;
  // If not empty, the output's last line is an object with this one member, which --out prints as
  // the result instead of writing it to the file.
  std::string_view output_trailer;
  std::vector<Route> routes;  // the command line calls a server by the first

  std::string_view result;  // its shape, in the notation of api/shape.h
  // Beyond those that possible_reasons() gives every read or every write.
  std::vector<Reason> reasons;

  Result<Json> (*run)(Context& context, const Request& request) = nullptr;
  // Optional: does what `run` does without holding the thread for long, and calls `done` once, on
  // any thread. It keeps no reference to its arguments. False if this request needs `run` instead.
  bool (*start)(Context& context, const Request& request, Completion& done) = nullptr;
  // Optional: says more exactly than `writes`, where the name in the route's path decides.
  bool (*writes_by_name)(const Database& database, std::string_view name) = nullptr;

  // The rest is for the command line, and sees only the result, which may come from a server.
  // A member `notices`, an array of strings, goes to standard error.
  // Lines for people, above the listing. With neither, the result's members are listed.
  std::string (*describe)(const Json& result) = nullptr;
  Listing listing;
  // For a result that reports a failure.
  int (*exit_code)(const Json& result) = nullptr;
  // The same for streamed lines: the code after one more, given the code so far (at first 0).
  int (*line_exit_code)(std::string_view line, int so_far) = nullptr;
  // What the request would destroy, if anything. A graph that is not local then needs --yes.
  std::optional<std::string> (*destroys)(const Request& request) = nullptr;

  // By name or alias.
  const Field* find_field(std::string_view field_name) const;
};

size_t operation_area_count();
const std::vector<Operation>& operation_area(size_t index);
// The table. To add operations, write a file in api/operations and list it in operations/all.h.
// Each file's part is made when it is first reached, since one command needs only one of them.
inline auto operations() {
  return std::views::iota(size_t{0}, operation_area_count()) |
         std::views::transform(&operation_area) | std::views::join;
}
const Operation* find_operation(std::string_view name);
// The one built-in MCP tool that is not in the table.
inline constexpr std::string_view kGuideTool = "gq_guide";
// Comes before the name of a stored query that could be taken for another tool.
inline constexpr std::string_view kStoredToolPrefix = "stored_";
// The name of a stored query as an MCP tool, which no operation's tool has.
std::string stored_tool_name(std::string_view query);

// `encoding`, which perform() puts into the context.
Field encoding_field();

// Runs the operation, with the request's `encoding` if it has one. The context's deadline binds
// only reads that are not streamed, and mutations.
Result<Json> perform(Context& context, const Request& request);
// The same through Operation::start. False, with `done` untouched, if perform() is needed.
bool try_start(Context& context, const Request& request, Completion& done);

std::vector<Reason> possible_reasons(const Operation& operation);

// kInvalidInput: "unknown `kind` 'name'; did you mean...".
Failure unknown_field(const Operation& operation, std::string_view kind, std::string_view name);

}  // namespace omnigraph
