#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Takes well-formed JSON apart without reading its values, so that numbers keep their exact
// spelling and a large result costs no tree. On other text the outcome is meaningless but safe.
namespace omnigraph {

// The text of each item of an array; none for anything else.
std::vector<std::string_view> json_items(std::string_view array);

// The key and the value's text of each member of an object; none for anything else.
using JsonMembers = std::vector<std::pair<std::string, std::string_view>>;
JsonMembers json_members(std::string_view object);
// Empty if there is none.
std::string_view json_member(const JsonMembers& members, std::string_view key);

// A string's contents; for null nothing; any other value as it is.
std::string json_plain(std::string_view value);

// With one member or item a line, as Omnigraph prints it.
std::string json_indented(std::string_view text);

}  // namespace omnigraph
