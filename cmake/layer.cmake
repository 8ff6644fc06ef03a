find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
if(BUILD_TESTING)
  find_package(GTest REQUIRED)
endif()

# Makes the current folder of src/ a library, and its *_test.cc files a test program of the same name plus _test.
#
#   HOT       its loops run for every record, and gain from -O3
#   USES      the layers that it may include
#   PACKAGES  pkg-config names of the libraries behind it
#   LINKS     libraries that have no pkg-config file
#   TESTS_USE more targets for its tests
#
# src/ itself is on no include path. Each layer exports a folder that holds a link to it alone, so that an include
# which points upward does not compile. Sources under testing/ are helpers for tests, in the target NAME_testing.
function(millrace_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "HOT" "" "USES;PACKAGES;LINKS;TESTS_USE")

  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  set(exported ${PROJECT_BINARY_DIR}/layers/${name})
  get_filename_component(parent ${exported}/${folder} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${exported}/${folder} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc *.h)
  file(GLOB_RECURSE tests CONFIGURE_DEPENDS *_test.cc)
  file(GLOB helpers CONFIGURE_DEPENDS testing/*.cc)
  list(FILTER sources EXCLUDE REGEX "(_test|[/_]main)\\.cc$|/testing/[^/]*$")

  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_include_directories(${name} PUBLIC ${exported})
  target_link_libraries(${name} PUBLIC ${layer_USES} PRIVATE ${layer_LINKS})
  if(layer_HOT)
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O3>)
  endif()
  if(layer_PACKAGES)
    pkg_check_modules(${name}_packages REQUIRED IMPORTED_TARGET GLOBAL ${layer_PACKAGES})
    target_link_libraries(${name} PRIVATE PkgConfig::${name}_packages)
  endif()

  if(NOT BUILD_TESTING)
    return()
  endif()
  set(tested ${name})
  if(helpers)
    set(tested ${name}_testing)
    add_library(${tested} STATIC ${helpers})
    target_link_libraries(${tested} PUBLIC ${name} GTest::gmock ${layer_TESTS_USE})
    target_compile_options(${tested} PRIVATE -O0)
  endif()
  if(tests)
    add_executable(${name}_test ${tests})
    target_link_libraries(${name}_test PRIVATE ${tested} GTest::gmock_main ${layer_TESTS_USE})
    target_compile_options(${name}_test PRIVATE -O0) # Test macros are slow to optimise and gain nothing from it.
    add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  endif()
endfunction()
