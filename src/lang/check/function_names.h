#pragma once

#include <string>
#include <vector>

namespace omnigraph::syntax {

// Of everything that GQ calls with parentheses: functions, aggregates and relations.
std::vector<std::string> function_names();

}  // namespace omnigraph::syntax
