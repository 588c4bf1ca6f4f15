find_package(CLI11 REQUIRED)
add_module(server omnigraph_mcp omnigraph_fleet archive::cjose archive::jansson OpenSSL::SSL CLI11::CLI11)
set_source_files_properties(http/network.cpp http/request_parser.cpp options.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Defines static_files() from the contents of static/ and the console's libraries.
function(embed_file path source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} digits HEX)
  string(REGEX REPLACE ".." "\\\\x\\0" escaped "${digits}")
  string(APPEND entries "{\"/${path}\", \"${escaped}\"sv},\n")
  set(entries "${entries}" PARENT_SCOPE)
endfunction()
foreach(library ${libjs-d3_DIRECTORY}/d3.min.js ${python3-xstatic-dagre_DIRECTORY}/dagre.min.js
                ${node-diff_DIRECTORY}/diff.js
                ${libjs-codemirror_DIRECTORY}/lib/codemirror.js
                ${libjs-codemirror_DIRECTORY}/lib/codemirror.css
                ${libjs-codemirror_DIRECTORY}/addon/hint/show-hint.js
                ${libjs-codemirror_DIRECTORY}/addon/hint/show-hint.css)
  cmake_path(GET library FILENAME name)
  embed_file(console/libraries/${name} ${library})
endforeach()
file(GLOB_RECURSE pages CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/static static/*)
foreach(page ${pages})
  embed_file(${page} static/${page})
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
set_target_properties(omnigraph-server PROPERTIES USES_SYSTEM_OPENSSL ON)
use_server_allocator(omnigraph-server)
