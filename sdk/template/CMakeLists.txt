# cmake -B build && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(@NAME@ CXX)

find_package(midad REQUIRED HINTS "@PREFIX@")
midad_add_plugin(@NAME@ stages.cpp)

enable_testing()
add_test(NAME contract COMMAND midad::program test-plugin $<TARGET_FILE:@NAME@>)
add_test(NAME pipeline COMMAND midad::program check ${PROJECT_SOURCE_DIR}/pipeline.json --plugin-path ${PROJECT_BINARY_DIR})
