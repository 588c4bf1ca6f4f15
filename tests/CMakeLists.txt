find_package(GTest REQUIRED)

# One program per directory of tests/unit, linked to the module of that name and those below it.
# `graph` tests the engine as a whole.
add_library(omnigraph_graph ALIAS omnigraph_api)
file(GLOB suites CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit
     unit/*)
foreach(suite ${suites})
  file(GLOB sources CONFIGURE_DEPENDS unit/${suite}/*.cpp)
  if(sources)
    add_executable(${suite}_test ${sources})
    target_include_directories(${suite}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${suite}_test PRIVATE omnigraph_${suite} GTest::gmock GTest::gtest_main)
    join_sources(${suite}_test)
    add_test(NAME ${suite} COMMAND ${suite}_test)
  endif()
endforeach()

# Lets a test make our own calls of operator new fail, while the sanitizers keep theirs.
target_link_options(graph_test PRIVATE LINKER:--wrap=_Znwm)
