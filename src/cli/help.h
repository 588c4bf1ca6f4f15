#pragma once

#include <string>
#include <string_view>

#include "api/operation.h"

namespace omnigraph {

std::string command_help(const Operation& operation);
// The commands that start with `words`; all of them if it is empty.
std::string overview_help(std::string_view words);

// A script for "bash", "zsh" or "fish".
std::string completion_script(std::string_view shell);

}  // namespace omnigraph
