# Each test_*.py drives the built program from outside, and is one CTest test.
file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite ${suites})
  get_filename_component(name ${suite} NAME_WE)
  add_test(NAME ${name} COMMAND /usr/bin/python3 -B -m pytest -q -rs --tb=short -p no:cacheprovider ${suite})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT MILLRACE=${PROJECT_BINARY_DIR}/millrace)
endforeach()

add_executable(storage-driver storage_driver.cc)
target_link_libraries(storage-driver PRIVATE storage)
target_compile_options(storage-driver PRIVATE -O0)

add_executable(fault_test fault_test.cc machine.cc simulation_test.cc)
target_link_libraries(fault_test PRIVATE native storage_testing GTest::gmock_main)
target_compile_options(fault_test PRIVATE -O0)
add_test(NAME faults COMMAND fault_test --gtest_brief=1)

add_executable(rotation_test rotation_test.cc)
target_link_libraries(rotation_test PRIVATE native storage_testing GTest::gmock_main)
target_compile_options(rotation_test PRIVATE -O0)
add_test(NAME rotation COMMAND rotation_test --gtest_brief=1)

add_executable(kafka_test kafka_test.cc kafka_model.cc)
target_link_libraries(kafka_test PRIVATE native storage_testing GTest::gmock_main)
target_compile_options(kafka_test PRIVATE -O0)
add_test(NAME kafka COMMAND kafka_test --gtest_brief=1)

add_subdirectory(fuzz)
