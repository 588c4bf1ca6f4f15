#include <string>
#include <utility>

#include "api/state_fields.h"
#include "base/strings.h"
#include "base/variables.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/credentials.h"
#include "cli/help.h"
#include "cli/sign_in.h"
#include "cli/terminal.h"

namespace omnigraph {
namespace {

Status store_given_token(const Request& request) {
  const std::string token =
      request.has("token") ? request.text("token") : OG_TRY(read_secret("Token: "));
  if (trim(token).empty()) {
    return fail(Reason::kInvalidInput,
                "no token is given: pipe it to standard input, or use --token");
  }
  const CredentialsWriter writer = OG_TRY(CredentialsWriter::lock());
  return writer.store(request.text("name"), StoredCredential{token});
}

Result<Json> log_in(Context& context, const Request& request) {
  const std::string& server = request.text("name");
  if (is_http_url(server)) {
    return fail(Reason::kUsage,
                "login takes a server's name from {}/config.yaml; for a bare URL, set "
                "OMNIGRAPH_BEARER_TOKEN",
                config_directory());
  }
  const OperatorConfig config = OG_TRY(OperatorConfig::load());
  if (!signs_in(config, server)) {
    OG_TRY(store_given_token(request));
  } else if (request.has("token")) {
    return fail(Reason::kUsage, "{} has 'auth' in the configuration, so it takes no --token",
                in_quotes(server));
  } else {
    OG_TRY(sign_in(config, server, context.environment));
  }

  const bool declared = !config.section("servers")[server].is_null();
  Json result = Json::object(
      {{"server", server}, {"credentials_path", *credentials_path()}, {"declared", declared}});
  if (!declared) {
    result.set("notices",
               Json::array({fmt::format(
                   "the token is used once {}/config.yaml has servers: {{{}: {{url: URL}}}}",
                   config_directory(), server)}));
  }
  return result;
}

Result<Json> log_out(Context&, const Request& request) {
  const CredentialsWriter writer = OG_TRY(CredentialsWriter::lock());
  OG_TRY(writer.store(request.text("name"), std::nullopt));
  return Json::object(
      {{"server", request.text("name")}, {"credentials_path", *credentials_path()}});
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Result<Json> list_profiles(Context&, const Request&) {
  const OperatorConfig config = OG_TRY(OperatorConfig::load());
  Json profiles = Json::array();
  for (const std::string& name : config.names_in("profiles")) {
    const Result<ConfiguredScope> found = config.scope(name);
    const ConfiguredScope scope = found.value_or(ConfiguredScope{"invalid"});
    const std::string problem = found ? "" : found.error().message();
    profiles.push(
        Json::object({{"name", name},
                      {"binding", fmt::format("{}: {}{}", scope.kind, scope.target, problem)},
                      {"scope_kind", scope.kind},
                      {"target", text_or_null(scope.target)},
                      {"valid", found.has_value()},
                      {"error", text_or_null(problem)},
                      {"default_graph", text_or_null(scope.default_graph)},
                      {"active", name == process_variable("OMNIGRAPH_PROFILE")}}));
  }
  return profiles;
}

std::string describe_profiles(const Json& profiles) {
  std::string lines;
  for (const Json& profile : items_of(profiles)) {
    const std::string graph = plain(profile["default_graph"]);
    lines += fmt::format("{}{}  {}{}{}\n", plain(profile["name"]),
                         profile["active"] == Json(true) ? " (active)" : "",
                         plain(profile["binding"]), graph.empty() ? "" : ", graph: ", graph);
  }
  return lines.empty() ? "no profiles are defined\n" : lines;
}

Result<Json> show_profile(Context&, const Request& request) {
  const OperatorConfig config = OG_TRY(OperatorConfig::load());
  const std::string name =
      request.optional_text("name").value_or(process_variable("OMNIGRAPH_PROFILE"));
  const ConfiguredScope scope = OG_TRY(config.scope(name));
  return Json::object({{"name", name.empty() ? "(defaults)" : name},
                       {"scope_kind", scope.kind},
                       {"target", text_or_null(scope.target)},
                       {"endpoint", config.endpoint(scope)},
                       {"default_graph", text_or_null(scope.default_graph)},
                       {"output_format", config.section("defaults")["output"]}});
}

Field server_name_field() {
  return {.name = "name",
          .help = "The server's name in the configuration.",
          .required = true,
          .positional = true};
}

void add_credential_commands(std::vector<Operation>& own) {
  own.push_back({
      .name = "login",
      .command = "login",
      .summary = "Sign in to a server, or store its bearer token",
      .details = "Asks the identity provider if the server has 'auth' in the configuration, and "
                 "else reads a token from standard input. Keeps it in ~/.omnigraph/credentials.",
      .example = "echo \"$TOKEN\" | omnigraph login prod",
      .scope = Scope::kNone,
      .fields = {server_name_field(),
                 {.name = "token", .help = "The token. Other users can see a command line."}},
      .run = log_in,
      .describe =
          [](const Json& result) {
            return fmt::format("stored credential for '{}' in {}\n", plain(result["server"]),
                               plain(result["credentials_path"]));
          },
  });
  own.push_back({
      .name = "logout",
      .command = "logout",
      .summary = "Forget the bearer token for a server",
      .example = "omnigraph logout prod",
      .scope = Scope::kNone,
      .fields = {server_name_field()},
      .run = log_out,
      .describe =
          [](const Json& result) {
            return fmt::format("removed credential for '{}' from {}\n", plain(result["server"]),
                               plain(result["credentials_path"]));
          },
  });
}

void add_config_commands(std::vector<Operation>& own) {
  own.push_back({
      .name = "profile_list",
      .command = "profile list",
      .summary = "List the profiles of the configuration",
      .example = "omnigraph profile list",
      .scope = Scope::kNone,
      .run = list_profiles,
      .describe = describe_profiles,
  });
  own.push_back({
      .name = "profile_show",
      .command = "profile show",
      .summary = "Show what a profile addresses",
      .example = "omnigraph profile show staging",
      .scope = Scope::kNone,
      .fields = {{.name = "name",
                  .help = "By default $OMNIGRAPH_PROFILE, or else the defaults.",
                  .positional = true}},
      .run = show_profile,
  });
  own.push_back({
      .name = "alias",
      .command = "alias",
      .summary = "Run a stored read query by its alias in the configuration",
      .example = "omnigraph alias triage 2026-06-01",
      .scope = Scope::kNone,
      .fields = {{.name = "name", .help = "The alias.", .required = true, .positional = true},
                 {.name = "args",
                  .type = FieldType::kStrings,
                  .help = "Parameters, in the order of the alias's args.",
                  .positional = true},
                 {.name = "params",
                  .type = FieldType::kObject,
                  .help = "Parameters by name, which win over the rest.",
                  .file_flag = "params-file"}},
  });
}

Operation shell_command() {
  return {
      .name = "shell",
      .command = "shell",
      .summary = "Run queries and commands at a prompt",
      .details =
          "Type \\help there. Standard input that is not a terminal is a script, which stops "
          "at its first failure, with that failure's exit code.",
      .example =
          "omnigraph shell tasks.omni\n"
          "omnigraph shell --server https://graph.example.com --branch draft < steps.gq",
      .writes = true,
      .endless = true,
      .fields = {branch_field("The branch to start on."),
                 {.name = "params",
                  .type = FieldType::kObject,
                  .help = "The parameters to start with, as an object keyed without '$'."},
                 {.name = "queries",
                  .help =
                      "Take the queries of this .gq file, or of this directory's, as stored ones.",
                  .value_name = "PATH"},
                 {.name = "charset",
                  .help = "The script's encoding, if it is not UTF-8 and has no byte-order mark.",
                  .value_name = "NAME"},
                 {.name = "timing", .type = FieldType::kBool, .help = "Print each query's time."},
                 {.name = "no_history",
                  .type = FieldType::kBool,
                  .help = "Neither read nor write the history file."}},
  };
}

}  // namespace

std::vector<Operation> own_commands() {
  std::vector<Operation> own;
  own.push_back(shell_command());
  own.push_back({
      .name = "mcp",
      .command = "mcp",
      .summary = "Serve the graph to a model over MCP, on standard input and output",
      .example = "omnigraph mcp --store tasks.omni --queries queries/ --as ada\n"
                 "omnigraph mcp --server https://graph.example.com --read-only",
      .writes = true,
      .endless = true,
      .fields = {{.name = "read_only",
                  .type = FieldType::kBool,
                  .help = "Offer no tool that writes."},
                 {.name = "queries",
                  .help = "Offer each query of this .gq file, or of this directory's, as a tool.",
                  .value_name = "PATH"}},
  });
  add_credential_commands(own);
  add_config_commands(own);
  own.push_back({
      .name = "completions",
      .command = "completions",
      .summary = "Print a script that completes commands in a shell",
      .example = "source <(omnigraph completions bash)",
      .scope = Scope::kNone,
      .fields = {{.name = "shell",
                  .help = "The shell.",
                  .required = true,
                  .choices = {"bash", "zsh", "fish"},
                  .positional = true}},
      .run = [](Context&, const Request& request) -> Result<Json> {
        return Json::object({{"script", completion_script(request.text("shell"))}});
      },
      .describe = [](const Json& result) { return plain(result["script"]); },
  });
  return own;
}

}  // namespace omnigraph
