#pragma once

#include <any>
#include <concepts>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "branch/commit.h"

namespace omnigraph {

// What one kind of write answers. Its JSON is its record, which an idempotency key stores and which
// servers send each other, so from_json() must take whatever any release has written.
template <typename T>
concept Recordable = requires(T value, const Json& record) {
  { T::from_json(record) } -> std::same_as<T>;
  { std::move(value).to_json() } -> std::same_as<Json>;
};

// Carries a write's answer through the committer, which knows no kind of write. The record is made
// only to be stored or sent. A write that ran earlier or in another process has nothing else.
class WriteResult {
 public:
  WriteResult() = default;
  WriteResult(Json record) : record_(std::move(record)) {}
  template <Recordable T>
  WriteResult(T value)
      : value_(std::move(value)),
        record_of_([](const std::any& held) { return std::any_cast<T>(held).to_json(); }) {}

  Json record() const { return value_.has_value() ? record_of_(value_) : record_; }

  // T must be the type that the write's Prepare gives.
  template <Recordable T>
  T as() && {
    if (!value_.has_value()) return T::from_json(record_);
    T* value = std::any_cast<T>(&value_);
    OG_ASSERT(value != nullptr);
    return std::move(*value);
  }

 private:
  std::any value_;
  Json (*record_of_)(const std::any&) = nullptr;
  Json record_;
};

template <typename T>
struct OutcomeOf {
  std::optional<Commit> commit;  // none if nothing changed
  T result;
  bool replayed = false;
};

using WriteOutcome = OutcomeOf<WriteResult>;

template <Recordable T>
Result<OutcomeOf<T>> outcome_as(Result<WriteOutcome> written) {
  if (!written) return Failure(std::move(written).error());
  T result = std::move(written->result).as<T>();
  return OutcomeOf<T>{std::move(written->commit), std::move(result), written->replayed};
}

}  // namespace omnigraph
