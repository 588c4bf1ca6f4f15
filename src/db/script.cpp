#include "db/script.h"

#include <utility>
#include <variant>

#include "base/strings.h"

namespace omnigraph {
namespace {

std::string quoted_script_name(const Script& script) {
  const QueryFile& file = script.file();
  return in_quotes(script.query ? file.queries()[*script.query].name : file.statement_name());
}

}  // namespace

Result<Script> Script::choose(std::shared_ptr<CompiledSource> source, std::string_view name,
                              Settings settings) {
  Script script{.source = std::move(source), .settings = std::move(settings)};
  if (std::holds_alternative<std::monostate>(script.file().statement())) {
    script.query = OG_TRY(script.file().pick(name));
  }
  script.settings.apply(script.file().settings());
  return script;
}

bool Script::writes() const {
  if (!query) return file().statement_writes();
  return file().queries()[*query].is_mutation && !file().is_explain();
}

const ProposalClause* Script::proposal() const {
  if (!query) return nullptr;
  const std::optional<ProposalClause>& clause = file().queries()[*query].proposal;
  return clause ? &*clause : nullptr;
}

Status Script::check_reads() const {
  if (!writes()) return {};
  return fail(Reason::kInvalidQuery, "{} {}; run it with mutate, not query",
              quoted_script_name(*this), query ? "contains mutations" : "is a write");
}

Status Script::check_writes() const {
  if (writes() || file().is_dry_run()) return {};
  return fail(Reason::kInvalidQuery, "{} is a read; run it with query, not mutate",
              file().is_explain() ? in_quotes("explain") : quoted_script_name(*this));
}

Result<size_t> Script::query_number() const {
  if (query) return *query;
  return fail(Reason::kInvalidQuery, "{} is a statement, not a query", quoted_script_name(*this));
}

Result<std::optional<std::string>> base_of_proposal(const Script& script, const Json& parameters) {
  const ProposalClause* clause = script.proposal();
  if (clause == nullptr) return std::nullopt;
  if (!clause->base_parameter) return clause->base;
  const ir::Parameter& parameter =
      script.file().queries()[OG_TRY(script.query_number())].parameters[*clause->base_parameter];
  if (const std::string* given = parameters[parameter.name].as_string()) return *given;
  if (parameters.find(parameter.name) == nullptr && parameter.default_value) {
    return std::string(parameter.default_value->as_string());
  }
  return fail(Reason::kInvalidInput, "parameter ${} must be the id of an unattached commit",
              parameter.name);
}

}  // namespace omnigraph
