#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

// Wording that several of Operation::describe share.
namespace omnigraph {

// A line about what with_commit() added.
std::string describe_commit(const Json& result);
// "1 node", "2 nodes".
std::string counted(const Json& count, std::string_view noun);

// Whether a result's commit has left its branch where it was.
bool is_proposal(const Json& commit);

}  // namespace omnigraph
