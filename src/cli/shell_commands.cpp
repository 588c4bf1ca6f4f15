#include "cli/shell_commands.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "api/json_text.h"
#include "base/strings.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/line_editor.h"
#include "cli/terminal.h"
#include "cli/terminal_signals.h"
#include "lang/source/lexer.h"
#include "text/json_parse.h"

namespace omnigraph {
namespace {

constexpr std::string_view kHelpOnGq =
    R"(GQ ends with ';', or with the brace that closes `query name() { … }`:
  match { $t: Task } return { $t.slug } limit 5;
  update Task set { priority: 1 } where slug = $slug;

)";
constexpr std::string_view kHelpOnTheRest = R"(
Any command on a graph also runs here, on the current branch:
  \branch list    \commit list    \schema show    \query STORED_QUERY
Tab completes, Ctrl-R searches the history, and Ctrl-C stops a query or clears the input.
)";

Result<int> print_text(std::string_view text) {
  OG_TRY(StandardOutput().write(text));
  return 0;
}

// The first word, and the rest.
std::pair<std::string_view, std::string_view> split_off_word(std::string_view text) {
  const size_t end = std::min(text.find_first_of(" \t"), text.size());
  return {text.substr(0, end), trim(text.substr(end))};
}

Result<std::string> only_word(std::string_view argument) {
  const std::vector<std::string> words = OG_TRY(split_words(std::string(argument)));
  if (words.size() == 1) return words.front();
  return fail(Reason::kUsage, "expected one word, not {}", in_quotes(argument));
}

Result<std::string> parameter_name(std::string_view name) {
  if (name.starts_with('$')) name.remove_prefix(1);
  if (!name.empty() && syntax::starts_name(name[0]) &&
      std::ranges::all_of(name, syntax::continues_name)) {
    return std::string(name);
  }
  return fail(Reason::kUsage, "{} is not a parameter's name, which starts with a small letter",
              in_quotes(name));
}

// As an alias's argument: JSON if it is that, and else text.
Result<Json> parameter_value(std::string_view text) {
  if (!is_utf8(text)) return fail(Reason::kUsage, "the value is not UTF-8");
  if (text.starts_with('\'')) return Json(OG_TRY(only_word(text)));
  Result<Json> value = parse_json(text);
  if (value || text.find_first_of("[{\"") == 0) return value;
  return Json(text);
}

}  // namespace

const std::vector<ShellCommands::Own>& ShellCommands::own() {
  static const std::vector<Own> table = {
      {"d dt tables", "[TYPE]", "list the types, or the properties of one",
       &ShellCommands::describe},
      {"use c", "[BRANCH]", "go to a branch", &ShellCommands::use_command},
      {"set", "[NAME VALUE]", "set $NAME to JSON or text, or list the parameters",
       &ShellCommands::set},
      {"unset", "NAME", "remove a parameter", &ShellCommands::unset},
      {"format mode", "[FORMAT]", "print as table, kv, csv, json or jsonl", &ShellCommands::format},
      {"timing timer", "[on|off]", "print each query's time", &ShellCommands::timing},
      {"again", "[FLAGS]", "run the last GQ again, say with --at TIME", &ShellCommands::again},
      {"help h ?", "[COMMAND]", "show this, or a command's flags", &ShellCommands::help},
      {"quit q exit", "", "leave; so does Ctrl-D", &ShellCommands::quit},
  };
  return table;
}

ShellCommands::ShellCommands(ShellHost& host, Environment& environment, ShellSession session,
                             bool shows_times)
    : host_(host),
      environment_(environment),
      session_(std::move(session)),
      shows_times_(shows_times) {}

Result<int> ShellCommands::run(const ShellEntry& entry) {
  wants_json_ = session_.general["format"] == Json("json");
  if (entry.kind == ShellEntry::Kind::kCutShort) {
    return fail(Reason::kUsage, "a command came before the ';' of this GQ, which was not run");
  }
  if (entry.kind == ShellEntry::Kind::kCommand) return run_command(entry.body());
  const std::string word = first_word(entry.text);
  if (word == "set" || word == "reset") {
    OG_TRY(session_.change_setting(entry.body()));
    return 0;
  }
  last_gq_ = entry.body();
  if (word == "show") last_gq_ += "\n;";  // the one statement whose grammar has it
  return again("");
}

