#pragma once

#include <expected>
#include <span>
#include <string>
#include <vector>

// The only use of CLI11, kept apart because it is slow to compile.
namespace omnigraph {

struct FlagSyntax {
  std::string name;  // without "--"
  char letter = 0;
  bool takes_value = true;
};

struct ParsedFlags {
  std::vector<std::vector<std::string>> values;  // for each flag, one for each use
  std::vector<std::string> positionals;
  std::vector<std::string> unknown_flags;
};

// The error is a message.
std::expected<ParsedFlags, std::string> parse_flags(std::span<const FlagSyntax> flags,
                                                    std::span<const std::string> arguments);

}  // namespace omnigraph
