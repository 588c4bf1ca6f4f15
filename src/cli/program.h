#pragma once

#include <memory>
#include <string>
#include <vector>

#include "api/remote.h"
#include "cli/command_line.h"
#include "cli/config.h"
#include "cli/destination.h"
#include "cli/render.h"
#include "cli/shell.h"
#include "cli/terminal.h"
#include "storage/local/output_file.h"

namespace omnigraph {

// One run of the command line. It keeps what it opened, so that the process can exit without
// taking that apart.
class Program final : private ShellHost {
 public:
  explicit Program(std::shared_ptr<Environment> environment);

  // Returns the exit code.
  int run(std::vector<std::string> arguments);

 private:
  Result<int> execute(std::vector<std::string> arguments);
  Result<Request> make_request() const;
  Status confirm(const Request& request) const;
  Status connect(const Request& request);
  Result<int> call_and_show(const Request& request);
  Result<Json> call(const Request& request, ByteSink* output, RowSink* rows = nullptr);
  Result<int> call_and_print(const Request& request);
  Result<int> call_and_stream(const Request& request);
  Result<int> call_with_trailer(const Request& request, OutputFile& file);
  Result<int> serve_mcp(const Request& request);
  Result<int> start_shell(const Request& request);
  Status take_up_new_token();
  Presentation presentation(const CommandLine& line) const;
  int report(const Error& error);
  void notify(std::string_view line) const;
  void finish();

  Result<int> run_in_shell(const CommandLine& line) override;
  Result<Json> ask(const Request& request) override;
  Status print(const CommandLine& line, const Json& result) override;
  int report(const Error& error, bool as_json) override;
  bool holds_token(std::string_view text) const override;

  Context context_;
  StandardOutput stdout_;
  bool is_in_shell_ = false;
  bool as_json_ = false;
  CommandLine line_;
  OperatorConfig config_;
  Destination destination_;
  std::unique_ptr<RemoteConnection> remote_;
  std::shared_ptr<const void> idle_file_closer_;
};

}  // namespace omnigraph