Result<int> ShellCommands::run_command(std::string_view command) {
  if (command.contains('\0')) return fail(Reason::kUsage, "the command holds a NUL character");
  const auto [name, argument] = split_off_word(command);
  std::vector<std::string> known = next_words("");
  for (const Own& each : own()) {
    const std::vector<std::string_view> spellings = split(each.names, ' ');
    if (std::ranges::count(spellings, ascii_lower(name)) > 0) return (this->*each.run)(argument);
    known.emplace_back(spellings.front());
  }
  if (std::ranges::count(known, name) == 0) {
    return fail(Reason::kUsage, "unknown command {}{}", in_quotes(name), did_you_mean(name, known));
  }
  return run_line(OG_TRY(session_.line_of_command(OG_TRY(split_words(std::string(command))))));
}

Result<int> ShellCommands::run_line(const CommandLine& line) {
  if (line.has("help")) {
    return print_text(line.operation ? command_help(*line.operation) : overview_help(line.words));
  }
  wants_json_ = line.has("json") || line.text("format") == "json";
  const Microseconds started = environment_.steady_time();
  const Result<int> code = host_.run_in_shell(line);
  if (!code) return Failure(explain(code.error(), line));
  if (*first_interrupt() && line.operation->writes) {
    print_notice("note: Ctrl-C came too late to stop the write, whose result stands");
  }
  const std::chrono::duration<double, std::milli> time = environment_.steady_time() - started;
  if (shows_times_) print_notice(fmt::format("time: {:.3f} ms", time.count()));
  return *code;
}

// Adds what only the shell knows.
Error ShellCommands::explain(const Error& error, const CommandLine& line) {
  const Operation& operation = *line.operation;
  if (error.reason() == Reason::kCancelled && *first_interrupt()) {
    // A write that takes a precondition is one commit, and has no effect if it fails.
    const bool is_one_commit = operation.find_field("if_commit") != nullptr;
    return make_error(Reason::kCancelled, "stopped by Ctrl-C{}",
                      !operation.writes ? ""
                      : is_one_commit   ? "; nothing was committed"
                                        : "; what it had done by then stays");
  }
  if (error.reason() == Reason::kNotFound && branch() != "main") {
    const Result<Json> types = types_of(branch());
    if (types || types.error().reason() != Reason::kNotFound) return error;
    return make_error(Reason::kNotFound,
                      "the current branch {} has been deleted; go to another, as with \\use main",
                      in_quotes(branch()));
  }
  return error;
}

Result<Json> ShellCommands::ask(std::string_view operation, Json fields) {
  return host_.ask(OG_TRY(Request::make(*find_operation(operation), std::move(fields))));
}

Result<Json> ShellCommands::types_of(const std::string& branch) {
  const Json schema =
      OG_TRY(ask("schema_show", Json::object({{"branch", branch}, {"types", true}})));
  return schema["types"];
}

Status ShellCommands::use(const std::string& branch) {
  // One may have the right to change a branch without the right to read it.
  const Result<Json> types = types_of(branch);
  if (!types && types.error().reason() != Reason::kForbidden) return Failure(types.error());
  session_.branch = branch;
  return {};
}

ShellNames ShellCommands::names() {
  ShellNames names;
  names.types = [this] { return types_of(branch()).value_or(Json()); };
  const auto listed = [this](std::string_view operation, std::string_view member) {
    const Json result = ask(operation).value_or(Json());
    std::vector<std::string> found;
    for (const Json& item : items_of(result[member])) {
      found.push_back(item.as_string() != nullptr ? plain(item) : plain(open_raw(item, 1)["name"]));
    }
    return found;
  };
  names.branches = [listed] { return listed("branch_list", "branches"); };
  names.stored_queries = [listed] { return listed("list_queries", "queries"); };
  for (const auto& [name, value] : *session_.parameters.as_object())
    names.parameters.push_back(name);
  for (const Own& each : own()) names.own_commands.emplace_back(split_off_word(each.names).first);
  return names;
}

