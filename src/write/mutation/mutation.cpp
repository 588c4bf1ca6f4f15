#include "write/mutation/mutation.h"

#include <algorithm>
#include <utility>

#include "branch/write_rights.h"
#include "write/mutation/mutation_attempt.h"
#include "write/mutation/read_set.h"

namespace omnigraph {
namespace {

bool states_its_conditions(const ir::Query& query) {
  return std::ranges::any_of(query.writes, [](const ir::Write& write) {
    return std::ranges::any_of(write.statements, &ir::Statement::states_a_condition);
  });
}

// What lasts from one attempt at a mutation to the next.
class PendingMutation {
 public:
  explicit PendingMutation(Mutation mutation) : mutation_(std::move(mutation)) {}

  Result<WriteResult> attempt(Draft& draft) {
    if (!draft.lost_race) read_set_.reset();
    if (read_set_) OG_TRY(read_set_->check_schema(draft));
    OG_TRY(bind(draft));

    MutationAttempt attempt(*mutation_.bound, mutation_.encoding, draft);
    WriteResult result = OG_TRY(attempt.run());
    if (read_set_) {
      OG_TRY(read_set_->check_rows(draft, attempt.matched()));
    } else if (reports_conflicts(draft) && !attempt.matched().empty()) {
      read_set_.emplace(draft, std::move(attempt.matched()));
    }
    const size_t bytes = draft.editor.changes().size();
    if (mutation_.most_bytes) OG_TRY(check_size_may_be_told(draft));
    if (mutation_.most_bytes && bytes > *mutation_.most_bytes) {
      return over_limit("write_max_bytes", *mutation_.most_bytes, bytes);
    }
    return result;
  }

 private:
  Status bind(const Draft& draft) {
    const SchemaPtr schema =
        draft.options.rights.visible.narrow(draft.base.snapshot.shared_schema());
    std::optional<BoundMutation>& bound = mutation_.bound;
    if (!bound || bound->query->query().schema != schema) bound = OG_TRY(mutation_.bind(schema));
    if (!interrupt_) interrupt_ = bound->invocation.interrupt;
    if (interrupt_->timeout) {
      // Each attempt gets the whole limit, or a write that has waited its turn or been overtaken
      // would be refused as too slow. The write's own deadline bounds the waits and the attempts.
      interrupt_->started = mutation_.started.value_or(interrupt_->clock->steady_time());
    }
    bound->invocation.interrupt = draft.limited(*interrupt_);
    bound->invocation.now_milliseconds = draft.now.count() / 1000;
    bound->invocation.actor = draft.options.actor;
    return {};
  }

  // A write that says what it depends on is simply evaluated again. So is one that changed
  // nothing, since it never entered the race.
  bool reports_conflicts(const Draft& draft) const {
    return draft.options.on_conflict == OnConflict::kFail && draft.options.preconditions.empty() &&
           !draft.editor.changes().empty() &&
           !states_its_conditions(mutation_.bound->query->query());
  }

  Mutation mutation_;
  std::optional<Interrupt> interrupt_;  // the request's own
  std::optional<ReadSet> read_set_;
};

}  // namespace

Prepare prepare_mutation(Mutation mutation) {
  return [pending = std::make_shared<PendingMutation>(std::move(mutation))](Draft& draft) {
    return pending->attempt(draft);
  };
}

}  // namespace omnigraph
