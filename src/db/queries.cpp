// Database's reads.

#include <atomic>
#include <chrono>
#include <utility>

#include "branch/clock.h"
#include "branch/states_read.h"
#include "db/database.h"

namespace omnigraph {
namespace {

// The time that a write would see.
int64_t read_time_milliseconds(Environment& clock, const BranchState& state) {
  const Microseconds now =
      time_after(state.commit.created_at, checked_time(clock, state.snapshot.store().objects()));
  return std::chrono::floor<std::chrono::milliseconds>(now).count();
}

Failure read_failure(Graph& graph, BranchStatePtr state, const Error& error) {
  StatesRead states(graph);
  states.add(std::move(state));
  return Failure(states.explain<void>(Failure(error)).error());
}

}  // namespace

Result<bool> QueryAnswer::advance() {
  Result<bool> advanced = rows.advance();
  if (advanced) return advanced;
  const std::shared_ptr<Graph> open = graph.lock();
  return open ? read_failure(*open, state, advanced.error()) : advanced;
}

Result<QueryAnswer> Database::query(const ScriptCall& call, ReadOptions options) const {
  const Script& script = call.script;
  OG_TRY(script.check_reads());
  const size_t query = OG_TRY(script.query_number());
  const Snapshot& snapshot = options.state->snapshot;
  auto prepared =
      OG_TRY(script.source->prepare(query, options.visible.narrow(snapshot.shared_schema())));

  Invocation run = invocation(call);
  run.actor = std::move(options.actor);
  run.renews_indexes = !options_.graph.background_maintenance;
  run.historical = options.historical;
  const int64_t now = options.now_milliseconds
                          ? *options.now_milliseconds
                          : read_time_milliseconds(graph_->environment(), *options.state);
  run.now_milliseconds = now;
  if (options.embed) run.embed = std::move(options.embed);
  const auto is_approximate = std::make_shared<std::atomic<bool>>(false);
  run.on_approximation = [is_approximate] { *is_approximate = true; };
  // A plan can be shown without parameters.
  const bool explains = script.file().is_explain();
  if (!explains || !call.parameters.is_null()) {
    run.parameters = OG_TRY(bind_parameters(prepared->query().parameters, call.parameters));
  }

  std::optional<Digest> digest;
  Result<RowStream> rows = [&]() -> Result<RowStream> {
    if (explains) return RowStream(OG_TRY(prepared->explain(snapshot, run)));
    if (!options.wants_digest) return prepared->stream(snapshot, std::move(run));
    QueryResult whole = OG_TRY(prepared->read(snapshot, run));
    digest = digest_of_read(prepared->query(), whole);
    return RowStream(std::move(whole));
  }();
  if (!rows) return read_failure(*graph_, options.state, rows.error());
  return QueryAnswer{std::move(prepared),
                     std::move(options.state),
                     *std::move(rows),
                     *is_approximate,
                     graph_,
                     digest,
                     now};
}

}  // namespace omnigraph
