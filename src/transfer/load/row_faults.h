#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "transfer/load/load_options.h"

namespace omnigraph {

enum class FaultKind : uint8_t {
  kUnreadable,
  kBadValue,
  kMissingEndpoint,
  kKeyConflict,
  kNotUnique,
  kCardinality,
};

// Why one row cannot be loaded.
struct RowFault {
  FaultKind kind = FaultKind::kUnreadable;
  std::string subject;  // "Person.age" or "Knows"; empty if the row's type is not known
  Error cause;          // without the place
};

// The faults of one kind and subject.
struct FaultTally {
  FaultKind kind = FaultKind::kUnreadable;
  std::string subject;
  uint64_t count = 0;
  std::vector<std::string> examples;
};

// As a load's result has them. Errors and the records of idempotency keys hold this form too.
Json faults_json(const std::vector<FaultTally>& tallies);
std::vector<FaultTally> faults_from_json(const Json& json);

struct RejectedRow {
  uint64_t line = 0;
  std::string reason;
  std::string text;  // as the input has it
};

// The bad rows of a load: how many there are of each kind, a few examples, and with --rejects the
// rows themselves.
class RowFaults {
 public:
  RowFaults() = default;
  explicit RowFaults(const LoadOptions& options)
      : file_(options.file), rejects_limit_bytes_(options.rejects_bytes) {}

  // With --rejects, both fail if a row cannot be kept: past the limit, or with no `text`.
  Status add(const RowFault& fault, std::string_view text, uint64_t line, uint64_t column = 1);
  Status append(RowFaults later);

  uint64_t count() const { return count_; }
  // Whether there are so many that counting on would only delay the refusal.
  bool is_full() const;
  // The fault that was added first, with its place. There must be one.
  const Error& first() const { return *first_; }
  const std::vector<RejectedRow>& rejected_rows() const { return rejected_rows_; }
  size_t rejected_bytes() const { return rejected_bytes_; }

  const std::vector<FaultTally>& tallies() const { return tallies_; }
  // The same for people. Each line starts with a line feed.
  std::string summary() const;
  // `headline` with both of those, if there is more than one fault.
  Error refusal(const Error& headline) const;

 private:
  FaultTally& tally_of(FaultKind kind, std::string_view subject);
  Status keep(RejectedRow row);

  std::string file_;
  std::optional<size_t> rejects_limit_bytes_;
  uint64_t count_ = 0;
  std::optional<Error> first_;
  std::vector<FaultTally> tallies_;
  std::vector<RejectedRow> rejected_rows_;
  size_t rejected_bytes_ = 0;
};

}  // namespace omnigraph
