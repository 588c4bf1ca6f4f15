#pragma once

#include <compare>

#include "lang/schema/schema.h"

namespace omnigraph {

// Whether a number of the type `scalar` lies below the range, in it, or above it. The bounds of a
// float are rounded as its values are, so whatever is written as a bound is within the range.
std::weak_ordering compare_to_range(const Value& number, Scalar scalar,
                                    const RangeConstraint& range);

}  // namespace omnigraph
