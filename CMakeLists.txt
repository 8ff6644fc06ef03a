cmake_minimum_required(VERSION 3.25)
project(millrace VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers)
# GCC 12 reports these falsely inside the standard library's string and optional.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>")
add_link_options(-Wl,--as-needed)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

include(CTest)
include(cmake/layer.cmake)
if(BUILD_TESTING)
  find_package(rapidcheck REQUIRED)
endif()

# Lowest first. A layer can include only the layers that it names, and what they name.
foreach(layer base data config xml net storage format expr state engine web steps sources sinks
              dialects/camel dialects/flume dialects/gingester dialects/native dialects/wso2 dialects/conduit cli)
  add_subdirectory(src/${layer})
endforeach()
add_subdirectory(packaging)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
