#include "cli/shell.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <unistd.h>

#include "api/version.h"
#include "base/io.h"
#include "base/limits.h"
#include "base/strings.h"
#include "cli/config.h"
#include "cli/line_editor.h"
#include "cli/shell_commands.h"
#include "cli/terminal.h"
#include "cli/terminal_signals.h"
#include "text/text_input.h"

namespace omnigraph {
namespace {

// What sh reports of a program that Ctrl-C has ended.
constexpr int kInterruptedExit = 130;

ShellSession starting_session(const CommandLine& line, const Request& request) {
  ShellSession session;
  if (request.has("params")) session.parameters = request.json("params");
  for (const char* flag : {"format", "quiet", "yes"}) {
    if (line.has(flag)) session.general.set(flag, line.general[flag]);
  }
  if (line.has("json")) session.general.set("format", "json");
  return session;
}

// None if the script goes on; else its exit code.
std::optional<int> run_script_entry(ShellHost& host, ShellCommands& commands,
                                    const ShellEntry& entry) {
  // Between entries there is nothing to report, so Ctrl-C then simply ends the process.
  const TerminalSignals signals;
  const Result<int> outcome = commands.run(entry);
  const int code = outcome ? *outcome
                           : host.report(outcome.error().within(fmt::format("line {}", entry.line)),
                                         commands.wants_json());
  // Only the exit code of an unknown outcome says more than that of Ctrl-C.
  const bool is_unknown = !outcome && outcome.error().reason() == Reason::kRecoveryRequired;
  if (*first_interrupt() && !is_unknown) return kInterruptedExit;
  return code != 0 || commands.has_quit() ? std::optional(code) : std::nullopt;
}

// Each entry runs as soon as it has arrived, so a program can converse with the shell over pipes.
Result<int> run_script(ShellHost& host, ShellCommands& commands, std::string_view charset) {
  const std::unique_ptr<ByteSource> bytes = OG_TRY(open_source("-"));
  const std::unique_ptr<ByteSource> text = OG_TRY(open_text(*bytes, "standard input", charset));
  ShellInput input;
  std::string piece(64 * kKiB, '\0');
  while (true) {
    const size_t size = OG_TRY(text->read(piece));
    const Status added = input.add(std::string_view(piece).substr(0, size));
    if (size == 0) input.finish();
    while (const std::optional<ShellEntry> entry = input.take()) {
      if (const std::optional<int> code = run_script_entry(host, commands, *entry)) return *code;
    }
    if (!added)
      return Failure(added.error().within(fmt::format("line {}", input.unfinished().line)));
    if (size == 0) return 0;
  }
}

// Neither GQ nor a command, and so perhaps a secret that was pasted into the wrong window.
bool was_not_understood(const Error& error) {
  return error.reason() == Reason::kUsage ||
         plain(error.details()["diagnostic"]["code"]).starts_with('Q');
}

class Prompt {
 public:
  Prompt(ShellHost& host, ShellCommands& commands) : host_(host), commands_(commands) {}

  Status run(std::string history_path) {
    const TerminalSignals signals;
    editor_ = OG_TRY(LineEditor::open(std::move(history_path),
                                      [this](std::string_view before, std::string_view after) {
                                        ShellInput typed = input_;
                                        if (!typed.add(before)) return Suggestions();
                                        return suggest(typed, after, commands_.names());
                                      }));
    while (!commands_.has_quit()) {
      forget_interrupts();
      const std::optional<std::string> typed = editor_->read(text());
      if (!typed) break;
      if (*first_interrupt()) {
        drop_input();
      } else {
        run_typed(*typed);
      }
    }
    if (drop_input()) print_notice("note: the last entry was not run");
    return {};
  }

 private:
  // `main> `, and while an entry goes on, what it has open: `   {> `.
  std::string text() const {
    const std::string branch = printable(commands_.branch());
    const char mark = input_.open_mark();
    if (input_.unfinished().text.empty() && mark == '\0') return branch + "> ";
    return fmt::format("{:>{}}> ", mark == '\0' ? '-' : mark, branch.size());
  }

  void run_typed(std::string_view typed) {
    if (const Status added = input_.add(typed); !added) {
      host_.report(added.error(), false);
      input_ = {};
    }
    while (const std::optional<ShellEntry> entry = input_.take()) {
      if (run_entry(*entry) && !*first_interrupt() && !commands_.has_quit()) continue;
      // A command that is typed below unfinished GQ, such as `\quit`, is meant all the same.
      if (entry->kind == ShellEntry::Kind::kCutShort && trim(typed).starts_with('\\')) continue;
      // The rest of a pasted block may rely on what has failed, as a write does on `\use`.
      if (drop_input()) print_notice("note: the rest of the input was not run");
    }
  }

  bool run_entry(const ShellEntry& entry) {
    editor_->remember(entry.text);
    const Result<int> code = commands_.run(entry);
    if (!code && *first_interrupt()) print_notice("");  // leaves the line of the terminal's "^C"
    if (!code) host_.report(code.error(), commands_.wants_json());
    if ((code || !was_not_understood(code.error())) && !host_.holds_token(entry.text)) {
      const Status saved = editor_->save(entry.text);
      if (!saved) print_notice("warning: the history is not kept: " + saved.error().message());
    }
    return code == 0;
  }

  // It stays in the session's history. False if there was none.
  bool drop_input() {
    input_.finish();
    bool had_any = false;
    while (const std::optional<ShellEntry> entry = input_.take()) {
      editor_->remember(entry->text);
      had_any = true;
    }
    return had_any;
  }

  ShellHost& host_;
  ShellCommands& commands_;
  ShellInput input_;
  std::unique_ptr<LineEditor> editor_;
};

}  // namespace

Result<int> run_shell(ShellHost& host, Environment& environment, const CommandLine& line,
                      const Request& request, std::string_view graph) {
  ShellCommands commands(host, environment, starting_session(line, request),
                         request.flag("timing"));
  OG_TRY(commands.use(request.text("branch")));
  if (::isatty(STDIN_FILENO) == 0) return run_script(host, commands, request.text("charset"));

  if (!line.has("quiet")) {
    print_notice(fmt::format("omnigraph {} on {}\nEnd GQ with ';'. Type \\help for help.",
                             release_version(), graph));
  }
  const std::string directory = request.flag("no_history") ? "" : config_directory();
  OG_TRY(Prompt(host, commands).run(directory.empty() ? "" : directory + "/shell_history"));
  return 0;
}

}  // namespace omnigraph
