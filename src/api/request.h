#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/json.h"

namespace omnigraph {

struct Operation;

// An operation's inputs, checked against its fields. Asking for a field that the operation does not
// declare is a bug.
class Request {
 public:
  // `fields` is an object, or null for none. An unknown, missing or ill-typed one is kInvalidInput.
  static Result<Request> make(const Operation& operation, Json fields);

  const Operation& operation() const { return *operation_; }
  // What was given, under the fields' own names, with no fallbacks.
  const Json& given() const { return given_; }
  bool has(std::string_view field) const { return !given_[field].is_null(); }

  // False also for a stored query that the caller expects to be a read.
  bool may_write() const;
  // Whether it may run for as long as its caller stays.
  bool is_endless() const;

  // Each gives the field's fallback if it was not given, and else null, nothing or an empty value.
  const Json& json(std::string_view field) const;
  const std::string& text(std::string_view field) const;
  std::optional<std::string> optional_text(std::string_view field) const;
  bool flag(std::string_view field) const;
  std::optional<uint64_t> count(std::string_view field) const;
  std::optional<uint64_t> bytes(std::string_view field) const;
  std::optional<Microseconds> duration(std::string_view field) const;
  std::vector<std::string> strings(std::string_view field) const;

 private:
  Request(const Operation& operation, Json given);

  const Operation* operation_;
  Json given_;
};

}  // namespace omnigraph
