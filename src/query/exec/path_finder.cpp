#include "query/exec/path_finder.h"

#include <algorithm>

#include "query/exec/path_listing.h"

namespace omnigraph {

PathFinder::PathFinder(ArcReader& arcs, HopBounds bounds, PathSink& sink)
    : arcs_(arcs),
      path_(arcs.path()),
      bounds_(bounds),
      sink_(sink),
      forward_(arcs, Direction::kForward, sink.wants_routes() && !path_.lists_every_path()),
      backward_(arcs, Direction::kBackward, sink.wants_routes() && !path_.lists_every_path()),
      cheapest_forward_(arcs, Direction::kForward),
      cheapest_backward_(arcs, Direction::kBackward) {}

Status PathFinder::find(Ordinal first, Ordinal last) {
  const Direction direction = first == kNoOrdinal ? Direction::kBackward : Direction::kForward;
  const Ordinal root = first == kNoOrdinal ? last : first;
  const Ordinal goal = first == kNoOrdinal ? kNoOrdinal : last;
  if (!OG_TRY(arcs_.admits(root))) return {};
  if (goal != kNoOrdinal && !OG_TRY(arcs_.admits(goal))) return {};
  if (!path_.is_cycle()) return search(root, direction, goal);

  if (OG_TRY(settle_by_index(root))) return {};
  const uint64_t earlier_work = arcs_.work();
  OG_TRY(search(root, direction, goal));
  if (cycles_ != nullptr) return {};
  return count_cycle_work(arcs_.execution(), path_, arcs_.work() - earlier_work);
}

Status PathFinder::search(Ordinal root, Direction direction, Ordinal goal) {
  // A search that is reused reads no edges, but may still pass over all that it has reached.
  OG_TRY(arcs_.execution().check());
  if (path_.lists_every_path()) {
    if (goal != kNoOrdinal) backward_.start(goal);
    const auto add = [&](const PathRoute& route) {
      return report(direction == Direction::kForward ? route.nodes.back() : route.nodes.front(),
                    route);
    };
    return list_paths(arcs_, root, direction, goal != kNoOrdinal ? &backward_ : nullptr,
                      bounds_.most, add);
  }
  if (goal != kNoOrdinal && (goal != root || bounds_.least == 0))
    return find_between(root, goal, false);
  if (path_.is_cycle()) {
    return path_.is_undirected() ? find_by_closing_edge(root, direction, bounds_.most)
                                 : find_between(root, root, true);
  }
  if (bounds_.least == 1) OG_TRY(find_by_closing_edge(root, direction, 1));
  return goal == kNoOrdinal ? find_from(root, direction) : Status();
}

// Returns whether the node needs no search for its cycles.
Result<bool> PathFinder::settle_by_index(Ordinal node) {
  const bool may_turn_back = path_.choice == ir::Path::Choice::kWalks && path_.is_undirected();
  if (bounds_.least == 0 || may_turn_back) return false;
  if (cycles_ == nullptr)
    cycles_ = OG_TRY(cycle_index_if_due(arcs_.execution(), path_, bounds_.most));
  if (cycles_ == nullptr) return false;
  const uint32_t enough_hops = cycles_->enough_hops[node];
  if (enough_hops == 0) return true;
  if (bounds_.least == 1 && enough_hops <= bounds_.most && !arcs_.is_correlated() &&
      !sink_.wants_hops() && !sink_.wants_routes()) {
    OG_TRY(sink_.add(node, enough_hops, nullptr));
    return true;
  }
  arcs_.keep_to_component(cycles_->components, node);
  return false;
}

Status PathFinder::find_from(Ordinal root, Direction direction) {
  const bool is_forward = direction == Direction::kForward;
  if (is_cheapest()) {
    CheapestFirst& side = is_forward ? cheapest_forward_ : cheapest_backward_;
    side.start(root, bounds_.most);
    while (!sink_.is_satisfied()) {
      const uint32_t visit = OG_TRY(side.visit_next());
      if (visit == SearchTrace::kNone) break;
      if (side.cheapest_visit(side.trace()[visit].node) != visit) continue;
      OG_TRY(report(side.trace(), visit));
    }
    return {};
  }
  BreadthFirst& side = is_forward ? forward_ : backward_;
  side.start(root);
  for (uint32_t visit = 0; !sink_.is_satisfied(); ++visit) {
    if (visit == side.trace().size() && side.depth() < bounds_.most && !side.is_exhausted()) {
      OG_TRY(side.grow());
    }
    if (visit == side.trace().size()) break;
    OG_TRY(report(side.trace(), visit));
  }
  return {};
}

Result<std::optional<PathFinder::Best>> PathFinder::search_between(Ordinal first, Ordinal last,
                                                                   uint32_t most_hops,
                                                                   bool seeks_cycle) {
  if (is_cheapest()) {
    cheapest_forward_.start(first, most_hops, seeks_cycle);
    cheapest_backward_.start(last, most_hops);
    const uint32_t visit = OG_TRY(cheapest_forward_.reach(cheapest_backward_, last));
    if (visit == SearchTrace::kNone) return std::nullopt;
    return Best{cheapest_forward_.cost(visit), cheapest_forward_.trace()[visit].hops};
  }
  forward_.start(first, seeks_cycle);
  backward_.start(last);
  const std::optional<uint32_t> hops = OG_TRY(forward_.meet(backward_, most_hops));
  if (!hops) return std::nullopt;
  return Best{.hops = *hops};
}

Status PathFinder::each_route_between(Ordinal last, uint32_t hops, const RouteVisitor& visitor) {
  if (is_cheapest()) {
    return each_route(cheapest_forward_.trace(), cheapest_forward_.cheapest_visit(last), visitor);
  }
  return each_route(forward_.trace(), OG_TRY(forward_.reach(backward_, hops)), visitor);
}

Status PathFinder::find_between(Ordinal first, Ordinal last, bool seeks_cycle) {
  const std::optional<Best> best = OG_TRY(search_between(first, last, bounds_.most, seeks_cycle));
  if (!best || best->hops < bounds_.least) return {};
  if (!sink_.wants_routes()) return sink_.add(last, best->hops, nullptr);
  return each_route_between(last, best->hops,
                            [&](const PathRoute& route) { return report(last, route); });
}

// The best cycle that ends in the edge and does not take it before.
Result<std::optional<PathFinder::Best>> PathFinder::search_closed_by(Ordinal node,
                                                                     const Arc& closing,
                                                                     uint32_t most_hops) {
  arcs_.bar_edge(closing);
  std::optional<Best> best = OG_TRY(search_between(node, closing.node, most_hops - 1, false));
  if (best) best = Best{best->cost.plus(arcs_.weight(closing)), best->hops + 1};
  return best;
}

// For self-loops, and for undirected cycles, which a plain search would close by turning back.
Status PathFinder::find_by_closing_edge(Ordinal node, Direction direction, uint32_t most_hops) {
  std::vector<Arc> closing;
  OG_TRY(arcs_.list({&node, 1}, direction, closing));
  if (most_hops == 1) std::erase_if(closing, [&](const Arc& arc) { return arc.node != node; });
  OG_TRY(arcs_.filter(closing));
  if (closing.empty()) return {};

  const bool takes_any = bounds_.least == 1 && !sink_.wants_hops() && !sink_.wants_routes();
  std::optional<Best> best;
  std::vector<Arc> ties;
  for (const Arc& arc : closing) {
    const uint32_t limit = best && !is_cheapest() ? best->hops : most_hops;
    const std::optional<Best> found = OG_TRY(search_closed_by(node, arc, limit));
    if (!found || (best && *found > *best)) continue;
    if (found != best) ties.clear();
    best = found;
    ties.push_back(arc);
    if (takes_any) break;
  }
  if (!best || best->hops < bounds_.least) {
    ties.clear();
  } else if (!sink_.wants_routes()) {
    OG_TRY(sink_.add(node, best->hops, nullptr));
    ties.clear();
  }
  for (; ties.size() > 1 && path_.choice != ir::Path::Choice::kAllShortest; ties.pop_back()) {
    const Arc& rival = ties.back();
    if (OG_TRY(rival.node == ties[0].node ? arcs_.precedes(rival, ties[0])
                                          : arcs_.precedes(rival.node, ties[0].node))) {
      ties[0] = rival;
    }
  }
  for (const Arc& arc : ties) {
    OG_TRY(search_closed_by(node, arc, best->hops));
    OG_TRY(each_route_between(arc.node, best->hops - 1, [&](PathRoute route) {
      route.nodes.push_back(node);
      route.arcs.push_back(arc);
      return report(node, route);
    }));
  }
  arcs_.bar_edge(std::nullopt);
  return {};
}

Status PathFinder::each_route(SearchTrace& trace, uint32_t visit, const RouteVisitor& visitor) {
  if (path_.choice != ir::Path::Choice::kAllShortest) OG_TRY(trace.choose_route(visit, arcs_));
  return trace.each_route(visit, visitor);
}

Status PathFinder::report(SearchTrace& trace, uint32_t visit) {
  const SearchTrace::Visit end = trace[visit];
  if (end.hops < bounds_.least) return {};
  if (!sink_.wants_routes()) return sink_.add(end.node, end.hops, nullptr);
  return each_route(trace, visit, [&](const PathRoute& route) { return report(end.node, route); });
}

Result<bool> PathFinder::report(Ordinal far_end, const PathRoute& route) {
  const auto hops = static_cast<uint32_t>(route.arcs.size());
  if (hops >= bounds_.least) OG_TRY(sink_.add(far_end, hops, &route));
  return !sink_.is_satisfied();
}

}  // namespace omnigraph
