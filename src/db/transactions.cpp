#include "db/transactions.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <utility>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/memory_budget.h"
#include "branch/base_changes.h"
#include "branch/clock.h"
#include "branch/idempotency.h"
#include "branch/rehearsal.h"
#include "branch/states_read.h"
#include "query/query_inputs.h"
#include "transfer/load/inline_load.h"
#include "transfer/load/load_source.h"
#include "transfer/load/restricted_staging.h"
#include "write/mutation/mutation.h"

namespace omnigraph {
namespace {

// How far now() may lag behind the commit's time. A lease that a transaction finds valid has been
// over for at most this long.
constexpr auto kLongestTransaction = std::chrono::minutes(5);

// An idempotency key stores the answer in the commit.
constexpr size_t kMaxRecordedAnswerBytes = 4 * kMiB;
// More than this is not parsed while other writes wait.
constexpr size_t kMostDataStagedInCommitter = 64 * kKiB;

// Fails if the draft is in the committer, so that the transaction is run again aside.
Status leave_committer(const Draft& draft) {
  return draft.is_aside ? Status() : draft.check_size(UINT64_MAX);
}

bool is_writing_step(const TransactionStep& step) {
  const auto* query = std::get_if<QueryStep>(&step);
  return query == nullptr || query->call.script.writes();
}

bool has_expected_digest(const TransactionStep& step) {
  const auto* query = std::get_if<QueryStep>(&step);
  return query != nullptr && query->if_digest;
}

Status check_step(const QueryStep& step) {
  const Script& script = step.call.script;
  if (script.proposal() != nullptr) {
    return fail(Reason::kInvalidQuery, "a proposal cannot be a step of a transaction");
  }
  if (script.query && !script.file().is_explain()) return {};
  return fail(Reason::kInvalidQuery, "'{}' cannot be a step of a transaction",
              script.query ? "explain" : script.file().statement_name());
}

Status check_step(const LoadStep& step) {
  if (step.options.mode != LoadMode::kOverwrite) return {};
  return fail(Reason::kInvalidInput, "an overwrite cannot be a step of a transaction");
}

Status check_steps(std::span<const TransactionStep> steps) {
  OG_TRY(check_step_count(steps.size()));
  size_t data_bytes = 0;
  for (size_t index = 0; index < steps.size(); ++index) {
    const Status checked = std::visit([](auto& step) { return check_step(step); }, steps[index]);
    if (!checked) return at_step(checked.error(), index);
    if (const auto* load = std::get_if<LoadStep>(&steps[index])) data_bytes += load->data.size();
  }
  if (data_bytes <= kMaxTransactionDataBytes) return {};
  return over_limit("transaction data bytes", kMaxTransactionDataBytes, data_bytes);
}

Ulid new_transaction_id(const Draft& draft) {
  const auto milliseconds = static_cast<uint64_t>(draft.now.count() / 1000);
  return {milliseconds << 16 | (draft.environment.random() & 0xffff), draft.environment.random()};
}

// Each step has a range of its own, so its ids do not shift if an earlier one inserts more rows
// than it did before. The branch is mixed in because a merge takes equal ids for one row.
Ulid first_id_of_step(Ulid transaction, BranchId branch, size_t index) {
  std::string bytes;
  ByteWriter(bytes).fixed(transaction);
  const Ulid first{transaction.high, hash64(bytes, std::to_underlying(branch))};
  return first.plus(uint64_t{index} << 32);
}

// What lasts from one attempt at a transaction to the next. The arguments must outlive it.
class PendingTransaction {
 public:
  PendingTransaction(const Database& database, std::span<const TransactionStep> steps,
                     const WriteOptions& write, const TransactionOptions& options)
      : database_(database),
        steps_(steps),
        write_(write),
        options_(options),
        staged_(steps.size()) {}

  // Spares the committer the compiling and the parsing. A failure here is no verdict, since the
  // schema may be out of date: the attempt will meet it again if it is real.
  void get_ready(const Snapshot& known) {
    for (size_t index = 0; index < steps_.size(); ++index) {
      if (const auto* query = std::get_if<QueryStep>(&steps_[index])) {
        std::ignore = compile(*query, known);
      } else {
        std::ignore = stage(index, known);
      }
    }
  }

  Result<WriteResult> attempt(Draft& draft) {
    attempt_.emplace(options_.id ? *options_.id : new_transaction_id(draft), draft.now);
    attempt_->started = draft.environment.steady_time();
    draft.now = std::chrono::milliseconds(attempt_->id.milliseconds());
    TransactionResult result;
    for (size_t index = 0; index < steps_.size(); ++index) {
      draft.first_repeatable_id = first_id_of_step(attempt_->id, draft.base.branch_id, index);
      const auto* query = std::get_if<QueryStep>(&steps_[index]);
      Result<StepResult> step =
          query != nullptr ? run_query(*query, draft) : run_load(index, draft);
      if (!step) return at_step(step.error(), index);
      result.steps.push_back(*std::move(step));
    }
    draft.now = attempt_->real_time;
    return WriteResult(std::move(result));
  }

