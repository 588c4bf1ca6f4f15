#pragma once

#include <span>
#include <string_view>

namespace omnigraph {

struct StaticFile {
  std::string_view path;  // "/index.html"
  std::string_view bytes;
};

// The files of src/server/static, which the build puts into the program.
std::span<const StaticFile> static_files();

}  // namespace omnigraph
