#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "api/operation.h"

namespace omnigraph {

struct Presentation {
  std::string format = "table";  // or json, jsonl, csv, kv
  bool on_terminal = false;
  std::optional<size_t> column_width;  // of a table; wider cells are cut short
  bool wrap_cells = false;             // or go on in the next line
};

// What to print for an operation's result, given as JSON text.
std::string render_result(const Operation& operation, std::string_view result,
                          const Presentation& presentation);

}  // namespace omnigraph
