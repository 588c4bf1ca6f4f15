if(OMNIGRAPH_PYTHON)
  find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
endif()
require_system_packages()

find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED)
find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_package(OpenSSL REQUIRED)

# Agents start the CLI once per operation and every shared library adds to that, so small libraries
# are linked from their static archives. Defines the target `archive::<name>`.
function(find_archive name)
  find_library(${name}_ARCHIVE NAMES lib${name}.a ${name} REQUIRED)
  add_library(archive::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(archive::${name} PROPERTIES IMPORTED_LOCATION ${${name}_ARCHIVE})
endfunction()

foreach(name bsd cjose crypto edit jansson lz4 pugixml stemmer tinfo utf8proc xxhash z zstd)
  find_archive(${name})
endforeach()

# Debian compiles the archives of these two, and of ICU, for programs only. So the Python module
# takes their shared libraries.
set(IS_PYTHON_MODULE "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>")
foreach(name re2 yaml-cpp)
  find_library(${name}_ARCHIVE NAMES lib${name}.a ${name} REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  add_library(archive::${name} INTERFACE IMPORTED GLOBAL)
  target_link_libraries(archive::${name} INTERFACE
                        $<IF:${IS_PYTHON_MODULE},${${name}_LIBRARY},${${name}_ARCHIVE}>)
endforeach()

# A program that speaks TLS itself sets the property USES_SYSTEM_OPENSSL, so that the system's
# security updates reach it. The others take only hash functions from OpenSSL, and TLS from libcurl.
set(CRYPTO_LIBRARY
    "$<IF:$<BOOL:$<TARGET_PROPERTY:USES_SYSTEM_OPENSSL>>,OpenSSL::Crypto,archive::crypto>")

# Rows are made on one thread and freed on another, in large batches, which glibc's allocator pays
# for in locks and page faults. Sanitizers bring their own.
find_archive(jemalloc_pic)
function(use_server_allocator target)
  if(CMAKE_BUILD_TYPE STREQUAL "Release")
    target_link_libraries(${target} PRIVATE archive::jemalloc_pic ${CMAKE_DL_LIBS})
  endif()
endfunction()
