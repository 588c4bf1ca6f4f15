// Making a proposal: a hidden branch, and then an ordinary write to it.

#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/strings.h"
#include "branch/branch_table.h"
#include "branch/idempotency.h"
#include "branch/pending_write.h"
#include "branch/proposals.h"
#include "branch/rehearsal.h"
#include "log/fields.h"

namespace omnigraph {
namespace {

Ulid nonce_of_key(const std::optional<std::string>& actor, std::string_view key) {
  std::string bytes;
  ByteWriter out(bytes);
  write_optional(out, actor);
  out.raw(key);
  const Sha256 digest = sha256(bytes);
  return ByteReader(bytes_of(digest)).fixed<Ulid>();
}

// One try. Requests with the same idempotency key share a hidden branch, and one of them may delete
// it under another, which then tries again.
class ProposalAttempt {
 public:
  ProposalAttempt(Graph& graph, WriteOptions options, const Proposing& asked)
      : graph_(graph),
        table_(graph.branch_table()),
        options_(std::move(options)),
        asked_(asked),
        arrived_(options_.arrived.value_or(graph.environment().steady_time())) {}

  // None if it should be tried again.
  Result<std::optional<WriteOutcome>> run(const Prepare& prepare) {
    OG_TRY(choose_name());
    if (name_.is_keyed) {
      if (auto replay = OG_TRY(look_for_earlier_try())) return replay;
    }
    // The base is opened only now, since a retry is answered even if it has expired or been
    // dropped.
    if (asked_.base) start_ = OG_TRY(graph_.state_at(*asked_.base));
    if (!branch_) {
      // A hidden branch shuts out programs of format 1, and uses up an id. So none is made for a
      // write that is refused or changes nothing.
      Result<Rehearsal> rehearsal = try_out(prepare);
      if (!rehearsal && graph_.was_dropped_under(*start_, rehearsal.error())) return std::nullopt;
      if (!rehearsal) return Failure(std::move(rehearsal).error());
      if (!rehearsal->would_commit) return WriteOutcome{.result = std::move(rehearsal->result)};

      Result<OpenBranchPtr> created = table_.create_hidden(name_, spent_, *start_, interrupt());
      if (!created && created.error().reason() == Reason::kAlreadyExists) return std::nullopt;
      branch_ = OG_TRY(std::move(created));
    }

    Result<WriteOutcome> outcome = write(prepare);
    if (outcome ? outcome->commit.has_value()
                : outcome.error().reason() == Reason::kRecoveryRequired) {
      return OG_TRY(std::move(outcome));
    }
    if (!outcome && branch_->head().is_deleted()) return std::nullopt;
    // Nobody sees a branch that is left empty, and cleanup deletes it once the target has moved.
    std::ignore = table_.remove(*branch_, start_->commit.id, interrupt());
    return OG_TRY(std::move(outcome));
  }

 private:
  Interrupt interrupt() const {
    return {&graph_.environment(), arrived_, options_.timeout, options_.cancelled};
  }

  // The time that this takes is no wait for others, and so does not count towards the timeout.
  Result<Rehearsal> try_out(const Prepare& prepare) {
    Environment& environment = graph_.environment();
    const Microseconds started = environment.steady_time();
    Result<Rehearsal> rehearsal = rehearse(*start_, options_, environment, prepare);
    arrived_ += environment.steady_time() - started;
    return rehearsal;
  }

  // Without a base, also sets start_.
  Status choose_name() {
    const std::optional<Idempotency>& idempotency = options_.idempotency;
    name_ = {.kind = asked_.kind,
             .target = options_.branch,
             .is_keyed = idempotency.has_value(),
             .nonce = idempotency ? nonce_of_key(options_.actor, idempotency->key)
                                  : graph_.environment().new_ulid()};
    if (!asked_.base) {
      start_ = OG_TRY(graph_.head(options_.branch));
      name_.target_id = start_->branch_id;
      return {};
    }

    const Commit base = OG_TRY(stored_commit(graph_, *asked_.base));
    if (!base.proposal || base.proposal->kind != ProposalKind::kUnattached) {
      return fail(Reason::kInvalidInput,
                  "commit '{}' is not unattached, so no write can be `on` it", base.id.text());
    }
    if (base.branch != options_.branch) {
      return fail(Reason::kInvalidInput, "commit '{}' was made for branch {}, not {}",
                  base.id.text(), in_quotes(base.branch), in_quotes(options_.branch));
    }
    name_.target_id = base.proposal->target_id;
    name_.chain =
        base.proposal->chain.value_or(ProposalName::Chain{base.id, base.parent.value_or(Ulid{})});
    return {};
  }

