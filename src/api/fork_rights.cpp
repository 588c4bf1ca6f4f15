#include "api/fork_rights.h"

#include "base/strings.h"
#include "deploy/policy.h"

namespace omnigraph {

Status allow_fork(const Context& context, std::string_view from, std::string_view branch,
                  BranchStatePtr state) {
  const Access creation{Action::kBranchCreate, from, branch};
  OG_TRY(context.allow(creation));
  const Visibility of_source = OG_TRY(context.visibility({Action::kRead, from}));
  if (of_source.is_everything()) return {};

  if (!state) state = OG_TRY(context.graph().head(from));
  for (const Action action :
       {Action::kRead, Action::kExport, Action::kChange, Action::kPropose, Action::kSchemaApply}) {
    const Result<Visibility> there = context.visibility({action, branch, branch});
    if (!there && there.error().reason() == Reason::kForbidden) continue;
    if (OG_TRY(there).is_within(of_source, state->snapshot.shared_schema())) continue;
    return denial(
        make_error(
            Reason::kForbidden,
            "policy denied action 'branch_create': '{}' on branch {} would reach what is "
            "hidden from the actor on {}; its rules need the same `types` and `hide` for both",
            action_name(action), in_quotes(branch), in_quotes(from)),
        creation);
  }
  return {};
}

}  // namespace omnigraph
