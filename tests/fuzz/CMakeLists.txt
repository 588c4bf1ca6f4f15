add_executable(fuzz main.cpp sample.cpp access_targets.cpp mcp_targets.cpp message_targets.cpp
                    record_targets.cpp request_targets.cpp shell_target.cpp spill_target.cpp
                    stored_targets.cpp text_targets.cpp)
foreach(source admitted_request http/contract http/message http/request_parser oidc/claims
               oidc/issuer_keys oidc/jwt oidc/trust)
  target_sources(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/src/server/${source}.cpp)
endforeach()
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/server/http/request_parser.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzz PRIVATE archive::cjose archive::jansson omnigraph_cli omnigraph_fleet)
join_sources(fuzz)
