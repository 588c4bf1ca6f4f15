#include "api/context.h"

#include "api/gq/query_cache.h"
#include "graph/embed/provider.h"
#include "graph/graph.h"
#include "graph/history/changes.h"
#include "storage/object_store.h"

namespace omnigraph {

OpenGraph::OpenGraph(std::shared_ptr<Graph> opened)
    : graph(std::move(opened)),
      compiled_queries(std::make_shared<QueryCache>()),
      changed_ids(std::make_shared<ChangedIdCache>()),
      embeddings(std::make_shared<EmbeddingProvider>(embedding_settings_from_environment(),
                                                     graph->environment())) {}

Result<std::shared_ptr<OpenGraph>> OpenGraph::open(std::string_view uri,
                                                   const GraphOptions& options) {
  auto store = OG_TRY(open_store(uri, options.environment));
  return std::make_shared<OpenGraph>(OG_TRY(Graph::open(std::move(store), options)));
}

}  // namespace omnigraph
