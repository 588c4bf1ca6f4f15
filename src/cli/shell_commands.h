#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "cli/shell.h"
#include "cli/shell_input.h"
#include "cli/shell_session.h"
#include "cli/shell_suggestions.h"

namespace omnigraph {

// Carries out a shell's entries: GQ, the shell's own commands, and those of the command line.
class ShellCommands {
 public:
  ShellCommands(ShellHost& host, Environment& environment, ShellSession session, bool shows_times);

  // Gives the exit code that the command line would.
  Result<int> run(const ShellEntry& entry);
  // Makes it the current branch, if it exists.
  Status use(const std::string& branch);

  const std::string& branch() const { return session_.branch; }
  bool has_quit() const { return has_quit_; }
  // Whether the last entry's error is wanted as JSON.
  bool wants_json() const { return wants_json_; }
  // Its functions ask the graph, so that other people's changes show. They give nothing on failure.
  ShellNames names();

 private:
  struct Own {
    std::string_view names;  // separated by spaces
    std::string_view usage;
    std::string_view help;
    Result<int> (ShellCommands::*run)(std::string_view argument);
  };
  static const std::vector<Own>& own();

  Result<int> run_command(std::string_view command);
  Result<int> run_line(const CommandLine& line);
  Error explain(const Error& error, const CommandLine& line);
  Result<Json> ask(std::string_view operation, Json fields = {});
  Result<Json> types_of(const std::string& branch);
  Result<int> print_rows(Json rows);

  Result<int> help(std::string_view command);
  Result<int> describe(std::string_view type_name);
  Result<int> use_command(std::string_view branch);
  Result<int> set(std::string_view argument);
  Result<int> unset(std::string_view name);
  Result<int> format(std::string_view name);
  Result<int> timing(std::string_view state);
  Result<int> again(std::string_view flags);
  Result<int> quit(std::string_view argument);

  ShellHost& host_;
  Environment& environment_;
  ShellSession session_;
  std::string last_gq_;
  bool shows_times_;
  bool wants_json_ = false;
  bool has_quit_ = false;
};

}  // namespace omnigraph
