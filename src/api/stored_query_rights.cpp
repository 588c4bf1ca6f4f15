#include "api/stored_query_rights.h"

#include <algorithm>
#include <array>
#include <string>

#include "branch/write_rights.h"

namespace omnigraph {
namespace {

// With these a caller could read what has since been changed, lift the limits that the query sets
// itself, or probe for the names of tables.
constexpr auto kWideningFields = std::to_array<std::string_view>(
    {"snapshot", "at", "settings", "set", "memory_limit", "if_table_versions"});

Access access_needed_by(const StoredQueries::Entry& entry, Access where) {
  where.action = entry.declaration().is_mutation ? Action::kChange : Action::kRead;
  where.is_proposal = entry.declaration().proposal.has_value();
  where.is_probe = true;
  return where;
}

bool is_named_by_a_rule(const Context& context, std::string_view name) {
  return context.authorizer &&
         context.is_allowed(
             {.action = Action::kInvokeQuery, .on_some_branch = true, .query = name});
}

// A query that mentions something hidden cannot run, and its error would quote the query's text.
bool mentions_hidden(const Context& context, const StoredQueries::Entry& entry,
                     const Result<Visibility>& visibility) {
  if (!visibility || visibility->is_everything()) return false;
  const Result<BranchStatePtr> head = context.graph().known_head("main");
  if (!head) return false;
  const SchemaPtr& schema = (*head)->snapshot.shared_schema();
  const SchemaPtr seen = visibility->narrow(schema);
  return seen != schema && !entry.source->prepare(entry.query, seen);
}

bool is_usable_by_a_rule(const Context& context, const StoredQueries::Entry& entry) {
  if (!context.authorizer) return false;
  const Result<Visibility> granted = context.visibility({.action = Action::kInvokeQuery,
                                                         .on_some_branch = true,
                                                         .query = entry.declaration().name,
                                                         .is_probe = true});
  return granted && !mentions_hidden(context, entry, granted);
}

// What the caller's own run of the query would be checked against.
Result<Visibility> own_visibility(const Context& context, const StoredQueries::Entry& entry,
                                  Access where) {
  where.is_probe = true;
  where.action = Action::kRead;
  Result<Visibility> read = context.visibility(where);
  if (read || !entry.declaration().is_mutation) return read;
  return context.visibility(access_needed_by(entry, where));
}

// Rules add up, so a rule that names the query with `types` or `hide` must take nothing away from a
// caller who has a wider `read` or `change` of its own.
bool own_rights_reach_further(const Context& context, const StoredQueries::Entry& entry,
                              std::string_view branch, const Visibility& granted) {
  if (granted.is_everything()) return false;
  const Result<Visibility> own = context.visibility(access_needed_by(entry, {.branch = branch}));
  if (!own) return false;
  if (mentions_hidden(context, entry, granted)) return true;
  const Result<BranchStatePtr> head = context.graph().known_head("main");
  return head && context.is_allowed({Action::kRead, branch}) &&
         !own->is_within(granted, (*head)->snapshot.shared_schema()) &&
         granted.is_within(*own, (*head)->snapshot.shared_schema());
}

bool has_widening_field(const Request& request) {
  return std::ranges::any_of(*request.given().as_object(), [](const Json::Member& field) {
    return std::ranges::count(kWideningFields, field.first) > 0 && field.second != Json::object() &&
           field.second != Json::array();
  });
}

bool is_usable_query(const Context& context, const StoredQueries::Entry& entry) {
  if (is_usable_by_a_rule(context, entry)) return true;
  return (context.is_allowed({Action::kInvokeQuery}) ||
          is_named_by_a_rule(context, entry.declaration().name)) &&
         context.is_allowed(access_needed_by(entry, {.on_some_branch = true})) &&
         !mentions_hidden(context, entry, own_visibility(context, entry, {.on_some_branch = true}));
}

// Null if there is none.
const StoredQueries::Entry* stored_query_named(const Context& context, std::string_view name) {
  const StoredQueries* stored = context.database->stored_queries();
  if (stored == nullptr) return nullptr;
  const auto found = stored->entries().find(name);
  return found != stored->entries().end() ? &found->second : nullptr;
}

std::vector<const StoredQueries::Entry*> stored_queries_where(const Context& context,
                                                              const auto& is_wanted) {
  std::vector<const StoredQueries::Entry*> found;
  if (const StoredQueries* stored = context.database->stored_queries()) {
    for (const auto& [name, entry] : stored->entries()) {
      if (is_wanted(entry)) found.push_back(&entry);
    }
  }
  return found;
}

Error stored_query_not_found() {
  return Error(Reason::kNotFound, "stored query not found, or not allowed to you");
}

Failure stored_query_denied(std::string_view name, std::string_view branch) {
  return Failure(stored_query_not_found().with(
      kDeniedDetail,
      Json::object({{"action", "invoke_query"}, {"branch", branch}, {"query", name}})));
}

}  // namespace

Result<std::shared_ptr<CompiledSource>> stored_source(const Context& context, std::string_view name,
                                                      std::string_view branch) {
  const Status allowed = context.allow({.action = Action::kInvokeQuery, .is_probe = true});
  if (!allowed && allowed.error().reason() != Reason::kForbidden) return Failure(allowed.error());
  if (!allowed && (name.empty() || !is_named_by_a_rule(context, name))) {
    return stored_query_denied(name, branch);
  }
  const StoredQueries::Entry* entry = stored_query_named(context, name);
  if (entry == nullptr) return Failure(stored_query_not_found());
  if (context.authorizer &&
      mentions_hidden(context, *entry, own_visibility(context, *entry, {.branch = branch}))) {
    return stored_query_denied(name, branch);
  }
  return entry->source;
}

Result<std::shared_ptr<CompiledSource>> invoked_source(Context& context, const Request& request) {
  context.granted_query.clear();
  const std::string& name = request.text("name");
  const std::string& branch = request.text("branch");
  const StoredQueries::Entry* entry = stored_query_named(context, name);
  if (!context.authorizer || entry == nullptr || has_widening_field(request)) {
    return stored_source(context, name, branch);
  }
  const Result<Visibility> granted = context.visibility(
      {.action = Action::kInvokeQuery, .branch = branch, .query = name, .is_probe = true});
  if (!granted && granted.error().reason() != Reason::kForbidden) return Failure(granted.error());
  if (!granted || own_rights_reach_further(context, *entry, branch, *granted)) {
    return stored_source(context, name, branch);
  }
  if (mentions_hidden(context, *entry, granted)) return stored_query_denied(name, branch);
  context.granted_query = name;
  return entry->source;
}

std::vector<const StoredQueries::Entry*> usable_stored_queries(const Context& context) {
  return stored_queries_where(
      context, [&](const StoredQueries::Entry& entry) { return is_usable_query(context, entry); });
}

Result<std::vector<const StoredQueries::Entry*>> listed_stored_queries(const Context& context,
                                                                       std::string_view only) {
  const Result<Visibility> of_main = context.visibility({Action::kRead, "main"});
  if (!of_main && of_main.error().reason() != Reason::kForbidden) return Failure(of_main.error());
  const bool reads_by_name =
      context.is_allowed({.action = Action::kRead, .on_named_branches = true});
  auto listed = stored_queries_where(context, [&](const StoredQueries::Entry& entry) {
    if (!only.empty() && entry.declaration().name != only) return false;
    if (of_main && !mentions_hidden(context, entry, of_main)) return true;
    return reads_by_name ? is_usable_query(context, entry) : is_usable_by_a_rule(context, entry);
  });
  if (listed.empty() && !reads_by_name) OG_TRY(of_main);
  return listed;
}

}  // namespace omnigraph
