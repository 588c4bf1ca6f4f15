#include "db/transaction_result.h"

#include <utility>

namespace omnigraph {
namespace {

Json step_result_json(StepResult step) {
  MutationResult& answer = step.answer;
  Json json;
  switch (step.kind) {
    case StepResult::Kind::kRead:
      json.set("kind", "read").set("query_name", answer.query_name);
      if (answer.spelt) std::move(*answer.spelt).add_to(json);
      break;
    case StepResult::Kind::kMutation:
      json = std::move(answer).to_json();
      json.set("kind", "mutation");
      break;
    case StepResult::Kind::kLoad:
      json.set("kind", "load").set("affected_nodes", answer.affected_nodes);
      json.set("affected_edges", answer.affected_edges);
      break;
  }
  if (step.digest) json.set("digest", step.digest->text());
  if (!step.notices.empty()) {
    json.set("notices", Json::Array(step.notices.begin(), step.notices.end()));
  }
  return json;
}

}  // namespace

Json TransactionResult::to_json() && {
  Json::Array listed;
  for (StepResult& step : steps) listed.push_back(step_result_json(std::move(step)));
  Json result;
  result.set("steps", std::move(listed));
  return result;
}

TransactionResult TransactionResult::from_json(const Json& record) {
  TransactionResult result;
  for (const Json& recorded : items_of(record["steps"])) {
    StepResult step{.answer = MutationResult::from_json(recorded),
                    .notices = plain_items(recorded["notices"])};
    if (recorded["kind"] == Json("mutation")) step.kind = StepResult::Kind::kMutation;
    if (recorded["kind"] == Json("load")) step.kind = StepResult::Kind::kLoad;
    if (const Result<Digest> digest = Digest::parse(plain(recorded["digest"])))
      step.digest = *digest;
    result.steps.push_back(std::move(step));
  }
  return result;
}

}  // namespace omnigraph
