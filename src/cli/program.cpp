#include "cli/program.h"

#include <exception>
#include <filesystem>
#include <new>
#include <utility>

#include "api/all_pages.h"
#include "api/errors.h"
#include "api/json_text.h"
#include "base/exceptions.h"
#include "base/strings.h"
#include "base/variables.h"
#include "branch/graph.h"
#include "cli/alias.h"
#include "cli/error_text.h"
#include "cli/help.h"
#include "cli/mcp.h"
#include "cli/terminal_signals.h"
#include "db/stored_queries.h"
#include "mcp/line_transport.h"
#include "storage/local/descriptor_pool.h"
#include "storage/local/output_file.h"

namespace omnigraph {
namespace {

// What a shell reports of a program that SIGPIPE ends, as it ends most whose reader has gone.
constexpr int kBrokenPipeExit = 141;
constexpr size_t kTerminalColumnWidth = 80;

Json stats_json(const StoreStats& stats) {
  return Json::object({{"requests", stats.gets + stats.puts + stats.lists + stats.deletes},
                       {"gets", stats.gets.load()},
                       {"puts", stats.puts.load()},
                       {"lists", stats.lists.load()},
                       {"deletes", stats.deletes.load()},
                       {"round_trips", stats.round_trips.load()},
                       {"bytes_read", stats.bytes_read.load()},
                       {"bytes_written", stats.bytes_written.load()}});
}

// Passes streamed lines on, and lets their operation derive an exit code from them.
class JudgingSink final : public ByteSink {
 public:
  JudgingSink(const Operation& operation, ByteSink& next) : operation_(operation), next_(next) {}

  Status write(std::string_view bytes) override {
    for (std::string_view rest = bytes; operation_.line_exit_code != nullptr;) {
      const size_t end = rest.find('\n');
      line_ += rest.substr(0, end);
      if (end == std::string_view::npos) break;
      code_ = operation_.line_exit_code(line_, code_);
      line_.clear();
      rest.remove_prefix(end + 1);
    }
    return next_.write(bytes);
  }
  int code() const { return code_; }

 private:
  const Operation& operation_;
  ByteSink& next_;
  std::string line_;
  int code_ = 0;
};

// Passes all lines on but the last.
class TrailerSink final : public ByteSink {
 public:
  explicit TrailerSink(ByteSink& next) : next_(next) {}

  Status write(std::string_view bytes) override {
    last_line_ += bytes;
    const size_t end =
        last_line_.size() < 2 ? std::string::npos : last_line_.rfind('\n', last_line_.size() - 2);
    if (end == std::string::npos) return {};
    OG_TRY(next_.write(std::string_view(last_line_).substr(0, end + 1)));
    last_line_.erase(0, end + 1);
    return {};
  }
  const std::string& last_line() const { return last_line_; }

