#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"
#include "branch/graph.h"
#include "lang/migration/migration.h"

namespace omnigraph {

enum class DataLoss : uint8_t { kRefuse, kAllow };

struct MigrationResult {
  Json to_json() const;
  static MigrationResult from_json(const Json& record);

  std::vector<MigrationStep> steps;
  Version manifest_version = 0;  // of the branch afterwards
};

// Makes `desired`, freshly parsed, the branch's schema, in one commit that rewrites only the rows
// that get new values. Rows are converted and checked aside, and are the same in the state that the
// commit follows.
// With no steps there is no commit.
Result<OutcomeOf<MigrationResult>> apply_schema(Graph& graph, const Schema& desired,
                                                const WriteOptions& options,
                                                DataLoss data_loss = DataLoss::kRefuse);

// Whether the stored rows allow a supported plan: kConstraintViolation, whose `broken_rules` count
// those that do not and name a few.
Status check_rows_allow(const MigrationPlan& plan, const Snapshot& snapshot,
                        const Interrupt& interrupt = {});

// The types with rows and the properties with values that a supported plan drops or clears, as in
// "the rows of Task" and "the values of Task.note".
Result<std::vector<std::string>> discarded_data(const MigrationPlan& plan,
                                                const Snapshot& snapshot);
// kInvalidInput, naming all of that, if there is any.
Status check_nothing_is_discarded(const MigrationPlan& plan, const Snapshot& snapshot);

}  // namespace omnigraph
