#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "base/error.h"

namespace omnigraph {

class ChangedIdCache;
class EmbeddingProvider;
class Graph;
class QueryCache;
class StoredQueries;
struct GraphOptions;
enum class FoldPolicy : uint8_t;

// What OMNIGRAPH_FOLD asks for.
Result<FoldPolicy> fold_policy_of_process();

// A graph that a process has open, with what its requests share. Safe to share between threads.
struct OpenGraph {
  explicit OpenGraph(std::shared_ptr<Graph> opened);
  static Result<std::shared_ptr<OpenGraph>> open(std::string_view uri, const GraphOptions& options);

  std::shared_ptr<Graph> graph;
  std::shared_ptr<QueryCache> compiled_queries;
  std::shared_ptr<ChangedIdCache> changed_ids;
  std::shared_ptr<EmbeddingProvider> embeddings;  // at first the one that the environment chooses
  std::shared_ptr<const StoredQueries> stored_queries;  // null if there are none
};

}  // namespace omnigraph
