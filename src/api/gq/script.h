#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "api/operation.h"
#include "db/database.h"

// Runs GQ, whether its text came with the request or is stored.
namespace omnigraph {

// The settings of the handle, under those of `set` and, if the operation has it, `settings`.
// Omnigraph's clients also send them to operations on which none has a bearing, which only check.
Field settings_field();
Field set_field();
Result<Settings> settings_of_request(const Context& context, const Request& request);

// `params`, `settings`, `set`, `memory_limit` and `encoding`, which all of the following read.
std::vector<Field> script_fields();

// `name` picks one of several queries.
Result<Script> choose_script(const Context& context, std::shared_ptr<CompiledSource> source,
                             std::string_view name, const Request& request);

// For reads, and for mutations.
Field digest_field();
Field wait_field();

// With the request's parameters and limits on memory and time, under the context's interrupt.
ScriptCall script_call(const Context& context, const Request& request, const Script& script);
ScriptCall script_call(const Context& context, const Request& request, const Script& script,
                       const Json& parameters);

// The request also has state_fields() and `timeout`. Each refuses a script of the other kind.
Result<Json> run_read(Context& context, const Request& request, const Script& script);
// The request also has `branch` and write_fields().
Result<Json> run_write(Context& context, const Request& request, const Script& script);
// As Operation::start.
bool start_read(Context& context, const Request& request, const Script& script, Completion& done);
bool start_write(Context& context, const Request& request, const Script& script, Completion& done);

// For a script that is a statement.
Result<Json> read_statement(Context& context, const Request& request, const Script& script);
Result<Json> write_statement(Context& context, const Request& request, const Script& script);

// The members that every read's result starts with. `rows` is an array, perhaps Raw.
Json read_result(const Request& request, std::string_view name, Json columns, Json rows,
                 size_t row_count);

}  // namespace omnigraph
