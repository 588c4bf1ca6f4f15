// Database's mutations.

#include <algorithm>
#include <future>
#include <utility>

#include "base/exceptions.h"
#include "base/strings.h"
#include "branch/idempotency.h"
#include "db/database.h"
#include "db/wait_plan.h"
#include "db/waiting_room.h"
#include "write/mutation/mutation.h"

namespace omnigraph {
namespace {

bool returns_rows(const ir::Query& query) {
  return std::ranges::any_of(query.writes, [](const ir::Write& write) {
    return std::ranges::any_of(write.statements, [](const ir::Statement& statement) {
      return !statement.returning.empty();
    });
  });
}

// Checks a mutation and its parameters against whichever schema an attempt finds.
struct MutationBinder {
  std::shared_ptr<CompiledSource> source;
  size_t query = 0;
  Json parameters;
  Invocation limits;
  Status may_read;

  Result<BoundMutation> operator()(const SchemaPtr& schema) const {
    BoundMutation bound{.invocation = limits};
    bound.query = OG_TRY(source->prepare(query, schema));
    if (!may_read && returns_rows(bound.query->query())) {
      return Failure(may_read.error().within("'returning' shows rows"));
    }
    bound.invocation.parameters =
        OG_TRY(bind_parameters(bound.query->query().parameters, parameters));
    return bound;
  }
};

Result<Prepare> plan_mutation(const Database& database, const ScriptCall& call,
                              const WriteOptions& write, const MutationOptions& options) {
  OG_TRY(call.script.check_writes());
  OG_TRY(call.script.query_number());
  Mutation mutation = database.mutation(call, options);
  // A failure here is no verdict, since the known head's schema may be out of date.
  const BranchStatePtr known = OG_TRY(database.graph().known_head(write.branch));
  if (auto bound = mutation.bind(write.rights.visible.narrow(known->snapshot.shared_schema()))) {
    mutation.bound = std::move(*bound);
  }
  return prepare_mutation(std::move(mutation));
}

// The script must ask for a proposal.
Result<Proposing> proposal_asked(const ScriptCall& call, const MutationOptions& options) {
  if (options.wait > Microseconds(0)) {
    return fail(Reason::kInvalidInput, "a mutation that is written as a proposal cannot wait");
  }
  Proposing asked;
  if (call.script.proposal()->is_unattached) asked.kind = ProposalKind::kUnattached;
  if (const auto base = OG_TRY(base_of_proposal(call.script, call.parameters))) {
    asked.base = Ulid::parse(*base);
    if (!asked.base) return fail(Reason::kNotFound, "commit {} not found", in_quotes(*base));
  }
  return asked;
}

// It does not throw, since a submitted write is answered on a thread that has no caller to tell.
Result<MutationOutcome> mutation_outcome(Result<WriteOutcome> written, bool may_read) {
  const auto typed = [&] {
    if (written && written->replayed && !may_read) {
      written->result = with_rows_withheld(written->result.record());
    }
    return outcome_as<MutationResult>(std::move(written));
  };
  return catching(typed, Reason::kInternal);
}

}  // namespace

size_t Database::waiting_mutations() const { return waiting_room_->size(); }

Mutation Database::mutation(const ScriptCall& call, const MutationOptions& options) const {
  OG_ASSERT(call.script.query.has_value());
  return {.bind = MutationBinder{call.script.source, *call.script.query, call.parameters,
                                 invocation(call), options.may_read},
          .encoding = options.encoding,
          .most_bytes = call.script.settings.number("write_max_bytes")};
}

Result<MutationOutcome> Database::mutate(const ScriptCall& call, const WriteOptions& write,
                                         const MutationOptions& options) const {
  if (call.script.proposal() != nullptr && !write.proposal) {
    WriteOptions proposing = write;
    proposing.proposal = OG_TRY(proposal_asked(call, options));
    return mutate(call, proposing, options);
  }
  if (options.wait > Microseconds(0)) {
    const auto answer = std::make_shared<std::promise<Result<MutationOutcome>>>();
    std::future<Result<MutationOutcome>> answered = answer->get_future();
    submit(call, write, options,
           [answer](Result<MutationOutcome> outcome) { answer->set_value(std::move(outcome)); });
    return answered.get();
  }
  const Prepare prepare = OG_TRY(plan_mutation(*this, call, write, options));
  return mutation_outcome(graph_->write(write, prepare), options.may_read.has_value());
}

void Database::submit(const ScriptCall& call, WriteOptions write, const MutationOptions& options,
                      std::function<void(Result<MutationOutcome>)> done) const {
  if (call.script.proposal() != nullptr) {
    // A proposal takes several appends in turn, for which this thread must not wait.
    return done(fail(Reason::kInvalidInput, "a proposal is made by mutate(), not submit()"));
  }
  auto answer = [may_read = options.may_read.has_value(),
                 done = std::move(done)](Result<WriteOutcome> written) {
    done(mutation_outcome(std::move(written), may_read));
  };
  if (options.wait > Microseconds(0)) {
    Result<Waiter> waiter =
        catching([&] { return plan_wait(*this, call, std::move(write), options); });
    if (!waiter) return answer(Failure(waiter.error()));
    waiter->done = std::move(answer);
    return waiting_room_->enter(*std::move(waiter));
  }
  Result<Prepare> prepare = catching([&] { return plan_mutation(*this, call, write, options); });
  if (!prepare) return answer(Failure(prepare.error()));
  graph_->submit(std::move(write), *std::move(prepare), std::move(answer));
}

}  // namespace omnigraph
