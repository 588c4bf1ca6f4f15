#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "branch/graph.h"
#include "db/digest.h"
#include "db/options.h"
#include "db/script.h"
#include "query/row_stream.h"
#include "value/value_json.h"
#include "write/mutation/mutation_result.h"

namespace omnigraph {

class ChangedIdCache;
class EmbeddingProvider;
class WaitingRoom;
struct Mutation;

// A state of the graph: the head of `branch`, or what it was at `time`, or else any `commit`.
struct StateChoice {
  std::string_view branch = "main";
  std::optional<Microseconds> time;
  std::optional<Ulid> commit;
};

struct ReadOptions {
  BranchStatePtr state;
  bool historical = false;  // the state was chosen by commit or by time
  std::optional<std::string> actor;
  Embedder embed;             // if not empty, it stands in for the handle's provider
  bool wants_digest = false;  // which needs all the rows at once, so they come as one batch
  Visibility visible;         // the query is checked against this part of the schema
  std::optional<int64_t> now_milliseconds;  // what now() gives, in place of the graph's time
};

// A read's answer. It may outlive its Database. For one thread at a time.
struct QueryAnswer {
  // As RowStream::advance, but kHistoryDropped if cleanup has removed the state meanwhile.
  Result<bool> advance();

  std::shared_ptr<const PreparedQuery> query;
  BranchStatePtr state;
  RowStream rows;
  bool is_approximate = false;  // an index that can miss rows has served its ranking
  std::weak_ptr<Graph> graph;
  std::optional<Digest> digest;
  int64_t now_milliseconds = 0;  // what now() gives
};

struct MutationOptions {
  Encoding encoding = Encoding::kDefault;  // of MutationResult::spelt
  // A failure refuses a mutation that returns rows, and withholds those of a replay.
  Status may_read;
  // How long to wait for a row to write, if there is none. The call's timeout is then for each try.
  Microseconds wait{0};
  // May be empty. Asked before each try of a wait, from any thread; a failure ends the wait.
  std::function<Status()> is_still_allowed;
};

using MutationOutcome = OutcomeOf<MutationResult>;

// An open graph, as every front uses it: typed requests go in, and typed results come out. Only
// parameters come as Json, since their types depend on the schema that each attempt finds. It knows
// no policy, so a caller checks rights first. Work that needs nothing but the graph, such as a
// load, a merge or a backup, is a function of an earlier module that takes graph().
//
// Safe to share between threads. Handles have nothing in common but what their options give them.
// Destroying one waits for its graph's work, and joins the threads of an environment that it made.
class Database {
 public:
  // `uri` is a path, file://… or s3://…
  static Result<std::shared_ptr<Database>> open(std::string_view uri, DatabaseOptions options);
  // Makes the first commit. Refuses a place that holds anything.
  static Result<std::shared_ptr<Database>> create(std::string_view uri, const SchemaPtr& schema,
                                                  DatabaseOptions options,
                                                  const WriteOptions& first_commit = {});
  // On a graph that is open already, with `options.graph`.
  Database(std::shared_ptr<Graph> graph, DatabaseOptions options);
  ~Database();

  Graph& graph() const { return *graph_; }
  const std::shared_ptr<Graph>& shared_graph() const { return graph_; }
  const Result<Settings>& settings() const { return options_.settings; }
  const StoredQueries* stored_queries() const { return options_.stored_queries.get(); }
  EmbeddingProvider& embeddings() const { return *embeddings_; }
  ChangedIdCache& changed_ids() const { return *changed_ids_; }
  StreamMemory& stream_memory() const { return *options_.memory.streams; }

  Result<BranchStatePtr> state(const StateChoice& choice) const;

  // A text that is in use is parsed, checked and planned only once. `file` names it in errors.
  Result<std::shared_ptr<CompiledSource>> parse(std::string_view text, std::string_view file) const;
  // The same, and chooses a query, under the handle's settings.
  Result<Script> script(std::string_view text, std::string_view name = {}) const;

  // These take a query, not a statement.
  Result<QueryAnswer> query(const ScriptCall& call, ReadOptions options) const;
  // One commit, as Graph::write.
  Result<MutationOutcome> mutate(const ScriptCall& call, const WriteOptions& write,
                                 const MutationOptions& options = {}) const;
  // The same without a waiting thread, as Graph::submit.
  void submit(const ScriptCall& call, WriteOptions write, const MutationOptions& options,
              std::function<void(Result<MutationOutcome>)> done) const;

  size_t waiting_mutations() const;

  // For running a call as part of a larger write. The invocation has no parameters yet.
  Invocation invocation(const ScriptCall& call) const;
  Mutation mutation(const ScriptCall& call, const MutationOptions& options) const;

 private:
  template <typename MakeGraph>
  static Result<std::shared_ptr<Database>> make(std::string_view uri, DatabaseOptions options,
                                                const MakeGraph& make_graph);

  const DatabaseOptions options_;
  bool owns_environment_ = false;
  std::shared_ptr<Graph> graph_;
  const std::shared_ptr<EmbeddingProvider> embeddings_;
  const std::unique_ptr<ChangedIdCache> changed_ids_;
  const std::shared_ptr<WaitingRoom> waiting_room_;
};

}  // namespace omnigraph
