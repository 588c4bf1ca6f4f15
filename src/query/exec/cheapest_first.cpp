#include "query/exec/cheapest_first.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "query/expr/cells.h"

namespace omnigraph {

CheapestFirst::CheapestFirst(ArcReader& arcs, Direction direction)
    : arcs_(arcs), trace_(direction), places_(arcs.ordinal_limit()), charge_(arcs.execution()) {}

void CheapestFirst::start(Ordinal root, uint32_t most_hops, bool seeks_cycle) {
  for (const Known& known : known_) places_.erase(known.node);
  known_.clear();
  offers_.clear();
  costs_.clear();
  trace_.go_back_to({});
  most_hops_ = most_hops;
  is_hop_limited_ = most_hops < arcs_.ordinal_limit();
  seeks_cycle_ = seeks_cycle;
  if (seeks_cycle) {
    offers_.push_back({.node = root});
  } else {
    offer({.node = root});
  }
}

uint32_t CheapestFirst::cheapest_visit(Ordinal node) const {
  const uint32_t place = places_.find(node);
  return place == NodeMap::kNone ? SearchTrace::kNone : known_[place].cheapest_visit;
}

bool CheapestFirst::comes_later(const Offer& left, const Offer& right) {
  // This nearly always decides, and the heap spends most of its time here.
  if (left.cost.rounded != right.cost.rounded) return left.cost.rounded > right.cost.rounded;
  return std::tie(left.cost, left.hops, left.node) > std::tie(right.cost, right.hops, right.node);
}

CheapestFirst::Offer CheapestFirst::take_offer() {
  std::ranges::pop_heap(offers_, comes_later);
  const Offer best = offers_.back();
  offers_.pop_back();
  return best;
}

// Whether a visit made so far, which cost no more, makes one of so many hops useless.
bool CheapestFirst::is_outdone(const Known& known, uint32_t hops) const {
  return known.cheapest_visit != SearchTrace::kNone &&
         (!is_hop_limited_ || known.fewest_hops <= hops);
}

void CheapestFirst::offer(const Offer& next) {
  uint32_t& place = places_[next.node];
  if (place == NodeMap::kNone) {
    place = static_cast<uint32_t>(known_.size());
    known_.push_back({next.cost, next.hops, next.node});
  }
  Known& known = known_[place];
  if (is_outdone(known, next.hops)) return;
  if (std::tie(next.cost, next.hops) <= std::tie(known.offered_cost, known.offered_hops)) {
    known.offered_cost = next.cost;
    known.offered_hops = next.hops;
  } else if (!is_hop_limited_ || next.hops >= known.offered_hops) {
    return;
  }
  offers_.push_back(next);
  std::ranges::push_heap(offers_, comes_later);
}

Status CheapestFirst::expand(uint32_t visit) {
  const SearchTrace::Visit from = trace_[visit];
  if (from.hops == most_hops_) return {};
  OG_TRY(arcs_.list({&from.node, 1}, trace_.direction(), found_));
  OG_TRY(arcs_.filter(found_));
  for (const Arc& arc : found_) {
    const PathCost cost = costs_[visit].plus(arcs_.weight(arc));
    if (!std::isfinite(cost.rounded))
      return evaluation_error("E3", "the cost of a path is not finite");
    offer({cost, from.hops + 1, arc.node, visit, arc.type, arc.edge});
  }
  return charge_.set(trace_.size_bytes() + places_.size_bytes() +
                     costs_.capacity() * sizeof(PathCost) + known_.capacity() * sizeof(Known) +
                     offers_.capacity() * sizeof(Offer));
}

double CheapestFirst::least_cost_to(Ordinal node) const {
  const uint32_t visit = cheapest_visit(node);
  if (visit != SearchTrace::kNone) return costs_[visit].rounded;
  return offers_.empty() ? std::numeric_limits<double>::infinity() : offers_.front().cost.rounded;
}

Result<uint32_t> CheapestFirst::visit_within(const CheapestFirst* other, double budget) {
  while (!offers_.empty()) {
    Offer best = take_offer();
    const bool is_root = best.previous == SearchTrace::kNone;
    if (other != nullptr && best.cost.rounded + other->least_cost_to(best.node) > budget) continue;
    if (!is_root || !seeks_cycle_) {
      Known& known = known_[places_.find(best.node)];
      if (is_outdone(known, best.hops)) continue;
      if (known.cheapest_visit == SearchTrace::kNone) known.cheapest_visit = trace_.size();
      known.fewest_hops = best.hops;
    }
    const uint32_t visit = trace_.add_visit(best.node, best.hops);
    costs_.push_back(best.cost);
    while (!is_root) {
      trace_.add_link(visit, best.previous, {.type = best.type, .edge = best.edge});
      if (offers_.empty() || !offers_.front().ties_with(best)) break;
      best = take_offer();
    }
    OG_TRY(expand(visit));
    return visit;
  }
  return SearchTrace::kNone;
}

Result<uint32_t> CheapestFirst::reach(CheapestFirst& other, Ordinal goal) {
  // A cost that is summed from both ends may round differently.
  constexpr double kRoundingMargin = 1 + 1e-6;
  constexpr double kAnyCost = std::numeric_limits<double>::max();
  const auto is_open = [&] {
    return !offers_.empty() && cheapest_visit(goal) == SearchTrace::kNone;
  };

  // Both grow until they know of some path, whose cost is then a budget for the rest of the search.
  double budget = kAnyCost;
  while (budget == kAnyCost && is_open() && !other.offers_.empty()) {
    CheapestFirst& side = offers_.size() <= other.offers_.size() ? *this : other;
    const uint32_t visit = OG_TRY(side.visit_next());
    if (visit == SearchTrace::kNone) continue;
    const uint32_t near = cheapest_visit(side.trace_[visit].node);
    const uint32_t far = other.cheapest_visit(side.trace_[visit].node);
    if (near != SearchTrace::kNone && far != SearchTrace::kNone &&
        uint64_t{trace_[near].hops} + other.trace_[far].hops <= most_hops_) {
      budget = (costs_[near].rounded + other.costs_[far].rounded) * kRoundingMargin;
    }
  }
  while (is_open()) OG_TRY(visit_within(&other, budget));
  return cheapest_visit(goal);
}

}  // namespace omnigraph
