#pragma once

#include <source_location>
#include <stdexcept>
#include <string>

#include "base/error.h"

namespace omnigraph::testing {

// The value of a result that must succeed; a failure ends the test with the error's message.
template <typename T>
T must(Result<T> result, std::source_location where = std::source_location::current()) {
  if (!result) {
    throw std::runtime_error(
        fmt::format("{}:{}: {}", where.file_name(), where.line(), result.error().message()));
  }
  if constexpr (!std::is_void_v<T>) return *std::move(result);
}

// The error of a result that must fail.
template <typename T>
Error must_fail(Result<T> result, std::source_location where = std::source_location::current()) {
  if (result) {
    throw std::runtime_error(
        fmt::format("{}:{}: expected a failure", where.file_name(), where.line()));
  }
  return std::move(result).error();
}

}  // namespace omnigraph::testing
