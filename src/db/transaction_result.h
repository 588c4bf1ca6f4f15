#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "db/digest.h"
#include "write/mutation/mutation_result.h"

namespace omnigraph {

struct StepResult {
  enum class Kind : uint8_t { kRead, kMutation, kLoad };

  Kind kind = Kind::kRead;
  // A read affects nothing, and a load has only the counts. A step with `if_digest` has no rows.
  MutationResult answer;
  std::optional<Digest> digest;      // none for a load, or if the rows are withheld or purged
  std::vector<std::string> notices;  // of a load
};

struct TransactionResult {
  Json to_json() &&;
  static TransactionResult from_json(const Json& record);

  std::vector<StepResult> steps;
};

}  // namespace omnigraph
