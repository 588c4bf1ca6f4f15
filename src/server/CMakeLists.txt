find_package(CLI11 REQUIRED)
find_archive(ssl)
add_module(server omnigraph_api archive::ssl archive::crypto CLI11::CLI11)
set_source_files_properties(http/network.cpp http/request_parser.cpp options.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Defines static_files() from the contents of static/.
file(GLOB_RECURSE pages CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/static static/*)
foreach(page ${pages})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS static/${page})
  file(READ static/${page} digits HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped "${digits}")
  string(APPEND entries "{\"/${page}\", \"${escaped}\"sv},\n")
endforeach()
file(CONFIGURE OUTPUT static_files.cpp @ONLY CONTENT [[
#include "server/static_files.h"
std::span<const omnigraph::StaticFile> omnigraph::static_files() {
  using std::string_view_literals::operator""sv;
  static constexpr StaticFile kFiles[] = {@entries@};  // NOLINT
  return kFiles;
}
]])
target_sources(omnigraph_server PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/static_files.cpp)

add_executable(omnigraph-server main.cpp)
target_link_libraries(omnigraph-server PRIVATE omnigraph_server)
target_link_options(omnigraph-server PRIVATE -static-libstdc++ -static-libgcc)
