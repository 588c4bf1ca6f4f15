#include <chrono>
#include <string>

#include "api/changes/feed_reader.h"
#include "base/strings.h"
#include "fuzz/sample.h"
#include "fuzz/targets.h"
#include "lang/gq.h"
#include "lang/lint.h"
#include "lang/migration/migration.h"
#include "query/prepared_query.h"
#include "search/text/analyzer.h"
#include "text/json_document.h"
#include "transfer/export/export.h"
#include "transfer/load.h"
#include "transfer/replica/replica_writer.h"

namespace omnigraph::fuzz {
namespace {

using testing::must;
using testing::TestGraph;

std::string exported(Graph& graph) {
  StringSink sink;
  must(export_rows(must(graph.head("main"))->snapshot, {}, sink));
  return sink.text;
}

bool loads(Graph& graph, std::string_view input, const LoadOptions& options) {
  StringSource source(input);
  const Result<LoadOutcome> outcome = load(graph, source, options, {});
  OG_ASSERT(outcome || outcome.error().reason() != Reason::kInternal);
  return outcome.has_value();
}

// What loads must export as text that loads to the same.
void load_and_reload(std::string_view input, LoadOptions options) {
  if (input.size() % 2 == 1) options.tuning.inline_bytes = 0;
  const TestGraph graph(kSampleSchema);
  if (!loads(*graph, input, options)) return;
  const std::string first = exported(*graph);
  const TestGraph copy(kSampleSchema);
  OG_ASSERT(loads(*copy, first, {}) && exported(*copy) == first);
}

}  // namespace

// What parses must survive being stored and being printed.
void schema(std::string_view input) {
  const auto environment = seeded_environment(1);
  const Result<SchemaPtr> parsed = parse_schema(input, {}, *environment);
  if (!parsed) return;
  const Schema& original = **parsed;
  OG_ASSERT(!schemas_differ(original, *must(decode_schema(encode_schema(original)))));
  const SchemaPtr reread = must(parse_schema(print_schema(original), {}, *environment));
  OG_ASSERT(plan_migration(original, *reread).steps.empty());
}

// What compiles must run, or fail for a reason of its own.
void gq(std::string_view input) {
  static const TestGraph graph(kSampleSchema);
  static const BranchStatePtr head = (fill_sample(*graph, 12), must(graph->head("main")));
  const Snapshot& snapshot = head->snapshot;
  lint_queries(input, {}, snapshot.shared_schema());
  const Result<ir::QueryPtr> query = compile_query(input, snapshot.shared_schema());
  if (!query) return;
  Result<std::vector<Value>> parameters = bind_parameters((*query)->parameters, {});
  if (!parameters) return;

  const auto clock = system_environment();
  const Invocation invocation{
      .parameters = *std::move(parameters),
      .memory_limit_bytes = 64 * kMiB,
      .interrupt = {clock.get(), clock->steady_time(), std::chrono::milliseconds(500)}};
  const PreparedQuery prepared(*query);
  for (const bool runs : {false, (*query)->read.has_value()}) {
    const Result<QueryResult> result =
        runs ? prepared.read(snapshot, invocation) : prepared.explain(snapshot, invocation);
    OG_ASSERT(result || result.error().reason() != Reason::kInternal);
    std::string rows;
    if (result) OG_ASSERT(result->write_rows(rows, Encoding::kDefault));
  }
}

void csv(std::string_view input) { load_and_reload(input, {.csv = CsvOptions{.type = "Doc"}}); }

void arrow(std::string_view input) {
  load_and_reload(input,
                  {.csv = CsvOptions{.type = "Doc"},
                   .rejects_bytes = input.size() % 3 == 0 ? std::optional(kMiB) : std::nullopt});
}

void jsonl(std::string_view input) { load_and_reload(input, {}); }

// One document has one text.
void json_value(std::string_view input) {
  const Result<Value> document = parse_json_document(input);
  if (!document || document->is_null()) return;
  OG_ASSERT(must(parse_json_document(document->as_string())) == *document);
}

// Only valid UTF-8 is ever stored or asked for.
void search_terms(std::string_view input) {
  if (!is_utf8(input)) return;
  for (const Analyzer analyzer : {Analyzer::kEnglishV1, Analyzer::kStandardV1,
                                  Analyzer::kStandardFoldedV1, Analyzer::kEnglishV2}) {
    for_each_token(input, analyzer, TextRole::kStored,
                   [&](std::string_view token) { OG_ASSERT(is_utf8(term_of(token, analyzer))); });
    query_terms(input, analyzer);
  }
}

// What a replica takes, it must be able to export.
void feed(std::string_view input) {
  const TestGraph replica(kSampleSchema);
  StringSource text(input);
  FeedReader reader(*replica, text, input.size());
  ReplicaWriter writer(*replica, {});
  for (auto step = reader.next(); step && *step; step = reader.next()) {
    const Result<bool> applied = writer.apply(**step);
    OG_ASSERT(applied || applied.error().reason() != Reason::kInternal);
  }
  exported(*replica);
}

}  // namespace omnigraph::fuzz
