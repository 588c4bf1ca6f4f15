#include "api/allowed_change.h"

#include <utility>

#include "api/operation.h"
#include "deploy/policy_rule.h"

namespace omnigraph {
namespace {

bool is_denied(const Result<Visibility>& answer) {
  return !answer && answer.error().reason() == Reason::kForbidden;
}

// A caller who may not read sees what it may write.
Result<WriteRights> rights_from(const Context& context, Action action, Visibility writable,
                                const Result<Visibility>& readable) {
  if (!readable && !is_denied(readable)) return Failure(readable.error());
  WriteRights rights{
      .visible = readable ? *readable : writable,
      .action = action_name(context.granted_query.empty() ? action : Action::kInvokeQuery)};
  rights.writable = std::move(writable);
  return rights;
}

}  // namespace

Result<WriteRights> write_rights(const Context& context, std::string_view branch, Action action) {
  // An operation that does not declare `filters` is refused to any caller with limited rights.
  if (!context.authorizer || (context.operation != nullptr && !context.operation->filters)) {
    return WriteRights();
  }
  Result<Visibility> writable = context.visibility(
      {.action = action, .branch = branch, .target_branch = branch, .is_probe = true});
  if (is_denied(writable)) writable = Visibility::of_grants({});
  OG_TRY(writable);
  return rights_from(
      context, action, *std::move(writable),
      context.visibility({.action = Action::kRead, .branch = branch, .is_probe = true}));
}

Result<AllowedChange> allow_change(const Context& context, std::string_view branch,
                                   bool is_proposal) {
  Visibility writable = OG_TRY(context.visibility(
      {.action = Action::kChange, .branch = branch, .is_proposal = is_proposal}));
  // The rule that names a granted query answers both questions.
  const Result<Visibility> readable =
      context.granted_query.empty() ? context.visibility({Action::kRead, branch}) : writable;
  WriteRights rights = OG_TRY(rights_from(context, Action::kChange, std::move(writable), readable));
  return AllowedChange{std::move(rights), readable ? Status() : Failure(readable.error())};
}

}  // namespace omnigraph