 private:
  ByteSink& next_;
  std::string last_line_;
};

// Exit code 1 would tell a script that nothing happened.
Failure unreported_write(const Error& cause, const Json& result) {
  const std::string id = plain(result["commit"]["graph_commit_id"]);
  return fail(Reason::kRecoveryRequired, "the command succeeded{}{}, but its answer is lost: {}",
              id.empty() ? "" : " with commit ", id, cause.message());
}

// Moves a load's rejects from its result to their file. A replay may have none to give.
Status save_rejects(Json& result, OutputFile& file) {
  const std::string* rejects = result["rejects"].as_string();
  if (rejects == nullptr) return {};
  OG_TRY(file.write(*rejects));
  result.erase("rejects");
  return file.finish();
}

}  // namespace

Program::Program(std::shared_ptr<Environment> environment)
    : context_{.environment = std::move(environment), .owns_process = true} {}

int Program::run(std::vector<std::string> arguments) {
  if (arguments.empty()) {
    print_notice(overview_help(""));
    return exit_code(Reason::kUsage);
  }
  as_json_ = asks_for_json(arguments);
  try {
    const Result<int> outcome = execute(std::move(arguments));
    const int code = outcome ? *outcome : report(outcome.error());
    finish();
    return code;
  } catch (const std::bad_alloc&) {
    return report(Error(Reason::kResourceLimit, "out of memory"));
  } catch (const std::exception& problem) {
    return report(Error(Reason::kInternal, problem.what()));
  }
}

Result<int> Program::execute(std::vector<std::string> arguments) {
  line_ = OG_TRY(parse_command_line(std::move(arguments)));
  if (line_.has("help")) {
    OG_TRY(stdout_.write(line_.operation ? command_help(*line_.operation)
                                         : overview_help(line_.words)));
    return 0;
  }
  config_ = OG_TRY(OperatorConfig::load());
  for (const std::string& warning : config_.warnings()) notify("warning: " + warning);
  if (line_.operation->name == "alias") line_ = OG_TRY(expand_alias(line_, config_));
  as_json_ = presentation(line_).format == "json";
  destination_ = OG_TRY(choose_destination(line_, config_));

  const Request request = OG_TRY(make_request());
  OG_TRY(confirm(request));
  OG_TRY(connect(request));
  if (line_.operation->name == "mcp") return serve_mcp(request);
  if (line_.operation->name == "shell") return start_shell(request);
  return call_and_show(request);
}

Result<int> Program::call_and_show(const Request& request) {
  return request.operation().output_media_type.empty() ? call_and_print(request)
                                                       : call_and_stream(request);
}

Result<Request> Program::make_request() const {
  const Operation* operation = line_.operation;
  Json fields = line_.fields;
  if (names_stored_query(line_)) {
    if (!destination_.server && !destination_.stored_queries) {
      return fail(
          Reason::kUsage,
          "'{}' needs --query FILE or -e GQ: only a server or a cluster stores queries by name",
          line_.words);
    }
    fields.set("expect_mutation", operation->writes);
    operation = find_operation("invoke_query");
  }
  const std::string encoding = process_variable("OMNIGRAPH_ENCODING");
  const Field* declared = operation->find_field("encoding");
  if (!encoding.empty() && declared != nullptr && fields["encoding"].is_null()) {
    const Status added = add_from_text(fields, *declared, encoding);
    if (!added) return fail(Reason::kUsage, "OMNIGRAPH_ENCODING: {}", added.error().message());
  }
  return Request::make(*operation, std::move(fields));
}

Status Program::confirm(const Request& request) const {
  const Operation& operation = request.operation();
  if (operation.destroys == nullptr || destination_.is_local() || line_.has("yes")) return {};
  const std::optional<std::string> loss = operation.destroys(request);
  if (!loss) return {};
  const std::string warning = fmt::format("this would {} in {}", *loss, destination_.text());
  const std::optional<bool> agreed = as_json_ ? std::nullopt : ask_user(warning + "; go on?");
  if (agreed.value_or(false)) return {};
  return fail(Reason::kInvalidInput, "{}; {}", warning,
              agreed ? "nothing was done" : "add --yes to agree");
}

Status Program::connect(const Request& request) {
  const bool names_queries = line_.operation->endless && request.has("queries");
  if (destination_.server && names_queries) {
    return fail(Reason::kUsage, "--queries is for --store; a server offers its own stored queries");
  }
  if (destination_.server) {
    remote_ = std::make_unique<RemoteConnection>(*destination_.server, context_.environment);
    return {};
  }
  const std::string actor =
      line_.has("as") ? line_.text("as") : plain(config_.section("operator")["actor"]);
  if (!actor.empty()) context_.actor = actor;
  context_.location = destination_.store;
  if (line_.operation->scope != Scope::kGraph || destination_.store.empty()) return {};
  DatabaseOptions options = OG_TRY(DatabaseOptions::from_variables(context_.environment));
  // Folding cannot wait for the end of a command that may have none.
  options.graph.background_maintenance = line_.operation->endless;
  if (line_.operation->endless)
    idle_file_closer_ = DescriptorPool::of_process()->keep_closing_idle();
  if (names_queries) {
    destination_.stored_queries = OG_TRY(StoredQueries::read(request.text("queries")));
  }
  options.stored_queries = destination_.stored_queries;
  context_.database = OG_TRY(Database::open(destination_.store, std::move(options)));
  return {};
}

Result<Json> Program::call(const Request& request, ByteSink* output, RowSink* rows) {
  Streams streams{.output = output, .rows = rows};
  if (is_in_shell_) {
    streams.cancelled = first_interrupt();
    if (request.may_write()) streams.abandoned = second_interrupt();
  }
  if (line_.input_path) {
    streams.open_input = [this] { return open_source(*line_.input_path); };
    std::error_code unknown;
    streams.input_repeats =
        *line_.input_path != "-" && std::filesystem::is_regular_file(*line_.input_path, unknown);
  }
  // Shared, since an upload's thread may outlast this call.
  const auto bar = std::make_shared<ProgressBar>(context_.environment);
  const bool shares_terminal = output != nullptr && !line_.has("out") && stdout_.is_terminal();
  if (!line_.has("quiet") && !shares_terminal && ::isatty(STDERR_FILENO) != 0) {
    streams.progress = [bar](const Progress& progress) { bar->show(progress); };
  }
  Result<Json> result =
      remote_ ? remote_->call(request, streams) : perform_with(context_, request, streams);
  bar->close();
  return result;
}

Result<int> Program::call_and_print(const Request& request) {
  const Operation& operation = *line_.operation;
  ResultPrinter printer(operation, presentation(line_), stdout_);
  const auto call_once = [&](const Request& page) {
    return call(page, nullptr, operation.runs_gq && !operation.writes ? &printer : nullptr);
  };
  // A file that cannot be made must stop the load before it commits.
  std::unique_ptr<OutputFile> rejects;
  if (line_.has("rejects")) rejects = OG_TRY(OutputFile::create(line_.text("rejects")));
  Json result = OG_TRY(call_for_all_pages(request, call_once));
  const Status saved = rejects ? save_rejects(result, *rejects) : Status();
  if (!saved) return unreported_write(saved.error(), result);
  if (operation.writes || operation.scope == Scope::kNone) {
    for (const Json& notice : items_of(result["notices"])) notify("note: " + plain(notice));
  }

  const Status printed = printer.finish(result);
  if (!printed && operation.writes) return unreported_write(printed.error(), result);
  OG_TRY(printed);
  return operation.exit_code != nullptr ? operation.exit_code(result) : 0;
}

Result<int> Program::call_and_stream(const Request& request) {
  const Operation& operation = request.operation();
  if (line_.has("format") && !line_.text("format").starts_with("json")) {
    return fail(Reason::kUsage, "'{}' streams its output, and has no --format {}", line_.words,
                line_.text("format"));
  }
  std::unique_ptr<OutputFile> file;
  if (line_.has("out") && line_.text("out") != "-")
    file = OG_TRY(OutputFile::create(line_.text("out")));
  if (file && !operation.output_trailer.empty()) return call_with_trailer(request, *file);
  JudgingSink output(operation, file ? static_cast<ByteSink&>(*file) : stdout_);
  const Result<Json> result = call(request, &output);
  const Status ended = stdout_.finish();
  if (!result && operation.writes && stdout_.has_failed()) {
    return fail(Reason::kRecoveryRequired, "acknowledgements are lost: {}",
                result.error().message());
  }
  OG_TRY(result);
  OG_TRY(ended);
  if (file) OG_TRY(file->finish());
  return output.code();
}

Result<int> Program::call_with_trailer(const Request& request, OutputFile& file) {
  const Operation& operation = request.operation();
  TrailerSink output(file);
  OG_TRY(call(request, &output));
  const Json trailer = read_json_text(output.last_line())[operation.output_trailer];
  if (trailer.is_null()) return fail(Reason::kStorageUnavailable, "the output was cut short");
  OG_TRY(file.finish());
  OG_TRY(ResultPrinter(operation, presentation(line_), stdout_).finish(trailer));
  return 0;
}

Result<int> Program::serve_mcp(const Request& request) {
  const McpAccess access = OG_TRY(
      destination_.server ? remote_mcp_access(*destination_.server, context_.environment, request)
                          : direct_mcp_access(context_, request));
  const std::unique_ptr<ByteSource> input = OG_TRY(open_source("-"));
  OG_TRY(serve_mcp_lines(access, *input, stdout_));
  return 0;
}

Result<int> Program::start_shell(const Request& request) {
  is_in_shell_ = true;
  return run_shell(*this, *context_.environment, line_, request, destination_.text());
}

Result<int> Program::run_in_shell(const CommandLine& line) {
  OG_TRY(take_up_new_token());
  CommandLine shells_own = std::exchange(line_, line);
  // An operation leaves its encoding and its deadline in the context, so that is put back.
  Context opened = context_;
  as_json_ = presentation(line_).format == "json";
  // Ctrl-C stops the output of a read, but not the report of a write.
  stdout_ = StandardOutput(!line.operation->writes);
  Result<int> code = catching(
      [&]() -> Result<int> {
        const Request request = OG_TRY(make_request());
        OG_TRY(confirm(request));
        return call_and_show(request);
      },
      Reason::kInternal);
  context_ = std::move(opened);
  line_ = std::move(shells_own);
  return code;
}

// `login` may have replaced a static token since the shell began.
Status Program::take_up_new_token() {
  if (!remote_ || destination_.server->token.empty()) return {};
  Destination now = OG_TRY(choose_destination(line_, config_));
  if (now.server->token == destination_.server->token) return {};
  destination_ = std::move(now);
  remote_ = std::make_unique<RemoteConnection>(*destination_.server, context_.environment);
  return {};
}

Result<Json> Program::ask(const Request& request) {
  OG_TRY(take_up_new_token());
  return call_for_all_pages(request, [this](const Request& page) { return call(page, nullptr); });
}

Status Program::print(const CommandLine& line, const Json& result) {
  stdout_ = StandardOutput();
  return ResultPrinter(*line.operation, presentation(line), stdout_).finish(result);
}

int Program::report(const Error& error, bool as_json) {
  as_json_ = as_json;
  // Among the results of a shell, an error is one more document.
  if (!stdout_.has_failed()) stdout_ = StandardOutput();
  return report(error);
}

bool Program::holds_token(std::string_view text) const {
  // Two parts of a JSON Web Token, each of which starts with `{"` in Base64.
  if (text.find(".eyJ", text.find("eyJ")) != std::string_view::npos) return true;
  const std::string token = destination_.server ? destination_.server->token : "";
  return !token.empty() && text.contains(token);
}

Presentation Program::presentation(const CommandLine& line) const {
  const Json& defaults = config_.section("defaults");
  Presentation chosen{.column_width = defaults["table_max_column_width"].as_uint(),
                      .wrap_cells = defaults["table_cell_layout"] == Json("wrap")};
  if (stdout_.is_terminal() && !chosen.column_width) chosen.column_width = kTerminalColumnWidth;
  if (line.has("json")) {
    chosen.format = "json";
  } else if (line.has("format")) {
    chosen.format = line.text("format");
  } else if (line.operation->name == "query" && !defaults["output"].is_null()) {
    chosen.format = plain(defaults["output"]);
  }
  return chosen;
}

int Program::report(const Error& error) {
  if (stdout_.has_failed() && error.reason() == Reason::kCancelled) return kBrokenPipeExit;
  // After streamed output, an error on stdout could be taken for data.
  const bool printed = as_json_ && !stdout_.has_failed() && !stdout_.has_written() &&
                       stdout_.write(json_indented(error_body(error)) + '\n');
  if (!printed) print_notice(as_json_ ? error_body(error).text() : error_for_people(error));
  if (!as_json_ && error.reason() == Reason::kUsage) {
    print_notice(is_in_shell_ ? "Type \\help for the commands, or \\help COMMAND for one's usage."
                              : "Add --help for the usage and an example.");
  }
  // A caller that reads only standard error must not take this one for a plain failure.
  if (printed && error.reason() == Reason::kRecoveryRequired) print_notice(error_for_people(error));
  return exit_code(error.reason());
}

void Program::notify(std::string_view line) const {
  if (!line_.has("quiet")) print_notice(line);
}

// The answer is out by now, and nothing here can change it.
void Program::finish() {
  if (context_.database && line_.operation->writes) {
    const Status folded = context_.graph().finish_maintenance();
    if (!folded) notify("note: maintenance is left for later: " + folded.error().message());
  }
  if (!line_.has("stats")) return;
  if (context_.database) print_notice(stats_json(context_.graph().objects().stats()).text());
  if (remote_) print_notice(Json::object({{"server_requests", remote_->requests_sent()}}).text());
}

}  // namespace omnigraph
