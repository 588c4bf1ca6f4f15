add_executable(fuzz main.cpp sample.cpp stored_targets.cpp text_targets.cpp)
target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzz PRIVATE omnigraph_graph)
