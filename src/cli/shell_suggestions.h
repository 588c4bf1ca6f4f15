#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "cli/line_editor.h"
#include "cli/shell_input.h"

namespace omnigraph {

// The names that completion can offer. Each function is called only if its names may fit.
struct ShellNames {
  std::function<Json()> types;  // as `schema show --types` lists them
  std::function<std::vector<std::string>()> branches;
  std::function<std::vector<std::string>()> stored_queries;
  std::vector<std::string> parameters;
  std::vector<std::string> own_commands;
};

// `input` has had everything before the cursor, and `after` is the text behind it.
Suggestions suggest(const ShellInput& input, std::string_view after, const ShellNames& names);

}  // namespace omnigraph
