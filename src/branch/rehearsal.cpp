#include "branch/rehearsal.h"

#include <utility>

#include "branch/clock.h"
#include "branch/preconditions.h"
#include "branch/write_rights.h"

namespace omnigraph {

Draft provisional_draft(const BranchState& base, const WriteOptions& options,
                        Environment& environment) {
  const CommitLabel label{base.commit.version + 1, environment.new_ulid()};
  const Microseconds clock = checked_time(environment, base.snapshot.store().objects());
  return {.base = base,
          .options = options,
          .label = label,
          .now = time_after(base.commit.created_at, clock),
          .environment = environment,
          .editor = SnapshotEditor(base.snapshot, label)};
}

Result<WriteResult> prepare_in_place(const Prepare& prepare, Draft& draft) {
  WriteResult result = OG_TRY(prepare(draft));
  for (const CommitStep& step : std::exchange(draft.at_commit, {})) {
    const bool still_holds = OG_TRY(step(draft, result));
    OG_ASSERT(still_holds);  // nothing has been committed in between
  }
  return result;
}

Result<Rehearsal> rehearse(const BranchState& base, const WriteOptions& options,
                           Environment& environment, const Prepare& prepare) {
  OG_TRY(check_preconditions(options.preconditions, base, options.rights.visible));
  Draft draft = provisional_draft(base, options, environment);
  WriteResult result = OG_TRY(prepare_in_place(prepare, draft));
  OG_TRY(check_write_rights(draft));
  return Rehearsal{std::move(result), draft.editor.snapshot(),
                   !draft.editor.changes().empty() || draft.merged_source != nullptr};
}

}  // namespace omnigraph
