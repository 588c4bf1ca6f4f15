#include "api/gq/script.h"

#include <string>
#include <utility>

#include "base/strings.h"

namespace omnigraph {
namespace {

Status check_statement_request(const QueryFile& file, std::string_view name,
                               const Request& request) {
  const Json::Object* parameters = request.json("params").as_object();
  if (name.empty() && (parameters == nullptr || parameters->empty())) return {};
  return fail(Reason::kInvalidInput, "'{}' is a statement, and takes no name and no parameters",
              file.statement_name());
}

// A write's default timeout bounds only its waits, so only one that was given counts here.
Interrupt evaluation_interrupt(const Context& context, const Request& request) {
  Interrupt interrupt = context.interrupt;
  if (!request.has("timeout")) return interrupt;
  const Microseconds asked = *request.duration("timeout");
  // This asks a write not to wait, and no evaluation could meet it.
  if (asked == Microseconds(0) && request.operation().writes) return interrupt;
  if (context.owns_process || asked < interrupt.timeout.value_or(Microseconds::max())) {
    interrupt.clock = context.environment.get();
    interrupt.started = context.environment->steady_time();
    interrupt.timeout = asked;
  }
  return interrupt;
}

}  // namespace

Result<Settings> settings_of_request(const Context& context, const Request& request) {
  Settings settings = OG_TRY(context.database->settings());
  if (const Json::Object* given = request.given()["settings"].as_object()) {
    for (const auto& [name, value] : *given) {
      OG_TRY(settings.set(name, plain(value), SettingSource::kRequest));
    }
  }
  for (const std::string& assignment : request.strings("set")) {
    const size_t sign = assignment.find('=');
    if (sign == std::string::npos) {
      return fail(Reason::kInvalidInput, "a setting is NAME=VALUE, not {}", in_quotes(assignment));
    }
    OG_TRY(settings.set(assignment.substr(0, sign), assignment.substr(sign + 1),
                        SettingSource::kRequest));
  }
  return settings;
}

Field settings_field() {
  return {.name = "settings",
          .type = FieldType::kObject,
          .help = "Settings for this request, by name.",
          .incidental = true,
          .flag = kNoFlag};
}

Field set_field() {
  return {.name = "set",
          .type = FieldType::kStrings,
          .help = "A setting for this request, as NAME=VALUE.",
          .incidental = true,
          .value_name = "NAME=VALUE"};
}

std::vector<Field> script_fields() {
  return {{.name = "params",
           .type = FieldType::kObject,
           .help = "The parameters, as an object keyed without '$'.",
           .file_flag = "params-file"},
          settings_field(),
          set_field(),
          {.name = "memory_limit",
           .type = FieldType::kBytes,
           .help = "The memory that the query may use: 2GiB by default, and at most on a server.",
           .incidental = true},
          encoding_field()};
}

Result<Script> choose_script(const Context& context, std::shared_ptr<CompiledSource> source,
                             std::string_view name, const Request& request) {
  Settings settings = OG_TRY(settings_of_request(context, request));
  Script script = OG_TRY(Script::choose(std::move(source), name, std::move(settings)));
  if (!script.query) OG_TRY(check_statement_request(script.file(), name, request));
  return script;
}

Field digest_field() {
  return {.name = "digest",
          .type = FieldType::kBool,
          .help = "Also give the answer's digest, which a transaction can check with if_digest.",
          .incidental = true};
}

Field wait_field() {
  return {.name = "wait",
          .type = FieldType::kDuration,
          .help = "If the mutation has no row to write yet, wait this long for one.",
          .excludes = {"if_commit", "if_manifest_version", "if_table_versions"},
          .incidental = true};
}

ScriptCall script_call(const Context& context, const Request& request, const Script& script) {
  return script_call(context, request, script, request.json("params"));
}

ScriptCall script_call(const Context& context, const Request& request, const Script& script,
                       const Json& parameters) {
  ScriptCall call{script, parameters, evaluation_interrupt(context, request),
                  request.bytes("memory_limit")};
  if (!context.owns_process) call.memory_ceiling_bytes = context.query_memory_bytes;
  return call;
}

}  // namespace omnigraph
