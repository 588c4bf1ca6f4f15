find_package(CLI11 REQUIRED)
add_module(cli omnigraph_mcp archive::utf8proc archive::edit archive::tinfo archive::bsd
           CLI11::CLI11)

add_executable(omnigraph main.cpp)
target_link_libraries(omnigraph PRIVATE omnigraph_cli)

# Agents start this program for each operation, and packed relocations are quicker to apply. The
# check runs a program, since a linker may know them before the system's loader does.
include(CheckSourceRuns)
set(CMAKE_REQUIRED_LINK_OPTIONS -Wl,-z,pack-relative-relocs -Wl,--fatal-warnings)
check_source_runs(CXX "int main() {}" LOADS_PACKED_RELOCATIONS)
if(LOADS_PACKED_RELOCATIONS)
  target_link_options(omnigraph PRIVATE -Wl,-z,pack-relative-relocs)
endif()