  // Gives the outcome of an earlier try with this key, whatever has become of its proposal since.
  // If that try left an empty branch at the same start, sets branch_. Any other branch that has the
  // name is deleted. Sets spent_ once that branch can never hold an answer for this request.
  Result<std::optional<WriteOutcome>> look_for_earlier_try() {
    const std::optional<BranchRecord> record = OG_TRY(table_.find(name_.text()));
    if (!record) return std::nullopt;
    const OpenBranchPtr earlier = table_.handle_for(*record);
    const Result<ViewPtr> view = earlier->head().latest();
    // Any other failure leaves open whether the branch, though deleted, holds the answer.
    if (!view && view.error().reason() == Reason::kNotFound && earlier->head().is_deleted()) {
      spent_ = record->id;
      return std::nullopt;
    }
    const BranchStatePtr state = OG_TRY(view)->state;
    GraphContext& context = graph_.context();
    if (auto replay = OG_TRY(find_replay(context, state->snapshot, options_, context.now()))) {
      return replay;
    }
    if ((*view)->sealed_at) {
      spent_ = record->id;
      return std::nullopt;
    }

    const bool has_same_start =
        record->created_from == (asked_.base ? *asked_.base : start_->commit.id);
    const bool is_empty = state->commit.id == record->created_from;
    if (is_empty && has_same_start) {
      branch_ = earlier;
      return std::nullopt;
    }
    if (!is_empty && (has_same_start || name_.chain)) {
      return fail(Reason::kIdempotencyConflict,
                  "the idempotency key still names commit '{}', which has not been dropped",
                  state->commit.id.text());
    }
    // If another request gets in first, the next try looks again.
    const Status removed = table_.remove(*earlier, state->commit.id, interrupt());
    if (removed) spent_ = record->id;
    if (!removed && removed.error().reason() != Reason::kPreconditionFailed &&
        removed.error().reason() != Reason::kNotFound) {
      OG_TRY(unknown_outcome_as_failure(removed));
    }
    return std::nullopt;
  }

  Result<WriteOutcome> write(const Prepare& prepare) {
    // The new branch exists by now. So if this check misses a drop of the base, that drop finds it.
    if (asked_.base) OG_TRY(check_not_dropped(graph_, start_->commit));
    options_.arrived = arrived_;
    return PendingWrite::run(table_, options_, prepare, branch_);
  }

  Graph& graph_;
  BranchTable& table_;
  WriteOptions options_;
  const Proposing& asked_;
  Microseconds arrived_;  // in steady time
  BranchStatePtr start_;
  ProposalName name_;
  // The only branch of that name which may be replaced. Any other has come since this looked, and
  // may hold the proposal, even if it has been deleted again.
  std::optional<BranchId> spent_;
  OpenBranchPtr branch_;
};

}  // namespace

Result<WriteOutcome> write_proposal(Graph& graph, const WriteOptions& options,
                                    const Prepare& prepare) {
  OG_ASSERT(options.proposal.has_value());
  const Microseconds deadline = graph.context().deadline_in(options.timeout);
  // However long the first try took, a second looks for the proposal that was made meanwhile.
  for (int tries = 0; tries < 2 || graph.environment().steady_time() < deadline; ++tries) {
    if (auto outcome = OG_TRY(ProposalAttempt(graph, options, *options.proposal).run(prepare))) {
      return *std::move(outcome);
    }
  }
  return branch_was_busy(options.branch);
}

}  // namespace omnigraph
