#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "cli/command_line.h"

namespace omnigraph {

// What a shell keeps from one entry to the next, and how that makes a command line of each.
struct ShellSession {
  std::string branch = "main";
  Json parameters = Json::object();
  std::map<std::string, std::string> settings;
  Json general = Json::object();  // the flags that every command gets, as in CommandLine

  // A `query` or a `mutate`, for a query, a statement, or the body of a query alone.
  Result<CommandLine> line_of_gq(std::string_view gq, std::vector<std::string> flags) const;
  // For the words that would follow `omnigraph`.
  Result<CommandLine> line_of_command(std::vector<std::string> words) const;
  // For `set name = value` and `reset name`.
  Status change_setting(std::string_view gq);
};

// Whether the shell can run it on the graph that it has open.
bool runs_in_shell(const Operation& operation);

// The type with which a query that declares no parameters gets this one.
std::string inferred_type(const Json& parameter);

}  // namespace omnigraph
