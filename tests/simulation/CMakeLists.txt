# The sources that hold planted bugs are compiled again for this program alone. Their objects stand
# in for those in the libraries, which works only if no archive member mixes them with others.
set(planted_in_log object_log.cpp leased_log.cpp log_recovery.cpp place_guard.cpp)
set(planted_in_branch graph.cpp committer.cpp base_changes.cpp entry_builder.cpp maintainer.cpp
                      prepared_write.cpp proposals.cpp)
set(planted_in_fleet downlink.cpp uplink.cpp)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(module log branch fleet)
  list(TRANSFORM planted_in_${module} PREPEND ${PROJECT_SOURCE_DIR}/src/${module}/)
  set_source_files_properties(${planted_in_${module}} TARGET_DIRECTORY omnigraph_${module}
                              PROPERTIES UNITY_GROUP planted)
  if(CMAKE_UNITY_BUILD_BATCH_SIZE)
    set_source_files_properties(${planted_in_${module}} TARGET_DIRECTORY omnigraph_${module}
                                PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
  list(APPEND sources ${planted_in_${module}})
endforeach()

add_executable(simulate ${sources})
set_target_properties(simulate PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_compile_definitions(simulate PRIVATE OMNIGRAPH_SIMULATION)
target_include_directories(simulate PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(simulate PRIVATE omnigraph_admin omnigraph_fleet)

# ThreadSanitizer does not follow fibers, and they have no races to find.
if(OMNIGRAPH_TESTS AND NOT CMAKE_CXX_FLAGS_DEBUG MATCHES "sanitize=thread")
  add_test(NAME simulation COMMAND simulate --seeds 50)
  # Here one cleanup removes a log that an earlier one has yet to trim.
  add_test(NAME simulation_of_two_cleanups COMMAND simulate --seeds 1 --from 91933)
else()
  set_target_properties(simulate PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
