#include "api/context.h"

#include "api/operation.h"
#include "deploy/policy.h"

namespace omnigraph {
namespace {

Result<Visibility> ask_policy(const Authorizer& authorizer, const Operation* operation,
                              std::string_view granted_query, Access access) {
  if (!authorizer) return Visibility();
  if (!granted_query.empty() &&
      (access.action == Action::kRead || access.action == Action::kChange)) {
    access.action = Action::kInvokeQuery;
    access.query = granted_query;
  }
  Visibility visibility = OG_TRY(authorizer(access));
  if (visibility.is_everything() || (operation != nullptr && operation->filters)) return visibility;
  return denial(make_error(Reason::kForbidden,
                           "policy denied action '{}': {} needs it for every type and property",
                           action_name(access.action),
                           operation != nullptr ? operation->name : "this request"),
                access);
}

}  // namespace

Status Context::allow(const Access& access) const {
  OG_TRY(visibility_by_names(access));
  return {};
}

bool Context::is_allowed(Access access) const {
  access.is_probe = true;
  return allow(access).has_value();
}

bool Context::may_see_rows_in_errors(std::string_view branch) const {
  if (!authorizer) return true;
  const Result<Visibility> own =
      authorizer({.action = Action::kRead, .branch = branch, .is_probe = true});
  return own && (granted_query.empty() || own->is_everything());
}

Result<Visibility> Context::visibility(const Access& access) const {
  return pinned_to_main(OG_TRY(visibility_by_names(access)));
}

Result<Visibility> Context::visibility_by_names(const Access& access) const {
  return ask_policy(authorizer, operation, granted_query, access);
}

Result<Visibility> Context::pinned_to_main(Visibility by_names) const {
  if (by_names.is_everything()) return by_names;
  return by_names.pinned_to(OG_TRY(graph().known_head("main"))->snapshot.shared_schema());
}

std::function<Status(const Access&)> Context::detached_allow() const {
  if (!authorizer) return nullptr;
  return [ask = authorizer, running = operation,
          query = granted_query](const Access& access) -> Status {
    OG_TRY(ask_policy(ask, running, query, access));
    return {};
  };
}

MayRead Context::may_read() const {
  if (!authorizer) return nullptr;
  return [ask = detached_allow()](std::string_view branch) { return ask({Action::kRead, branch}); };
}

}  // namespace omnigraph
