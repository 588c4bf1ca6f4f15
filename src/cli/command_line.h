#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/operation.h"

namespace omnigraph {

struct CommandLine {
  std::string words;                     // as typed; empty if there are none
  const Operation* operation = nullptr;  // none if the words only start a command
  Json fields = Json::object();          // the operation's, with the files that they name read
  Json general = Json::object();         // by the names of general_fields()
  std::optional<std::string> input_path;

  bool has(std::string_view general_name) const;
  // Empty if it was not given.
  std::string text(std::string_view general_name) const;
};

// Mistakes in the arguments are kUsage; a file that cannot be read fails as reading it does. With
// --help, nothing but the command is read.
Result<CommandLine> parse_command_line(std::vector<std::string> arguments);

// Whether this is `query NAME` or `mutate NAME` with no source, which a server holds.
bool names_stored_query(const CommandLine& line);

// Whether errors are wanted as JSON, which must be known even of arguments that do not parse.
bool asks_for_json(std::span<const std::string> arguments);

}  // namespace omnigraph
