#pragma once

#include <cstdint>
#include <vector>

#include "base/error.h"
#include "query/exec/arc_reader.h"
#include "query/exec/execution.h"
#include "query/exec/node_set.h"
#include "query/exec/path_cost.h"
#include "query/exec/search_trace.h"

namespace omnigraph {

// Dijkstra's search from one node, by cost and then by hops. Under a limit on hops it visits a node
// again if it finds a dearer way there with fewer of them. Visits are SearchTrace::kNone for none.
class CheapestFirst {
 public:
  CheapestFirst(ArcReader& arcs, Direction direction);

  // If it `seeks_cycle`, it can reach its root again.
  void start(Ordinal root, uint32_t most_hops, bool seeks_cycle = false);
  // Makes the next visit.
  Result<uint32_t> visit_next() { return visit_within(nullptr, 0); }

  SearchTrace& trace() { return trace_; }
  PathCost cost(uint32_t visit) const { return costs_[visit]; }
  uint32_t cheapest_visit(Ordinal node) const;

  // Searches on to the root of `other`, which runs the other way and tells it where not to look.
  Result<uint32_t> reach(CheapestFirst& other, Ordinal goal);

 private:
  struct Offer {
    PathCost cost;
    uint32_t hops = 0;
    Ordinal node = 0;
    uint32_t previous = SearchTrace::kNone;
    uint32_t type = 0;
    Ordinal edge = 0;

    bool ties_with(const Offer& other) const {
      return cost == other.cost && hops == other.hops && node == other.node;
    }
  };
  struct Known {
    PathCost offered_cost;  // of the best offer
    uint32_t offered_hops = 0;
    Ordinal node = 0;
    uint32_t cheapest_visit = SearchTrace::kNone;
    uint32_t fewest_hops = SearchTrace::kNone;  // of its visits
  };

  static bool comes_later(const Offer& left, const Offer& right);
  Offer take_offer();
  bool is_outdone(const Known& known, uint32_t hops) const;
  void offer(const Offer& next);
  Status expand(uint32_t visit);
  // With `other`, it leaves out the nodes from which that one's root cannot be had within `budget`.
  Result<uint32_t> visit_within(const CheapestFirst* other, double budget);
  double least_cost_to(Ordinal node) const;

  ArcReader& arcs_;
  SearchTrace trace_;
  std::vector<PathCost> costs_;  // of each visit
  NodeMap places_;               // in `known_`
  std::vector<Known> known_;
  std::vector<Offer> offers_;  // a heap
  uint32_t most_hops_ = 0;
  bool is_hop_limited_ = false;
  bool seeks_cycle_ = false;
  std::vector<Arc> found_;
  MemoryCharge charge_;
};

}  // namespace omnigraph
