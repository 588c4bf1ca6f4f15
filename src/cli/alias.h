#pragma once

#include "cli/command_line.h"
#include "cli/config.h"

namespace omnigraph {

// The `query NAME --server ...` that `alias NAME ARGS` stands for.
Result<CommandLine> expand_alias(const CommandLine& line, const OperatorConfig& config);

}  // namespace omnigraph
