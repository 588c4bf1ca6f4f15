#include "api/operation.h"

#include <algorithm>
#include <utility>

#include "api/authorized_output.h"
#include "api/errors.h"
#include "base/exceptions.h"
#include "base/strings.h"
#include "branch/graph.h"
#include "branch/states_read.h"

namespace omnigraph {
namespace {

// Work that grows with its input, or with the graph, has no deadline.
bool has_deadline(const Operation& operation) {
  return operation.output_media_type.empty() && !operation.input &&
         (!operation.writes || operation.runs_gq);
}

// Writes and followed feeds ask for their rights again by themselves, at each commit or page.
bool is_download(const Operation& operation) {
  return !operation.output_media_type.empty() && !operation.writes && !operation.endless;
}

void adopt_encoding(Context& context, const Request& request) {
  if (const std::string* name = request.given()["encoding"].as_string()) {
    if (*name == "gq2") context.encoding = Encoding::kGq2;
    if (*name == "classic") context.encoding = Encoding::kClassic;
    if (*name == "tagged") context.encoding = Encoding::kTagged;
  }
}

// A write may be allowed to a caller who cannot read its branch.
bool must_hide_rows_in_errors(const Context& context, const Request& request) {
  const Operation& operation = request.operation();
  const char* written = operation.find_field("target") != nullptr ? "target" : "branch";
  return operation.writes && operation.find_field(written) != nullptr &&
         !context.may_see_rows_in_errors(request.text(written));
}

}  // namespace

const Field* Operation::find_field(std::string_view field_name) const {
  // A request asks for many fields that were not given, and always by their own names.
  for (const Field& field : fields) {
    if (field.name == field_name) return &field;
  }
  for (const Field& field : fields) {
    if (std::ranges::count(field.aliases, field_name) > 0) return &field;
  }
  return nullptr;
}

const Operation* find_operation(std::string_view name) {
  for (const Operation& operation : operations()) {
    if (operation.name == name) return &operation;
  }
  return nullptr;
}

std::string stored_tool_name(std::string_view query) {
  const Operation* namesake = find_operation(query);
  const bool is_taken = (namesake != nullptr && namesake->tool) || query == kGuideTool ||
                        query.starts_with(kStoredToolPrefix);
  return fmt::format("{}{}", is_taken ? kStoredToolPrefix : "", query);
}

Field encoding_field() {
  return {.name = "encoding",
          .help =
              "Spell values exactly as that dialect of Omnigraph does, or tag those that JSON has "
              "no type for.",
          .choices = {"gq2", "classic", "tagged"}};
}

Result<Json> perform(Context& context, const Request& request) {
  adopt_encoding(context, request);
  const Operation& operation = request.operation();
  const Operation* outer = std::exchange(context.operation, &operation);
  if (!has_deadline(operation)) context.interrupt.timeout.reset();
  std::optional<AuthorizedOutput> download;
  if (context.authorizer && is_download(operation)) download.emplace(context);
  // What is thrown outside a committer may come after a commit as well as before it.
  Result<Json> result = catching([&] { return operation.run(context, request); },
                                 request.may_write() ? Reason::kInternal : Reason::kResourceLimit);
  if (BranchStatePtr state = std::exchange(context.state_read, nullptr); state && !result) {
    StatesRead states(context.graph());
    states.add(std::move(state));
    result = states.explain(std::move(result));
  }
  if (!result && must_hide_rows_in_errors(context, request)) {
    result = Failure(without_rows(result.error()));
  }
  // The outermost operation stays in the context: its front may yet fetch rows under its rights.
  if (outer != nullptr) context.operation = outer;
  return result;
}

bool try_start(Context& context, const Request& request, Completion& done) {
  if (request.operation().start == nullptr) return false;
  adopt_encoding(context, request);
  context.operation = &request.operation();
  return request.operation().start(context, request, done);
}

std::vector<Reason> possible_reasons(const Operation& operation) {
  using enum Reason;
  std::vector<Reason> reasons = {kInvalidInput,       kUnauthorized,  kForbidden,
                                 kNotFound,           kResourceLimit, kOverloaded,
                                 kStorageUnavailable, kCorrupt,       kUnsupportedFormat,
                                 kPermissionDenied,   kInternal};
  if (operation.writes) reasons.push_back(kRecoveryRequired);
  if (operation.find_field("snapshot") != nullptr) reasons.push_back(kHistoryDropped);
  if (operation.find_field("if_commit") != nullptr) {
    reasons.insert(reasons.end(), {kPreconditionFailed, kIdempotencyConflict, kReadSetConflict,
                                   kConstraintViolation});
  }
  reasons.insert(reasons.end(), operation.reasons.begin(), operation.reasons.end());
  std::ranges::sort(reasons);
  reasons.erase(std::unique(reasons.begin(), reasons.end()), reasons.end());
  return reasons;
}

Failure unknown_field(const Operation& operation, std::string_view kind, std::string_view name) {
  std::vector<std::string> known;
  for (const Field& field : operation.fields) known.emplace_back(field.name);
  return fail(Reason::kInvalidInput, "unknown {} {}{}", kind, in_quotes(name),
              did_you_mean(name, known));
}

}  // namespace omnigraph
