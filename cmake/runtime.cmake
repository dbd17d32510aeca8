# Bundles GCC's runtime libraries, which are newer than Debian 12's. The program loads them before any plugin or system
# library, so the process has one libstdc++, and it serves plugins from this GCC and from older ones.
set(runtime_directory lib/midad/runtime)
foreach(name libstdc++.so.6 libgcc_s.so.1)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name}
    OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(stripped_library ${PROJECT_BINARY_DIR}/${runtime_directory}/${name})
  add_custom_command(OUTPUT ${stripped_library} DEPENDS ${library} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/${runtime_directory}
    COMMAND ${CMAKE_STRIP} --strip-unneeded -o ${stripped_library} ${library})
  list(APPEND runtime_libraries ${stripped_library})
endforeach()
add_custom_target(midad_runtime DEPENDS ${runtime_libraries})
add_dependencies(midad midad_runtime)
install(FILES ${runtime_libraries} DESTINATION ${runtime_directory})

# DT_RUNPATH, unlike DT_RPATH, is not searched for the plugins' dependencies.
target_link_options(midad PRIVATE LINKER:--enable-new-dtags)
set_target_properties(midad PROPERTIES INSTALL_RPATH $ORIGIN/../${runtime_directory})

# CMake pads a build RPATH with empty entries, which make the loader search the working directory.
set_target_properties(midad neural onnx PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
