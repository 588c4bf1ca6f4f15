#include "server/http/contract.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "api/http_binding.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

constexpr std::string_view kConditionPrefix = "Omnigraph-If-";

Status check_actor(std::string_view expected, const Actor* actor) {
  if (expected.empty() || !is_utf8(expected)) {
    return fail(Reason::kInvalidInput, "the header {} takes an actor's name", kIfActorHeader);
  }
  if (actor != nullptr && actor->name == expected) return {};
  return Failure(
      make_error(Reason::kPreconditionFailed,
                 "precondition failed: the request is meant for actor {}, but {}",
                 in_quotes(expected),
                 actor != nullptr ? "its token is that of " + in_quotes(actor->name)
                                  : "this server has no tokens, and so no actors")
          .with("code", "actor_mismatch")
          .with("precondition_failure",
                Json::object({{"kind", "actor"},
                              {"expected", expected},
                              {"actual", actor != nullptr ? Json(actor->name) : Json()}})));
}

}  // namespace

std::string_view contract_of_reply(const std::optional<std::string>& asked) {
  for (const std::string_view version : kHttpApiVersions) {
    if (asked == version) return version;
  }
  return kHttpApiVersions.back();
}

std::string_view contract_of_refusal(const RequestHead& parsed, std::string_view unparsed) {
  std::optional<std::string> asked = parsed.header(kHttpApiHeader);
  for (const std::string_view line : split(unparsed, '\n')) {
    if (asked || trim(line).empty()) break;
    const size_t colon = line.find(':');
    if (colon != std::string_view::npos &&
        equal_ignoring_case(line.substr(0, colon), kHttpApiHeader)) {
      asked = trim(line.substr(colon + 1));
    }
  }
  return contract_of_reply(asked);
}

Status check_contract(const RequestHead& request) {
  const std::optional<std::string> asked = request.header(kHttpApiHeader);
  if (!asked || *asked == contract_of_reply(asked)) return {};
  return Failure(make_error(Reason::kInvalidInput, "the header {} must be {}, once, not {}",
                            kHttpApiHeader, fmt::join(kHttpApiVersions, " or "), in_quotes(*asked))
                     .with("code", "api_contract_mismatch"));
}

Status check_conditions(const RequestHead& request, const Actor* actor) {
  std::optional<std::string_view> expected_actor;
  for (const auto& [name, value] : request.headers) {
    const std::string_view start = std::string_view(name).substr(0, kConditionPrefix.size());
    // The routes decide the condition on the commit, or refuse it.
    if (!equal_ignoring_case(start, kConditionPrefix) ||
        equal_ignoring_case(name, kIfCommitHeader)) {
      continue;
    }
    if (!equal_ignoring_case(name, kIfActorHeader)) {
      return fail(Reason::kInvalidInput, "unknown condition {}; the headers are {} and {}",
                  in_quotes(name), kIfActorHeader, kIfCommitHeader);
    }
    if (std::exchange(expected_actor, value)) {
      return fail(Reason::kInvalidInput, "the header {} is repeated", kIfActorHeader);
    }
  }
  return expected_actor ? check_actor(*expected_actor, actor) : Status();
}

}  // namespace omnigraph
