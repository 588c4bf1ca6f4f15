#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "lang/ir/entity_values.h"
#include "query/exec/arc_reader.h"
#include "query/exec/evaluate.h"
#include "query/exec/operators.h"
#include "query/exec/path_cost.h"
#include "query/exec/path_finder.h"
#include "query/expr/cells.h"

namespace omnigraph {
namespace {

Result<HopBounds> hop_bounds(Execution& execution, const ir::Path& path) {
  uint64_t least = path.traverse.minimum;
  uint64_t most = path.traverse.maximum;
  if (path.minimum) least = OG_TRY(evaluate_count(execution, *path.minimum, "a hop bound"));
  if (path.maximum) most = OG_TRY(evaluate_count(execution, *path.maximum, "a hop bound"));
  const auto clamped = [](uint64_t hops) {
    return static_cast<uint32_t>(std::min<uint64_t>(hops, ir::kAnyHops));
  };
  if (clamped(least) <= clamped(most)) return HopBounds{clamped(least), clamped(most)};
  return evaluation_error(
      "E5", fmt::format("the hop bounds {{{},{}}} are the wrong way round", least, most));
}

// Makes a row of each path that is found for the rows of one batch.
class PathRows : public PathSink {
 public:
  PathRows(const PathStep& search, const Batch& input, const Outlet& outlet)
      : search_(search),
        path_(*search.path),
        input_(input),
        outlet_(outlet),
        far_end_(search.from_is_bound ? path_.traverse.to : path_.traverse.from),
        keeps_end_(search.from_is_bound != search.to_is_bound && is_kept(far_end_)),
        keeps_length_(path_.parts && is_kept(path_.parts->length)),
        keeps_cost_(path_.parts && is_kept(path_.parts->cost)),
        keeps_nodes_(path_.parts && is_kept(path_.parts->nodes)),
        keeps_edges_(path_.parts && is_kept(path_.parts->edges)),
        arcs_(outlet.execution(), path_,
              keeps_edges_ || path_.lists_every_path() ||
                  (path_.is_cycle() && path_.is_undirected())) {
    const ir::Query& query = outlet.execution().query;
    node_word_ = ir::entity_word(*query.schema, *query.variables[path_.node].types.front(), 0);
    for (const EntityType* type : query.variables[path_.edge].types) {
      edge_words_.push_back(ir::entity_word(*query.schema, *type, 0));
    }
  }

  Status run() {
    PathFinder finder(arcs_, OG_TRY(hop_bounds(outlet_.execution(), path_)), *this);
    if (path_.weight) OG_TRY(arcs_.load_weights());
    const auto end_at = [&](bool is_bound, ir::VariableId end) {
      return is_bound ? input_.at(end).ordinals[row_] : kNoOrdinal;
    };
    for (; row_ < input_.size && !outlet_.sink().is_full(); ++row_) {
      const Ordinal first = end_at(search_.from_is_bound, path_.traverse.from);
      const Ordinal last = end_at(search_.to_is_bound, path_.traverse.to);
      const bool has_null = (search_.from_is_bound && first == kNoOrdinal) ||
                            (search_.to_is_bound && last == kNoOrdinal);
      if (has_null || is_satisfied()) continue;
      if (arcs_.is_correlated()) arcs_.use_outer_row(input_, row_);
      OG_TRY(finder.find(first, last));
    }
    return flush();
  }

  Status add(Ordinal far_end, uint32_t hops, const PathRoute* route) override {
    rows_.push_back(row_);
    if (keeps_end_) ends_.push_back(far_end);
    if (keeps_length_) lengths_.append_word(hops);
    if (route != nullptr) add_route(*route);
    // Long paths make a batch large with few rows.
    constexpr size_t kHopsPerBatch = 16 * kBatchRows;
    return rows_.size() < kBatchRows && hops_held_ < kHopsPerBatch ? Status() : flush();
  }

  bool wants_hops() const override { return keeps_length_; }
  bool wants_routes() const override {
    return keeps_nodes_ || keeps_edges_ || (keeps_cost_ && path_.weight) ||
           path_.choice == ir::Path::Choice::kAllShortest || path_.lists_every_path();
  }
  bool is_satisfied() const override {
    const uint8_t* settled = outlet_.sink().settled_origins();
    return outlet_.sink().is_full() || (settled != nullptr && settled[input_.origins[row_]] != 0);
  }

 private:
  bool is_kept(ir::VariableId variable) const {
    return has_variable(outlet_.step().keep, variable);
  }

  void add_route(const PathRoute& route) {
    hops_held_ += route.arcs.size();
    if (keeps_cost_ && path_.weight) {
      PathCost cost;
      for (const Arc& arc : route.arcs) cost = cost.plus(arcs_.weight(arc));
      costs_.append_word(word_of_float(cost.rounded));
    }
    if (keeps_nodes_) {
      Value::List nodes;
      nodes.reserve(route.nodes.size());
      for (const Ordinal node : route.nodes) nodes.emplace_back(node_word_ | node);
      nodes_.append(Value(std::move(nodes)));
    }
    if (keeps_edges_) {
      Value::List edges;
      edges.reserve(route.arcs.size());
      for (const Arc& arc : route.arcs) edges.emplace_back(edge_words_[arc.type] | arc.edge);
      edges_.append(Value(std::move(edges)));
    }
  }

  Status flush() {
    if (rows_.empty()) return {};
    Batch batch = input_.select(std::exchange(rows_, {}), outlet_.step().keep);
    const auto bind = [&](ir::VariableId variable, Column& cells) {
      batch.bind(
          {.variable = variable, .values = share(std::exchange(cells, Column(cells.layout)))});
    };
    if (keeps_end_) batch.bind({far_end_, std::exchange(ends_, {})});
    if (keeps_length_) bind(path_.parts->length, lengths_);
    // Without weights no query can read the cost, but `optional` and tie-breaks carry it along.
    costs_.words.resize(batch.size);
    if (keeps_cost_) bind(path_.parts->cost, costs_);
    if (keeps_nodes_) bind(path_.parts->nodes, nodes_);
    if (keeps_edges_) bind(path_.parts->edges, edges_);
    hops_held_ = 0;
    return outlet_.send(std::move(batch));
  }

  const PathStep& search_;
  const ir::Path& path_;
  const Batch& input_;
  const Outlet& outlet_;
  ir::VariableId far_end_;
  bool keeps_end_;
  bool keeps_length_;
  bool keeps_cost_;
  bool keeps_nodes_;
  bool keeps_edges_;
  ArcReader arcs_;
  int64_t node_word_ = 0;  // of ordinal 0
  std::vector<int64_t> edge_words_;
  uint32_t row_ = 0;

  // The rows to send: each one's input row, and whichever of the rest is kept.
  Selection rows_;
  std::vector<Ordinal> ends_;
  Column lengths_;
  Column costs_;
  Column nodes_{Layout::kBytes};
  Column edges_{Layout::kBytes};
  size_t hops_held_ = 0;
};

}  // namespace

Status run_step(const PathStep& search, const Batch& input, const Outlet& outlet) {
  return PathRows(search, input, outlet).run();
}

}  // namespace omnigraph