Result<int> ShellCommands::print_rows(Json rows) {
  static const Operation listing{.listing = {"rows"}};
  const CommandLine line{.operation = &listing, .general = session_.general};
  OG_TRY(host_.print(line, Json::object({{"rows", std::move(rows)}})));
  return 0;
}

Result<int> ShellCommands::help(std::string_view command) {
  if (command.starts_with('\\')) command.remove_prefix(1);
  std::string lines;
  for (const Own& each : own()) {
    const std::string_view name = split_off_word(each.names).first;
    if (!command.empty() && command != name) continue;
    lines += fmt::format("  {:<20}{}\n", fmt::format("\\{} {}", name, each.usage), each.help);
  }
  if (command.empty()) return print_text(fmt::format("{}{}{}", kHelpOnGq, lines, kHelpOnTheRest));
  if (!lines.empty()) return print_text(lines);
  return run_line(
      OG_TRY(session_.line_of_command(OG_TRY(split_words(fmt::format("{} --help", command))))));
}

Result<int> ShellCommands::describe(std::string_view type_name) {
  const Json types = OG_TRY(types_of(branch()));
  Json rows = Json::array();
  std::vector<std::string> known;
  for (Json type : items_of(types)) {
    known.push_back(plain(type["name"]));
    if (equal_ignoring_case(known.back(), type_name)) return print_rows(type["properties"]);
    type.erase("properties");
    rows.push(std::move(type));
  }
  if (type_name.empty()) return print_rows(std::move(rows));
  return fail(Reason::kNotFound, "unknown type {}{}", in_quotes(type_name),
              did_you_mean(type_name, known));
}

Result<int> ShellCommands::use_command(std::string_view branch) {
  if (branch.empty()) return print_text(session_.branch + '\n');
  OG_TRY(use(OG_TRY(only_word(branch))));
  return 0;
}

Result<int> ShellCommands::set(std::string_view argument) {
  if (argument.empty()) {
    Json rows = Json::array();
    for (const auto& [name, value] : *session_.parameters.as_object()) {
      rows.push(Json::object({{"name", name}, {"type", inferred_type(value)}, {"value", value}}));
    }
    return print_rows(std::move(rows));
  }
  const auto [word, text] = split_off_word(argument);
  const std::string name = OG_TRY(parameter_name(word));
  if (text.empty() || text.starts_with('=')) {
    return fail(Reason::kUsage, "write \\set {} VALUE, with no '='", name);
  }
  session_.parameters.set(name, OG_TRY(parameter_value(text)));
  return 0;
}

Result<int> ShellCommands::unset(std::string_view name) {
  session_.parameters.erase(OG_TRY(parameter_name(name)));
  return 0;
}

Result<int> ShellCommands::format(std::string_view name) {
  if (name.empty()) {
    const std::string current = plain(session_.general["format"]);
    return print_text((current.empty() ? "table" : current) + '\n');
  }
  const Field& field = *std::ranges::find(general_fields(), "format", &Field::name);
  if (const Status known = check_value(field, name); !known) {
    return Failure(Error(Reason::kUsage, known.error().message()));
  }
  session_.general.set("format", name);
  return 0;
}

Result<int> ShellCommands::timing(std::string_view state) {
  if (!state.empty() && state != "on" && state != "off") {
    return fail(Reason::kUsage, "expected on or off, not {}", in_quotes(state));
  }
  shows_times_ = state.empty() ? !shows_times_ : state == "on";
  if (state.empty()) print_notice(shows_times_ ? "timing is on" : "timing is off");
  return 0;
}

Result<int> ShellCommands::again(std::string_view flags) {
  if (last_gq_.empty()) return fail(Reason::kUsage, "no GQ has been run yet");
  return run_line(OG_TRY(session_.line_of_gq(last_gq_, OG_TRY(split_words(std::string(flags))))));
}

Result<int> ShellCommands::quit(std::string_view argument) {
  if (!argument.empty()) return fail(Reason::kUsage, "unexpected argument {}", in_quotes(argument));
  has_quit_ = true;
  return 0;
}

}  // namespace omnigraph
