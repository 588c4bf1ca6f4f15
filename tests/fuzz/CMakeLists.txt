add_executable(fuzz main.cpp sample.cpp stored_targets.cpp text_targets.cpp jwt_target.cpp
                    mcp_targets.cpp shell_target.cpp ${PROJECT_SOURCE_DIR}/src/server/oidc/jwt.cpp)
target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzz PRIVATE archive::cjose archive::jansson omnigraph_cli)
join_sources(fuzz)
