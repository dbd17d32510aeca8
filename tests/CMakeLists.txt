find_package(doctest REQUIRED)

# Unit tests of code that the command line cannot exercise in isolation: layers, kernels and host components.
file(GLOB unit_sources CONFIGURE_DEPENDS */*_test.cpp)
add_executable(unit_tests support/main.cpp ${unit_sources})
target_include_directories(unit_tests PRIVATE .)
target_compile_options(unit_tests PRIVATE -O1)
target_compile_definitions(unit_tests PRIVATE MIDAD_SOURCE="${PROJECT_SOURCE_DIR}")
target_link_libraries(unit_tests PRIVATE doctest::doctest midad_framework midad_nn midad_text)
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(run_onnx support/run_onnx.cpp)
target_link_libraries(run_onnx PRIVATE midad_framework midad_nn)
set_target_properties(run_onnx PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME unit COMMAND unit_tests)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_test(NAME unit_avx2 COMMAND unit_tests --test-suite=neural)
  add_test(NAME unit_portable COMMAND unit_tests --test-suite=neural)
  set_tests_properties(unit_avx2 PROPERTIES ENVIRONMENT "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F")
  set_tests_properties(unit_portable PROPERTIES
    ENVIRONMENT "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX512F,-AVX2;MIDAD_EXPECTED_KERNELS=portable")
endif()

# Without libFuzzer the target is only compiled, for the warnings and the linter.
if(MIDAD_SANITIZE STREQUAL address)
  add_executable(fuzz fuzz/target.cpp)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzz OBJECT fuzz/target.cpp)
endif()
target_link_libraries(fuzz PRIVATE midad_framework)

# pretraining/prepare.sh builds this plugin. Here it is only compiled, for the warnings and the linter.
add_library(dump_lines OBJECT ${PROJECT_SOURCE_DIR}/pretraining/dump_lines.cpp)
target_link_libraries(dump_lines PRIVATE midad_text)

# test_earlier_releases.py builds this plugin against the SDK of 0.2.0. It must also compile against the current one.
add_library(legacy_plugin OBJECT compatibility/legacy_plugin.cpp)
target_link_libraries(legacy_plugin PRIVATE midad::sdk)

midad_add_plugin(probes support/probes.cpp support/extension_probes.cpp)
midad_add_plugin(abi_probes support/abi_probes.c)
set(midad_DIR ${PROJECT_SOURCE_DIR}/sdk/cmake)
# Built here for the warnings and the linter; the test that uses them builds them outside the tree.
add_subdirectory(${PROJECT_SOURCE_DIR}/sdk/examples examples)

# The Python tests use the product as a user does, and compare it with independent implementations.
file(GLOB command_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(file ${command_tests})
  add_test(NAME ${file} COMMAND ${PROJECT_BINARY_DIR}/venv/bin/pytest ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  set_tests_properties(${file} PROPERTIES TIMEOUT 1200 SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in " ENVIRONMENT
    "MIDAD_BUILD=${PROJECT_BINARY_DIR};MIDAD_SANITIZE=${MIDAD_SANITIZE};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endforeach()

# What the tests in threads/ need. ./dev sanitize-threads builds only this.
midad_add_plugin(racy_plugin threads/racy_plugin.cpp)
add_custom_target(thread_tests DEPENDS midad input output probes racy_plugin)
