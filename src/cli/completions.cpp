#include <string>

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/help.h"

namespace omnigraph {
namespace {

// The cases map the command's words so far to what can follow, and a flag to its choices.
constexpr std::string_view kBashScript = R"(_omnigraph() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}}
  local command= offered= word
  for word in "${{COMP_WORDS[@]:1:$((COMP_CWORD-1))}}"; do
    case "${{command:+$command }}$word" in
      {commands}) command="${{command:+$command }}$word" ;;
    esac
  done
  case "$command:$previous:$current" in
{cases}  esac
  COMPREPLY=($(compgen -W "$offered" -- "$current"))
}}
complete -o default -F _omnigraph omnigraph
)";

// zsh runs a file of its $fpath at the first Tab, which the last line must therefore answer.
constexpr std::string_view kZshScript = R"(#compdef omnigraph
autoload -U +X bashcompinit && bashcompinit
{}[[ $funcstack[1] != _omnigraph ]] || _bash_complete -o default -F _omnigraph
)";

// The groups of commands ("branch"), after the empty one.
std::vector<std::string> command_groups() {
  std::vector<std::string> groups = {""};
  for (std::string& word : next_words("")) {
    if (!next_words(word).empty()) groups.push_back(std::move(word));
  }
  return groups;
}

std::string bash_case(std::string_view pattern, const auto& offered) {
  return fmt::format("    {}) offered='{}' ;;\n", pattern, fmt::join(offered, " "));
}

std::string bash_script() {
  std::vector<std::string> known;
  std::string cases;
  for (const Operation* operation : commands()) {
    known.push_back(fmt::format("'{}'", operation->command));
    std::vector<std::string> names;
    for (const Flag& flag : flags_of(*operation)) {
      names.push_back("--" + flag.name);
      if (flag.field == nullptr || flag.field->choices.empty()) continue;
      cases +=
          bash_case(fmt::format("'{}':--{}:*", operation->command, flag.name), flag.field->choices);
    }
    cases += bash_case(fmt::format("'{}':*:-*", operation->command), names);
    for (const Field* field : positionals_of(*operation)) {
      if (field->choices.empty()) continue;
      cases += bash_case(fmt::format("'{}':[!-]*", operation->command), field->choices);
    }
  }
  for (const std::string& group : command_groups()) {
    if (!group.empty()) known.push_back(group);
    cases += bash_case(fmt::format("'{}':*", group), next_words(group));
  }
  return fmt::format(fmt::runtime(kBashScript), fmt::arg("commands", fmt::join(known, "|")),
                     fmt::arg("cases", cases));
}

std::string fish_quoted(std::string_view text) {
  std::string out = "'";
  for (const char each : text) {
    if (each == '\'' || each == '\\') out += '\\';
    out += each;
  }
  return out + '\'';
}

std::string fish_flag(const Operation& operation, const Flag& flag) {
  std::string line = fmt::format("complete -c omnigraph -n '__omnigraph_is {}' -l {}",
                                 operation.command, flag.name);
  if (flag.letter != 0) line += fmt::format(" -s {}", flag.letter);
  if (flag.field != nullptr && !flag.field->choices.empty()) {
    line += fmt::format(" -x -a '{}'", fmt::join(flag.field->choices, " "));
  } else if (flag.takes_value()) {
    line += " -r";
  }
  const std::string_view help = flag.field != nullptr ? flag.field->help : operation.input->help;
  return fmt::format("{} -d {}\n", line, fish_quoted(help));
}

std::string fish_script() {
  std::string out =
      "function __omnigraph_is\n"
      "  string match -q -- \"* $argv *\" (string join ' ' -- (commandline -opc))' '\n"
      "end\n";
  for (const std::string& group : command_groups()) {
    const std::string words = fmt::format("{}", fmt::join(next_words(group), " "));
    const std::string condition =
        group.empty() ? "__fish_use_subcommand"
                      : fmt::format("__omnigraph_is {}; and not __fish_seen_subcommand_from {}",
                                    group, words);
    out += fmt::format("complete -c omnigraph -f -n '{}' -a '{}'\n", condition, words);
  }
  for (const Operation* operation : commands()) {
    for (const Flag& flag : flags_of(*operation)) out += fish_flag(*operation, flag);
  }
  return out;
}

}  // namespace

std::string completion_script(std::string_view shell) {
  if (shell == "fish") return fish_script();
  if (shell == "bash") return bash_script();
  return fmt::format(kZshScript, bash_script());
}

}  // namespace omnigraph
