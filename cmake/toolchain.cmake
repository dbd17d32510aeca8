# Checks the compiler's version. The sanitised build uses Clang with GCC's standard library.
if(MIDAD_SANITIZE)
  set(required_compiler Clang)
  set(required_version 22)
else()
  set(required_compiler GNU)
  set(required_version 16)
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL required_compiler OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS required_version)
  message(FATAL_ERROR "The C++ compiler must be ${required_compiler} ${required_version} or later, but "
    "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. See docs/installing.md.")
endif()

# Clang's tools default to the system GCC's standard library. .clang-tidy and ./dev pass them this file instead.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-libgcc-file-name
    OUTPUT_VARIABLE libgcc_path OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(GET libgcc_path PARENT_PATH gcc_directory)
  file(REAL_PATH ${gcc_directory} gcc_directory)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/clang.cfg CONTENT "\"--gcc-install-dir=${gcc_directory}\"\n")
endif()
