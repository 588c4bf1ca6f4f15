#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "api/operation.h"
#include "fuzz/sample.h"
#include "fuzz/targets.h"
#include "text/json_parse.h"

namespace omnigraph::fuzz {
namespace {

using testing::must;
using testing::TestGraph;

// A sample graph, which is asked as a server's client would ask. So a request can name no
// file, and there is no embedding provider.
class ServedSample {
 public:
  ServedSample() { fill_sample(*graph_, 4); }

  Result<Json> ask(std::string_view operation, Json fields) const {
    const Request request = OG_TRY(Request::make(*find_operation(operation), std::move(fields)));
    Environment& clock = graph_.environment();
    Context context{.environment = graph_.options().environment,
                    .database = database_,
                    .interrupt = {&clock, clock.steady_time(), std::chrono::milliseconds(500)},
                    .query_memory_bytes = 64 * kMiB};
    return perform(context, request);
  }

  void mutate(std::string_view branch, std::string_view statements) const {
    const Json fields = Json::object(
        {{"branch", branch}, {"query", fmt::format("query q() {{ {} }}", statements)}});
    // With no deadline, since this must not fail on a busy machine.
    Context context{.environment = graph_.options().environment, .database = database_};
    must(perform(context, must(Request::make(*find_operation("mutate"), fields))));
  }

  // As a dry run, so that one graph serves all inputs. A refusal must have a reason of its own.
  void try_request(std::string_view operation, std::string_view text) const {
    Json fields = parse_json(text).value_or(Json());
    if (fields.as_object() == nullptr) return;
    fields.set("dry_run", true);
    const Ulid before = head();
    const Result<Json> result = ask(operation, std::move(fields));
    OG_ASSERT(result || result.error().reason() != Reason::kInternal);
    OG_ASSERT(head() == before);
    if (result) find_operation(operation)->describe(*result);
  }

 private:
  Ulid head() const { return must(graph_->head("main"))->commit.id; }

  TestGraph graph_{kSampleSchema, testing::Backend::kMemory, {.environment = system_environment()}};
  std::shared_ptr<Database> database_ =
      std::make_shared<Database>(graph_.shared(), DatabaseOptions{.graph = graph_.options()});
};

void replace_first(std::string& text, std::string_view mark, const Json& value) {
  const size_t at = text.find(mark);
  if (at != std::string::npos) text.replace(at, mark.size(), plain(value));
}

// Makes a branch `side` that conflicts with main, and gives the refusal of its merge.
Error make_conflicts(const ServedSample& sample) {
  must(sample.ask("branch_create", Json::object({{"name", "side"}})));
  sample.mutate("main", R"(update Doc set { n: 7 } where slug in ["d1", "d2", "d3"])");
  sample.mutate("side", R"(update Doc set { n: 8 } where slug = "d1"
                           update Doc set { ok: false } where slug = "d2")");
  sample.mutate("side", R"(delete Doc where slug = "d3")");
  Error refusal =
      testing::must_fail(sample.ask("branch_merge", Json::object({{"source", "side"}})));
  OG_ASSERT(refusal.reason() == Reason::kMergeConflict);
  return refusal;
}

}  // namespace

void transaction_steps(std::string_view input) {
  static const ServedSample sample;
  sample.try_request("transaction", input);
}

// Ids are hashes, so in the input %0, %1 and so on stand for those of the conflicts, and %d for
// their digest.
void merge_choices(std::string_view input) {
  static const ServedSample sample;
  static const Error refusal = make_conflicts(sample);
  std::string text(input);
  replace_first(text, "%d", refusal.details()["conflict_digest"]);
  size_t number = 0;
  for (const Json& conflict : items_of(refusal.details()["merge_conflicts"])) {
    replace_first(text, fmt::format("%{}", number++), conflict["conflict_id"]);
  }
  sample.try_request("branch_merge", text);
}

}  // namespace omnigraph::fuzz
