#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/error.h"
#include "query/exec/arc_reader.h"
#include "query/exec/breadth_first.h"
#include "query/exec/cheapest_first.h"
#include "query/exec/cycle_index.h"
#include "query/exec/path_cost.h"
#include "query/exec/search_trace.h"

namespace omnigraph {

struct HopBounds {
  uint32_t least = 0;
  uint32_t most = 0;
};

// Takes the paths that a search finds.
class PathSink {
 public:
  virtual ~PathSink() = default;

  // `far_end` is the one that was not given, if one was not. There is a route if the sink wants
  // them.
  virtual Status add(Ordinal far_end, uint32_t hops, const PathRoute* route) = 0;
  virtual bool wants_hops() const = 0;
  virtual bool wants_routes() const = 0;
  // Whether more paths from the present ends would change nothing.
  virtual bool is_satisfied() const = 0;
};

// Finds the paths of an ir::Path from given ends, for one thread.
class PathFinder {
 public:
  PathFinder(ArcReader& arcs, HopBounds bounds, PathSink& sink);

  // One of the two may be kNoOrdinal, for any node.
  Status find(Ordinal first, Ordinal last);

 private:
  struct Best {
    PathCost cost;
    uint32_t hops = 0;
    auto operator<=>(const Best&) const = default;
  };

  bool is_cheapest() const { return path_.choice == ir::Path::Choice::kCheapest; }
  // `goal` may be kNoOrdinal.
  Status search(Ordinal root, Direction direction, Ordinal goal);
  Result<bool> settle_by_index(Ordinal node);
  Status find_from(Ordinal root, Direction direction);
  Result<std::optional<Best>> search_between(Ordinal first, Ordinal last, uint32_t most_hops,
                                             bool seeks_cycle);
  // Of the last such search.
  Status each_route_between(Ordinal last, uint32_t hops, const RouteVisitor& visitor);
  Status find_between(Ordinal first, Ordinal last, bool seeks_cycle);
  Result<std::optional<Best>> search_closed_by(Ordinal node, const Arc& closing,
                                               uint32_t most_hops);
  Status find_by_closing_edge(Ordinal node, Direction direction, uint32_t most_hops);
  Status each_route(SearchTrace& trace, uint32_t visit, const RouteVisitor& visitor);
  Status report(SearchTrace& trace, uint32_t visit);
  Result<bool> report(Ordinal far_end, const PathRoute& route);

  ArcReader& arcs_;
  const ir::Path& path_;
  HopBounds bounds_;
  PathSink& sink_;
  BreadthFirst forward_;
  BreadthFirst backward_;
  CheapestFirst cheapest_forward_;
  CheapestFirst cheapest_backward_;
  const CycleIndex* cycles_ = nullptr;
};

}  // namespace omnigraph
