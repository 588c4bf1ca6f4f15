#pragma once

#include <string>
#include <string_view>

#include "api/operation.h"

// What a model reads before it has called anything. Every word is paid for in each conversation, so
// these are shorter than the table's help, and leave out what only the other fronts can do.
namespace omnigraph {

// Under 2 KB, where some hosts cut it off.
std::string model_instructions(bool read_only);

// By default the operation's summary and details.
std::string tool_description(const Operation& operation);

// Whether the tool, which writes, can lose data as well as add it.
bool is_destructive(const Operation& operation);

// By default the field's help.
std::string_view argument_help(const Operation& operation, const Field& field);

}  // namespace omnigraph
