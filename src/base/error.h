#pragma once

#include <cstdint>
#include <expected>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "base/json.h"

namespace omnigraph {

// Why something failed: the `reason` that users see. Code branches on this, never on a message.
enum class Reason : uint8_t {
  kUsage,
  kInvalidQuery,
  kInvalidSchema,
  kInvalidInput,
  kConstraintViolation,
  kUnauthorized,
  kForbidden,
  kNotFound,
  kMethodNotAllowed,
  kAlreadyExists,
  kHistoryDropped,
  kPreconditionFailed,
  kReadSetConflict,
  kKeyConflict,
  kMergeConflict,
  kIdempotencyConflict,
  kWrongCommitKind,
  kResourceLimit,
  kOverloaded,
  kCancelled,
  kStorageUnavailable,  // nothing was written
  kRecoveryRequired,    // something may have been
  kPermissionDenied,    // by the file system or the store, to this process
  kCorrupt,
  kUnsupportedFormat,
  kInternal,
};

// The stable token: "precondition_failed".
std::string_view reason_name(Reason reason);

// A reason, a message for people, and the members that the error's JSON body adds for programs
// (`diagnostic`, `precondition_failure`, `object`...). One pointer wide, so results stay small.
class Error {
 public:
  // Cold, so that the compiler moves every path that handles one away from the code that runs.
  [[gnu::cold]] Error(Reason reason, std::string message);
  [[gnu::cold]] Error(const Error& other);
  [[gnu::cold]] Error(Error&& other) noexcept;
  Error& operator=(const Error& other);
  Error& operator=(Error&& other) noexcept;
  [[gnu::cold]] ~Error();

  Reason reason() const;
  const std::string& message() const;
  const Json& details() const;

  // A copy with one more member in its details.
  Error with(std::string_view key, Json detail) const;
  // A copy whose message starts with "`context`: ".
  Error within(std::string_view context) const;

 private:
  struct Body;
  std::unique_ptr<Body> body_;
};

template <typename T>
using Result = std::expected<T, Error>;
using Status = Result<void>;
using Failure = std::unexpected<Error>;

template <typename... Args>
[[gnu::cold]] Error make_error(Reason reason, fmt::format_string<Args...> message, Args&&... args) {
  return {reason, fmt::format(message, std::forward<Args>(args)...)};
}

template <typename... Args>
[[gnu::cold]] Failure fail(Reason reason, fmt::format_string<Args...> message, Args&&... args) {
  return Failure(make_error(reason, message, std::forward<Args>(args)...));
}

// kCorrupt, naming the stored object in the message and in `object`.
[[gnu::cold]] Failure corrupt(std::string_view object, std::string_view cause);

// kResourceLimit with `resource_limit {resource, limit, actual}`.
[[gnu::cold]] Failure over_limit(std::string_view resource, uint64_t limit, uint64_t actual);

[[noreturn, gnu::cold]] void assertion_failed(const char* condition, const char* file, int line);

}  // namespace omnigraph

// Yields the value of a Result, or returns its error from the enclosing function. Do not use it
// among the initialisers of an aggregate: GCC 12 leaks the earlier members on the early return.
#define OG_TRY(...)                                             \
  ({                                                            \
    auto og_tried = (__VA_ARGS__);                              \
    if (!og_tried) [[unlikely]]                                 \
      return ::omnigraph::Failure(std::move(og_tried).error()); \
    *std::move(og_tried);                                       \
  })

// For our own mistakes, never for input. Checked in every build.
#define OG_ASSERT(condition) \
  ((condition) ? void() : ::omnigraph::assertion_failed(#condition, __FILE__, __LINE__))
