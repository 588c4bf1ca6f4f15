#include "lang/schema/range.h"

namespace omnigraph {
namespace {

Value rounded_bound(const Value& bound, Scalar scalar) {
  if (scalar != Scalar::kF32 && scalar != Scalar::kF64) return bound;
  const double real = bound.kind() == Value::Kind::kFloat ? bound.as_float()
                      : bound.kind() == Value::Kind::kInt ? static_cast<double>(bound.as_int())
                                                          : static_cast<double>(bound.as_uint());
  return Value(scalar == Scalar::kF32 ? static_cast<float>(real) : real);
}

}  // namespace

std::weak_ordering compare_to_range(const Value& number, Scalar scalar,
                                    const RangeConstraint& range) {
  const auto compare = [&](const Value& bound) {
    return compare_values(number, rounded_bound(bound, scalar));
  };
  if (!range.minimum.is_null() && compare(range.minimum) < 0) return std::weak_ordering::less;
  if (!range.maximum.is_null() && compare(range.maximum) > 0) return std::weak_ordering::greater;
  return std::weak_ordering::equivalent;
}

}  // namespace omnigraph
