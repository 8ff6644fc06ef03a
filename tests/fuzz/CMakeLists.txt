add_library(fuzz_targets STATIC targets.cc configs.cc languages.cc readers.cc wires.cc)
target_link_libraries(fuzz_targets PUBLIC cli format_testing storage_testing)
target_compile_options(fuzz_targets PRIVATE -O0)

add_executable(kept_test kept_test.cc)
target_link_libraries(kept_test PRIVATE fuzz_targets GTest::gmock_main)
target_compile_definitions(kept_test PRIVATE KEPT_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/inputs")
target_compile_options(kept_test PRIVATE -O0)
add_test(NAME fuzzed COMMAND kept_test --gtest_brief=1)

# Only the fuzz preset can link it.
add_executable(fuzzer EXCLUDE_FROM_ALL fuzzer.cc)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
