#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <string_view>

#include "base/json.h"

namespace omnigraph::python {

// What parsing the value's JSON text would give, if it is made only of None, bool, int, float, str,
// list, tuple and dict. It runs no Python code.
std::optional<Json> plain_json_of(nanobind::handle value);

// None unless it is just a str, with no half of a surrogate pair. It lasts as long as `value`.
std::optional<std::string_view> plain_text_of(nanobind::handle value);

}  // namespace omnigraph::python
