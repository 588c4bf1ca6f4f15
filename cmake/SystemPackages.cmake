# The packages that the build needs, by Debian 12's names. Each is followed by a file that shows
# whether it, or another system's equivalent, is there.
set(system_packages
    libboost1.81-dev boost/version.hpp  libcli11-dev CLI/CLI.hpp  libcurl4-openssl-dev curl/curl.h
    libbsd-dev bsd/vis.h  libedit-dev histedit.h  libncurses-dev term.h
    libfmt-dev fmt/format.h  libicu-dev unicode/ubrk.h  libjemalloc-dev jemalloc/jemalloc.h
    libjs-d3 d3.min.js  liblz4-dev lz4.h  libpugixml-dev pugixml.hpp  libre2-dev re2/re2.h
    libsimdjson-dev simdjson.h  libssl-dev openssl/ssl.h  libstemmer-dev libstemmer.h
    libutf8proc-dev utf8proc.h  libxxhash-dev xxhash.h  libyaml-cpp-dev yaml-cpp/yaml.h
    libzstd-dev zstd.h  zlib1g-dev zlib.h  libjs-codemirror lib/codemirror.js  node-diff diff.js
    python3-xstatic-dagre dagre.min.js  libcjose-dev cjose/jws.h  libjansson-dev jansson.h)
set(script_directories
    /usr/share/javascript/d3  /usr/share/javascript/codemirror  /usr/share/nodejs/diff/dist
    /usr/lib/python3/dist-packages/xstatic/pkg/dagre/data)

# Names all that are missing at once, before a search for any one of them fails.
function(require_system_packages)
  while(system_packages)
    list(POP_FRONT system_packages package file)
    find_path(${package}_DIRECTORY ${file} PATHS ${script_directories})
    if(NOT ${package}_DIRECTORY)
      string(APPEND missing " ${package}")
    endif()
  endwhile()
  if(OMNIGRAPH_PYTHON AND NOT Python_FOUND)
    string(APPEND missing " python3-dev")
  endif()
  if(missing)
    message(FATAL_ERROR "Some system packages are missing. On Debian or Ubuntu, run:\n"
                        "  sudo apt-get install${missing}")
  endif()
endfunction()

# Code of these packages is part of the programs, and their licences ask for a notice. The remaining
# arguments are those of install().
function(install_licences directory)
  while(system_packages)
    list(POP_FRONT system_packages package file)
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION ${directory} RENAME ${package} OPTIONAL ${ARGN})
  endwhile()
endfunction()
