find_package(CLI11 REQUIRED)
add_module(cli omnigraph_mcp archive::utf8proc archive::edit archive::tinfo archive::bsd
           CLI11::CLI11)

add_executable(omnigraph main.cpp)
target_link_libraries(omnigraph PRIVATE omnigraph_cli)
