# Builds every source under the current directory, except programs' main.cpp, as the library
# `omnigraph_<name>`, linked to the remaining arguments.
function(add_module name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(omnigraph_${name} STATIC ${sources})
  target_include_directories(omnigraph_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(omnigraph_${name} PUBLIC ${ARGN})
  join_sources(omnigraph_${name})
endfunction()

# Most of the time to compile a source goes into the libraries' headers and templates. So a unity
# build makes one translation unit of a target, unless CMAKE_UNITY_BUILD_BATCH_SIZE asks for smaller
# ones, which rebuild sooner. A source that is given another UNITY_GROUP stays apart.
function(join_sources target)
  if(NOT CMAKE_UNITY_BUILD_BATCH_SIZE)
    get_target_property(sources ${target} SOURCES)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${target})
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  endif()
  if(OMNIGRAPH_PRECOMPILE AND target STREQUAL "omnigraph_base")
    target_precompile_headers(${target} PRIVATE <algorithm> <atomic> <chrono> <condition_variable>
                              <deque> <functional> <map> <mutex> <set> <span> <thread>
                              <fmt/format.h> error.h hash_map.h)
  elseif(OMNIGRAPH_PRECOMPILE)
    target_precompile_headers(${target} REUSE_FROM omnigraph_base)
  endif()
endfunction()
