#include "cli/flag_parser.h"

#include <algorithm>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace omnigraph {
namespace {

// CLI11 takes its arguments last first, and would let "--flag=" swallow the next one.
std::vector<std::string> for_cli11(std::span<const FlagSyntax> flags,
                                   std::span<const std::string> arguments) {
  std::vector<std::string> prepared;
  for (const std::string& argument : arguments) {
    const auto left_empty = [&](const FlagSyntax& flag) {
      return flag.takes_value && argument == "--" + flag.name + "=";
    };
    if (argument.ends_with('=') && std::ranges::any_of(flags, left_empty)) {
      prepared.insert(prepared.end(), {argument.substr(0, argument.size() - 1), ""});
    } else {
      prepared.push_back(argument);
    }
  }
  std::ranges::reverse(prepared);
  return prepared;
}

// Declaring a flag costs CLI11 a comparison with every other, so only likely ones are declared.
bool is_mentioned(const FlagSyntax& flag, std::span<const std::string> arguments) {
  return std::ranges::any_of(arguments, [&](std::string_view argument) {
    if (argument.starts_with("--")) return argument.substr(2).starts_with(flag.name);
    return argument.starts_with('-') && flag.letter != 0;
  });
}

CLI::Option* declare_flag(CLI::App& parser, const FlagSyntax& flag) {
  std::string names = "--" + flag.name;
  if (flag.letter != 0) names += std::string(",-") + flag.letter;
  if (!flag.takes_value) return parser.add_flag(names);
  return parser.add_option(names)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

}  // namespace

std::expected<ParsedFlags, std::string> parse_flags(std::span<const FlagSyntax> flags,
                                                    std::span<const std::string> arguments) {
  CLI::App parser;
  parser.set_help_flag();
  parser.allow_extras();
  std::vector<CLI::Option*> options;
  for (const FlagSyntax& flag : flags) {
    options.push_back(is_mentioned(flag, arguments) ? declare_flag(parser, flag) : nullptr);
  }
  try {
    parser.parse(for_cli11(flags, arguments));
  } catch (const CLI::ArgumentMismatch&) {
    return std::unexpected(arguments.back() + " needs a value");
  } catch (const CLI::ParseError& problem) {
    return std::unexpected(problem.what());
  }

  ParsedFlags parsed;
  for (const CLI::Option* option : options) {
    parsed.values.push_back(option != nullptr ? option->results() : CLI::results_t());
  }
  bool flags_ended = false;
  for (std::string& word : parser.remaining()) {
    if (!flags_ended && word == "--") {
      flags_ended = true;
    } else if (!flags_ended && word.size() > 1 && word[0] == '-' && std::isdigit(word[1]) == 0) {
      parsed.unknown_flags.push_back(std::move(word));
    } else {
      parsed.positionals.push_back(std::move(word));
    }
  }
  return parsed;
}

}  // namespace omnigraph
