#include "api/errors.h"

#include <algorithm>
#include <string>

#include "base/strings.h"
#include "branch/write_rights.h"
#include "text/json_parse.h"

namespace omnigraph {
namespace {

struct Appearance {
  Reason reason;
  int http_status;
  int exit_code;
  std::string_view code;  // of Omnigraph's closed enum, without which its clients drop the body
  std::string_view action;
};

// The first reason with a status is the one assumed for a foreign reply with that status.
constexpr Appearance kAppearances[] = {
    {Reason::kInvalidInput, 400, 1, "bad_request", "fix"},
    {Reason::kUsage, 400, 64, "bad_request", "fix"},
    {Reason::kInvalidQuery, 400, 1, "bad_request", "fix"},
    {Reason::kInvalidSchema, 400, 1, "bad_request", "fix"},
    {Reason::kConstraintViolation, 400, 1, "bad_request", "fix"},
    {Reason::kUnauthorized, 401, 1, "unauthorized", "fix"},
    {Reason::kForbidden, 403, 1, "forbidden", "fix"},
    {Reason::kNotFound, 404, 1, "not_found", "fix"},
    {Reason::kMethodNotAllowed, 405, 1, "method_not_allowed", "fix"},
    {Reason::kAlreadyExists, 409, 1, "conflict", "fix"},
    {Reason::kReadSetConflict, 409, 75, "conflict", "retry"},
    {Reason::kKeyConflict, 409, 1, "conflict", "fix"},
    {Reason::kMergeConflict, 409, 1, "conflict", "fix"},
    {Reason::kIdempotencyConflict, 409, 1, "conflict", "fix"},
    {Reason::kWrongCommitKind, 409, 1, "conflict", "fix"},
    {Reason::kHistoryDropped, 410, 1, "change_feed_gap", "refresh"},
    {Reason::kPreconditionFailed, 412, 4, "precondition_failed", "refresh"},
    {Reason::kResourceLimit, 413, 1, "payload_too_large", "fix"},
    {Reason::kOverloaded, 429, 75, "too_many_requests", "retry"},
    {Reason::kInternal, 500, 1, "internal", "recover"},
    {Reason::kPermissionDenied, 500, 1, "internal", "fix"},
    {Reason::kCorrupt, 500, 1, "internal", "recover"},
    {Reason::kUnsupportedFormat, 500, 1, "internal", "fix"},
    {Reason::kStorageUnavailable, 503, 75, "service_unavailable", "retry"},
    {Reason::kCancelled, 503, 75, "service_unavailable", "retry"},
    {Reason::kRecoveryRequired, 503, 2, "recovery_required", "recover"},
};

const Appearance& appearance_of(Reason reason) {
  const auto* found = std::ranges::find(kAppearances, reason, &Appearance::reason);
  OG_ASSERT(found != std::end(kAppearances));
  return *found;
}

Reason reason_of_reply(int status, const Json& body) {
  for (const Appearance& each : kAppearances) {
    if (body["reason"] == Json(reason_name(each.reason))) return each.reason;
  }
  // Omnigraph's own servers give no reason, but name some details after it.
  for (const Appearance& each : kAppearances) {
    if (!body[reason_name(each.reason)].is_null()) return each.reason;
  }
  if (status == 502 || status == 504) return Reason::kStorageUnavailable;
  const auto* found = std::ranges::find(kAppearances, status, &Appearance::http_status);
  return found != std::end(kAppearances) ? found->reason : Reason::kInternal;
}

}  // namespace

int http_status(Reason reason) { return appearance_of(reason).http_status; }

int exit_code(Reason reason) { return appearance_of(reason).exit_code; }

Json error_body(const Error& error) {
  const Appearance& appearance = appearance_of(error.reason());
  const bool unknown =
      error.reason() == Reason::kRecoveryRequired || error.reason() == Reason::kInternal;
  Json body = Json::object({{"error", error.message()}, {"reason", reason_name(error.reason())}});
  body.set("code", appearance.code);
  body.set("disposition", Json::object({{"effects", unknown ? "unknown" : "none"},
                                        {"action", appearance.action}}));
  if (error.reason() == Reason::kRecoveryRequired) {
    body.set("recovery_required", Json::object({{"operation_id", nullptr}}));
  }
  // A detail overrides the usual member of its name.
  if (const Json::Object* details = error.details().as_object()) {
    for (const auto& [key, detail] : *details) {
      if (key != kDeniedDetail) body.set(key, detail);
    }
  }
  return body;
}

Error without_rows(const Error& error) {
  if (Json failure = error.details()["precondition_failure"]; failure["kind"] == Json("guard")) {
    for (const char* member : {"id", "values", "actual"}) failure.erase(member);
    const Error bare = Error(error.reason(), "precondition failed: the guard does not hold")
                           .with("precondition_failure", std::move(failure));
    const Json* step = error.details().find("step");
    return step != nullptr ? bare.with("step", *step) : bare;
  }
  const Reason reason = error.reason();
  const std::string* code = error.details()["diagnostic"]["code"].as_string();
  const bool is_of_evaluation = code != nullptr && code->starts_with('E');
  if (reason != Reason::kConstraintViolation && reason != Reason::kKeyConflict &&
      reason != Reason::kReadSetConflict && !is_of_evaluation) {
    return error;
  }
  Error bare =
      make_error(reason, "{}; the details need the right to read the branch", reason_name(reason));
  for (const char* member : {"diagnostic", "disposition", "step"}) {
    if (const Json* detail = error.details().find(member)) bare = bare.with(member, *detail);
  }
  return bare;
}

Error error_from_reply(int status, std::string_view body) {
  const Json reply = parse_json(body).value_or(Json());
  const Reason reason = reason_of_reply(status, reply);
  const std::string* message = reply["error"].as_string();
  if (message == nullptr) {
    return make_error(reason, "the server answered with status {}: {}", status,
                      in_quotes(trim(body)));
  }
  Error error(reason, *message);
  for (const auto& [key, detail] : *reply.as_object()) {
    if (key != "error" && key != "reason") error = error.with(key, detail);
  }
  return error;
}

}  // namespace omnigraph
