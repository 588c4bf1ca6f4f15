#pragma once

#include <cmath>
#include <compare>

namespace omnigraph {

// A sum of weights, none of which is negative. A plain sum of floats depends on the order of its
// terms, so searches from opposite ends would disagree about near ties. This one keeps what
// rounding has dropped. It is exact unless some weight other than 0 is under 2^-52 of the sum.
struct PathCost {
  double rounded = 0;  // the float nearest to the sum
  double remainder = 0;

  PathCost plus(double weight) const {
    const double sum = rounded + weight;
    if (!std::isfinite(sum)) return {sum};
    // Knuth's two-sum gives the rounding error of that addition.
    const double added = sum - rounded;
    const double dropped = remainder + ((rounded - (sum - added)) + (weight - added));
    const double nearest = sum + dropped;
    return {nearest, dropped - (nearest - sum)};
  }

  auto operator<=>(const PathCost&) const = default;
};

}  // namespace omnigraph
