find_package(CLI11 REQUIRED)
add_module(cli omnigraph_api archive::utf8proc CLI11::CLI11)

add_executable(omnigraph main.cpp)
target_link_libraries(omnigraph PRIVATE omnigraph_cli)
# Loading the C++ library as a shared object would take longer than a whole claim does.
target_link_options(omnigraph PRIVATE -static-libstdc++ -static-libgcc)
