#pragma once

#include <set>
#include <string>
#include <string_view>

namespace omnigraph::syntax {

// The variables, without '$', that the queries of a text bind in any scope. None if it does not
// parse.
std::set<std::string> bound_names(std::string_view source);

}  // namespace omnigraph::syntax
