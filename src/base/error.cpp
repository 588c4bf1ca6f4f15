#include "base/error.h"

#include <cstdio>
#include <cstdlib>

namespace omnigraph {

std::string_view reason_name(Reason reason) {
  switch (reason) {
    case Reason::kUsage: return "usage";
    case Reason::kInvalidQuery: return "invalid_query";
    case Reason::kInvalidSchema: return "invalid_schema";
    case Reason::kInvalidInput: return "invalid_input";
    case Reason::kConstraintViolation: return "constraint_violation";
    case Reason::kUnauthorized: return "unauthorized";
    case Reason::kForbidden: return "forbidden";
    case Reason::kNotFound: return "not_found";
    case Reason::kMethodNotAllowed: return "method_not_allowed";
    case Reason::kAlreadyExists: return "already_exists";
    case Reason::kHistoryDropped: return "history_dropped";
    case Reason::kPreconditionFailed: return "precondition_failed";
    case Reason::kReadSetConflict: return "read_set_conflict";
    case Reason::kKeyConflict: return "key_conflict";
    case Reason::kMergeConflict: return "merge_conflict";
    case Reason::kIdempotencyConflict: return "idempotency_conflict";
    case Reason::kWrongCommitKind: return "wrong_commit_kind";
    case Reason::kResourceLimit: return "resource_limit";
    case Reason::kOverloaded: return "overloaded";
    case Reason::kCancelled: return "cancelled";
    case Reason::kStorageUnavailable: return "storage_unavailable";
    case Reason::kRecoveryRequired: return "recovery_required";
    case Reason::kPermissionDenied: return "permission_denied";
    case Reason::kCorrupt: return "corrupt";
    case Reason::kUnsupportedFormat: return "unsupported_format";
    case Reason::kInternal: return "internal";
  }
  std::unreachable();
}

struct Error::Body {
  Reason reason;
  std::string message;
  Json details;
};

Error::Error(Reason reason, std::string message)
    : body_(std::make_unique<Body>(Body{reason, std::move(message), Json::object()})) {}
Error::Error(const Error& other) : body_(std::make_unique<Body>(*other.body_)) {}
Error::Error(Error&& other) noexcept = default;
Error& Error::operator=(const Error& other) {
  if (this != &other) body_ = std::make_unique<Body>(*other.body_);
  return *this;
}
Error& Error::operator=(Error&& other) noexcept = default;
Error::~Error() = default;

Reason Error::reason() const { return body_->reason; }
const std::string& Error::message() const { return body_->message; }
const Json& Error::details() const { return body_->details; }

Error Error::with(std::string_view key, Json detail) const {
  Error copy = *this;
  copy.body_->details.set(key, std::move(detail));
  return copy;
}

Error Error::within(std::string_view context) const {
  Error copy = *this;
  copy.body_->message = fmt::format("{}: {}", context, message());
  return copy;
}

Failure corrupt(std::string_view object, std::string_view cause) {
  return Failure(make_error(Reason::kCorrupt, "stored object '{}' is corrupt: {}", object, cause)
                     .with("object", object));
}

Failure over_limit(std::string_view resource, uint64_t limit, uint64_t actual) {
  return Failure(
      make_error(Reason::kResourceLimit, "resource limit exceeded: {} is {}, and the limit is {}",
                 resource, actual, limit)
          .with("resource_limit",
                Json::object({{"resource", resource}, {"limit", limit}, {"actual", actual}})));
}

void assertion_failed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "omnigraph: internal error at %s:%d: expected %s\n", file, line, condition);
  std::abort();
}

}  // namespace omnigraph
