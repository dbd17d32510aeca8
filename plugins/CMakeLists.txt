set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/midad/plugins)
add_custom_target(midad_plugins)

# Builds the current directory's sources as NAME.so, linked against the libraries that follow.
function(add_shipped_plugin name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  midad_add_plugin(${name} ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_dependencies(midad_plugins ${name})
  install(TARGETS ${name} DESTINATION lib/midad/plugins)
endfunction()

# Builds a static library for plugins. SOURCES are patterns, and default to the current directory's *.cpp.
function(add_plugin_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEPENDS")
  if(NOT arg_SOURCES)
    set(arg_SOURCES *.cpp)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${arg_SOURCES})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
  target_link_libraries(${name} PUBLIC midad::sdk ${arg_DEPENDS})
endfunction()

# Compiler options for loops that must be vectorised. -Wpsabi concerns vector arguments between shared libraries,
# which never occur.
add_library(midad_vectorize INTERFACE)
target_compile_options(midad_vectorize INTERFACE -O3 -fno-math-errno -Wno-psabi)

file(GLOB subdirectory_lists CONFIGURE_DEPENDS lib/*/CMakeLists.txt */CMakeLists.txt)
foreach(list_file ${subdirectory_lists})
  cmake_path(GET list_file PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
