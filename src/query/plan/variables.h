#pragma once

#include <algorithm>
#include <iterator>
#include <vector>

#include "lang/ir.h"

namespace omnigraph {

// A set: ascending, without repeats.
using Variables = std::vector<ir::VariableId>;

inline bool has_variable(const Variables& set, ir::VariableId variable) {
  return std::ranges::binary_search(set, variable);
}

inline bool has_all(const Variables& set, const Variables& wanted) {
  return std::ranges::all_of(wanted, [&](ir::VariableId one) { return has_variable(set, one); });
}

inline void add_variable(Variables& set, ir::VariableId variable) {
  const auto place = std::ranges::lower_bound(set, variable);
  if (place == set.end() || *place != variable) set.insert(place, variable);
}

inline void add_all(Variables& set, const Variables& more) {
  for (const ir::VariableId variable : more) add_variable(set, variable);
}

inline Variables common_variables(const Variables& left, const Variables& right) {
  Variables common;
  std::ranges::set_intersection(left, right, std::back_inserter(common));
  return common;
}

inline Variables variables_except(const Variables& set, const Variables& unwanted) {
  Variables rest;
  std::ranges::set_difference(set, unwanted, std::back_inserter(rest));
  return rest;
}

}  // namespace omnigraph