  // Of the last attempt.
  Ulid id() const { return attempt_->id; }

 private:
  struct Attempt {
    Attempt(Ulid transaction, Microseconds now) : id(transaction), real_time(now) {}

    Ulid id;
    Microseconds real_time;
    Microseconds started{0};  // steady time. As for a mutation, each attempt gets the whole limit
    bool has_used_clock = false;
    uint64_t answer_bytes = 0;
    MemoryReservation memory;
  };

  Result<std::shared_ptr<const PreparedQuery>> compile(const QueryStep& step,
                                                       const Snapshot& snapshot) const {
    const Script& script = step.call.script;
    return script.source->prepare(*script.query,
                                  write_.rights.visible.narrow(snapshot.shared_schema()));
  }

  Result<StepResult> run_query(const QueryStep& step, Draft& draft) {
    Invocation invocation = database_.invocation(step.call);
    invocation.interrupt.started = attempt_->started;
    invocation.interrupt = draft.limited(invocation.interrupt);
    OG_TRY(invocation.interrupt.check());
    invocation.embed = embedding_once(std::move(invocation.embed), draft);
    const auto query = OG_TRY(compile(step, draft.editor.snapshot()));
    if (!attempt_->has_used_clock && inputs_of_query(query->query()).reads_clock) {
      attempt_->has_used_clock = true;
      OG_TRY(check_age(draft));
    }

    StepResult result = OG_TRY(step.call.script.writes() ? mutate(step, query->query(), draft)
                                                         : read(step, *query, invocation, draft));
    MutationResult& answer = result.answer;
    if (step.if_digest) {
      if (step.if_digest != result.digest) return changed_answer(step, *result.digest, draft);
      answer.rows.reset();
      answer.spelt.reset();
    } else if (answer.spelt) {
      OG_TRY(hold_answer(answer.spelt->text.size(), invocation.memory_limit_bytes, draft));
    }
    return result;
  }

  // The provider may be slow, and need not give the same vector twice. So it is asked once for each
  // text, and never while other writes wait.
  Embedder embedding_once(Embedder provider, const Draft& draft) {
    return [this, provider = std::move(provider), &draft](
               const Property& property, std::string_view text) -> Result<Value::Vector> {
      const std::lock_guard lock(vectors_mutex_);
      const std::pair key(property.id, std::string(text));
      if (const auto known = vectors_.find(key); known != vectors_.end()) return known->second;
      OG_TRY(leave_committer(draft));
      Value::Vector vector = OG_TRY(provider(property, text));
      return vectors_[key] = std::move(vector);
    };
  }

  Result<StepResult> read(const QueryStep& step, const PreparedQuery& query, Invocation invocation,
                          const Draft& draft) const {
    invocation.parameters = OG_TRY(bind_parameters(query.query().parameters, step.call.parameters));
    invocation.now_milliseconds = attempt_->id.milliseconds();
    invocation.actor = draft.options.actor;
    QueryResult rows = OG_TRY(query.read(draft.editor.snapshot(), invocation));
    OG_TRY(draft.check_size(rows.row_count));
    StepResult result{
        StepResult::Kind::kRead, {query.query().name}, digest_of_read(query.query(), rows)};
    if (!step.if_digest)
      result.answer.spelt = OG_TRY(SpeltRows::of(rows, options_.mutations.encoding));
    result.answer.rows = std::move(rows);
    return result;
  }

  // Each attempt has a new Prepare, so a lost race evaluates the mutation again and never ends in
  // kReadSetConflict: the digests say what the caller depends on.
  Result<StepResult> mutate(const QueryStep& step, const ir::Query& query, Draft& draft) const {
    Mutation mutation = database_.mutation(step.call, options_.mutations);
    mutation.started = attempt_->started;
    auto answer = OG_TRY(prepare_mutation(std::move(mutation))(draft)).as<MutationResult>();
    const Digest digest =
        digest_of_mutation(query, answer.affected_nodes, answer.affected_edges, answer.rows);
    return StepResult{StepResult::Kind::kMutation, std::move(answer), digest};
  }

  bool is_staged(size_t index, const Snapshot& snapshot) const {
    const std::optional<StagedInput>& input = staged_[index];
    return input && have_same_types(*input->schema, snapshot.schema());
  }

  Status stage(size_t index, const Snapshot& snapshot) {
    const auto& step = std::get<LoadStep>(steps_[index]);
    StringSource bytes(step.data);
    const auto text = OG_TRY(LoadSource::open(bytes, step.options, false));
    ChunkReader reader(*text, step.options.file);
    staged_[index] = OG_TRY(stage_within_rights(reader, snapshot, step.options, write_));
    return {};
  }

