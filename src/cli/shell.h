#pragma once

#include <string_view>

#include "api/request.h"
#include "base/environment.h"
#include "base/error.h"
#include "cli/command_line.h"

namespace omnigraph {

// What a shell needs of the program, which has the graph open. Calls stop at a caught Ctrl-C.
class ShellHost {
 public:
  virtual ~ShellHost() = default;

  // Does what the command line would, but leaves an error to the caller. Gives the exit code.
  virtual Result<int> run_in_shell(const CommandLine& line) = 0;
  // Prints nothing.
  virtual Result<Json> ask(const Request& request) = 0;
  // As if `line` had given this result.
  virtual Status print(const CommandLine& line, const Json& result) = 0;
  // Prints the error, and gives its exit code.
  virtual int report(const Error& error, bool as_json) = 0;
  virtual bool holds_token(std::string_view text) const = 0;
};

// Runs what standard input says, at a prompt if that is a terminal, and gives the exit code. `line`
// and `request` are those of the command `shell`, and `graph` names the graph for people.
Result<int> run_shell(ShellHost& host, Environment& environment, const CommandLine& line,
                      const Request& request, std::string_view graph);

}  // namespace omnigraph
