#include "branch/states_read.h"

#include <algorithm>
#include "branch/context.h"

namespace omnigraph {

bool is_about_a_missing_object(GraphContext& context, const Error& error) {
  const std::string* object = error.details()["object"].as_string();
  if (error.reason() != Reason::kCorrupt || object == nullptr ||
      !(object->starts_with(kSegmentsPrefix) || object->starts_with(kIndexesPrefix) ||
        object->starts_with(kBlobsPrefix))) {
    return false;
  }
  const auto stored = context.logs->objects().read({*object, ByteRange{0, 1}});
  return !stored && stored.error().reason() == Reason::kNotFound;
}

bool was_dropped_under(GraphContext& context, const BranchState& state, const Error& error) {
  if (!is_about_a_missing_object(context, error)) return false;
  Retention& retention = context.logs->retention();
  const auto record = retention.renew();
  if (!record) return false;
  if ((*record)->rewrite.epoch == state.rewrite) {
    // An anchor keeps a state below the floor, as for a merge base, so a loss there is damage.
    const Status kept = retention.check_still_kept((*record)->epoch, state.position);
    if (kept || kept.error().reason() != Reason::kHistoryDropped) return false;
  }
  return true;
}

Status StatesRead::check_not_rewritten() const {
  const uint64_t latest = graph_->context().logs->retention().known()->rewrite.epoch;
  const auto is_latest = [&](const BranchStatePtr& state) { return state->rewrite == latest; };
  if (std::ranges::all_of(states_, is_latest)) return {};
  return fail(Reason::kOverloaded, "a purge or a cleanup rewrote history meanwhile; try again");
}

bool StatesRead::should_start_again(const Result<WriteOutcome>& outcome, int tries) const {
  constexpr int kMostTries = 4;
  return !outcome && outcome.error().reason() != Reason::kRecoveryRequired && tries < kMostTries &&
         !check_not_rewritten();
}

Error StatesRead::as_history_dropped(const Error& error) const {
  for (const BranchStatePtr& state : states_) {
    if (!graph_->was_dropped_under(*state, error)) continue;
    if (graph_->context().logs->retention().known()->keeps(state->position)) {
      return make_error(
          Reason::kHistoryDropped,
          "a purge or a cleanup rewrote commit '{}' while it was being read; read it again",
          state->commit.id.text());
    }
    return make_error(Reason::kHistoryDropped,
                      "cleanup dropped commit '{}' while it was being read",
                      state->commit.id.text());
  }
  return error;
}

}  // namespace omnigraph
