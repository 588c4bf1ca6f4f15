#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/limits.h"
#include "db/database.h"
#include "db/digest.h"
#include "db/transaction_result.h"
#include "transfer/load/load_options.h"

// Transactions across calls (docs/transactions.md): a list of steps that run on one draft. A client
// passes the digests of the answers that it saw, so nothing is kept for it between its calls.
namespace omnigraph {

inline constexpr size_t kMaxTransactionSteps = 1000;
inline constexpr size_t kMaxTransactionDataBytes = 16 * kMiB;

// A read or a mutation.
struct QueryStep {
  ScriptCall call;
  std::optional<Digest> if_digest;
};

struct LoadStep {
  std::string_view data;
  LoadOptions options;  // not of an overwrite
};

using TransactionStep = std::variant<QueryStep, LoadStep>;

struct TransactionOptions {
  // From an earlier run. It fixes now() and the generated ids, so that this run can repeat that
  // one.
  std::optional<Ulid> id;
  bool dry_run = false;
  MutationOptions mutations;  // whose encoding is also that of the reads
};

struct TransactionOutcome : OutcomeOf<TransactionResult> {
  // These two are set if it was a dry run, or had only reads.
  std::optional<Ulid> id;
  BranchStatePtr state_read;
};

// Runs the steps in order as one commit, each on what those before it wrote, and each checked
// against the constraints as it ends. A step whose answer lacks its `if_digest` is
// kPreconditionFailed. A dry run, or a list of only reads, never enters the committer.
Result<TransactionOutcome> run_transaction(const Database& database,
                                           std::span<const TransactionStep> steps,
                                           WriteOptions write, const TransactionOptions& options);

// The error, naming the step at `index` in its message and in `step`. Users count from 1.
Failure at_step(const Error& error, size_t index);
// kInvalidInput or kResourceLimit unless a transaction can have this many steps.
Status check_step_count(size_t count);

}  // namespace omnigraph