  Result<StepResult> run_load(size_t index, Draft& draft) {
    const auto& [data, options] = std::get<LoadStep>(steps_[index]);
    OG_TRY(draft.limited(options.interrupt).check());
    if (!is_staged(index, draft.editor.snapshot())) {
      if (data.size() > kMostDataStagedInCommitter) OG_TRY(leave_committer(draft));
      OG_TRY(stage(index, draft.editor.snapshot()));
    }
    StagedInput& input = *staged_[index];
    OG_TRY(load_inline(draft, input, options));

    StepResult result{.kind = StepResult::Kind::kLoad, .notices = input.all_notices()};
    for (const StagedTable& table : input.tables) {
      (table.type->is_edge() ? result.answer.affected_edges : result.answer.affected_nodes) +=
          table.row_count - table.left_out_count;
    }
    return result;
  }

  // The rows are held as columns and as text, until the transaction is answered.
  Status hold_answer(uint64_t text_bytes, uint64_t limit_bytes, const Draft& draft) {
    const uint64_t total = attempt_->answer_bytes += text_bytes;
    if (draft.options.idempotency && total > kMaxRecordedAnswerBytes) {
      return over_limit(
          "bytes of rows kept for an idempotency key (a step with if_digest has none)",
          kMaxRecordedAnswerBytes, total);
    }
    if (2 * total > limit_bytes)
      return over_limit("transaction answer bytes", limit_bytes, 2 * total);
    return attempt_->memory.cover(2 * total);
  }

  Status check_age(const Draft& draft) const {
    const Microseconds age = attempt_->real_time - draft.now;
    if (age <= kLongestTransaction && age >= -kClockTolerance) return {};
    const std::string expected =
        fmt::format("a time within the last {} minutes", kLongestTransaction.count());
    const std::string actual =
        fmt::format("{} s {}", std::chrono::floor<std::chrono::seconds>(abs(age)).count(),
                    age.count() > 0 ? "ago" : "ahead");
    return Failure(
        make_error(Reason::kPreconditionFailed,
                   "precondition failed: now() needs a transaction_id with {}, not {}; start again",
                   expected, actual)
            .with("precondition_failure",
                  Json::object(
                      {{"kind", "transaction_id"}, {"expected", expected}, {"actual", actual}})));
  }

  Failure changed_answer(const QueryStep& step, const Digest& actual, const Draft& draft) const {
    const bool may_need_id =
        !options_.id && (attempt_->has_used_clock || !draft.editor.changes().empty());
    return Failure(
        make_error(Reason::kPreconditionFailed, "precondition failed: the answer has changed{}",
                   may_need_id ? ". If it shows now() or generated ids, pass the transaction_id of "
                                 "the dry run that gave its digest"
                               : "")
            .with("precondition_failure", Json::object({{"kind", "digest"},
                                                        {"expected", step.if_digest->text()},
                                                        {"actual", actual.text()}})));
  }

  const Database& database_;
  std::span<const TransactionStep> steps_;
  const WriteOptions& write_;
  const TransactionOptions& options_;
  std::vector<std::optional<StagedInput>> staged_;  // by step
  std::optional<Attempt> attempt_;
  std::mutex vectors_mutex_;
  std::map<std::pair<PropertyId, std::string>, Value::Vector> vectors_;
};

}  // namespace

Result<TransactionOutcome> run_transaction(const Database& database,
                                           std::span<const TransactionStep> steps,
                                           WriteOptions write, const TransactionOptions& options) {
  OG_TRY(check_steps(steps));
  write.preconditions.on_answers = std::ranges::any_of(steps, has_expected_digest);
  Graph& graph = database.graph();
  PendingTransaction pending(database, steps, write, options);
  const Prepare prepare = [&](Draft& draft) { return pending.attempt(draft); };

  TransactionOutcome outcome;
  if (options.dry_run || std::ranges::none_of(steps, is_writing_step)) {
    write.idempotency.reset();
    outcome.state_read = OG_TRY(graph.head(write.branch));
    StatesRead states(graph);
    states.add(outcome.state_read);
    const BranchState& head = *outcome.state_read;
    outcome.result = OG_TRY(states.explain(rehearse(head, write, graph.environment(), prepare)))
                         .result.as<TransactionResult>();
    outcome.id = pending.id();
    return outcome;
  }
  pending.get_ready(OG_TRY(graph.known_head(write.branch))->snapshot);
  static_cast<OutcomeOf<TransactionResult>&>(outcome) =
      OG_TRY(outcome_as<TransactionResult>(graph.write(write, prepare)));
  const auto has_rows = [](const StepResult& step) { return step.answer.spelt.has_value(); };
  if (outcome.replayed && !options.mutations.may_read &&
      std::ranges::any_of(outcome.result.steps, has_rows)) {
    outcome.result =
        TransactionResult::from_json(with_rows_withheld(std::move(outcome.result).to_json()));
  }
  return outcome;
}

Failure at_step(const Error& error, size_t index) {
  return Failure(error.within(fmt::format("step {}", index + 1)).with("step", index + 1));
}

Status check_step_count(size_t count) {
  if (count == 0) return fail(Reason::kInvalidInput, "a transaction needs at least one step");
  if (count <= kMaxTransactionSteps) return {};
  return over_limit("transaction steps", kMaxTransactionSteps, count);
}

}  // namespace omnigraph
