# The SDK: the target midad::sdk, midad_add_plugin(NAME SOURCE...), which builds NAME.so, and in an installation
# the program as midad::program.
if(NOT TARGET midad::sdk)
  # This file is in sdk/cmake of the source tree, and in lib/cmake/midad of an installation.
  get_filename_component(midad_prefix "${CMAKE_CURRENT_LIST_DIR}/.." ABSOLUTE)
  if(NOT EXISTS "${midad_prefix}/include/midad/abi.h")
    get_filename_component(midad_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
    add_executable(midad::program IMPORTED GLOBAL)
    set_target_properties(midad::program PROPERTIES IMPORTED_LOCATION "${midad_prefix}/bin/midad")
  endif()
  add_library(midad::sdk INTERFACE IMPORTED GLOBAL)
  set_target_properties(midad::sdk PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${midad_prefix}/include"
    IMPORTED_NO_SYSTEM ON)

  # A plugin from a GCC newer than Debian 12's embeds its libstdc++, so that it loads in any process.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    find_library(MIDAD_LIBSTDCXX_ARCHIVE libstdc++.a PATHS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} NO_DEFAULT_PATH)
    option(MIDAD_STATIC_RUNTIME "Link libstdc++ statically into plugins" ON)
  endif()
  if(MIDAD_STATIC_RUNTIME AND MIDAD_LIBSTDCXX_ARCHIVE)
    set(midad_is_cxx_module "$<AND:$<LINK_LANGUAGE:CXX>,$<STREQUAL:$<TARGET_PROPERTY:TYPE>,MODULE_LIBRARY>>")
    # libgcc.a adds only arithmetic routines. -static-libgcc would add a second unwinder, which aborts in libgcc_s.
    target_link_libraries(midad::sdk INTERFACE "$<${midad_is_cxx_module}:${MIDAD_LIBSTDCXX_ARCHIVE};gcc>")
    target_link_options(midad::sdk INTERFACE
      "$<${midad_is_cxx_module}:-static-libstdc++;LINKER:--exclude-libs=libstdc++.a;LINKER:--gc-sections>")
  endif()
endif()

function(midad_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE midad::sdk)
  if(CMAKE_CXX_COMPILER_LOADED)
    target_compile_features(${name} PRIVATE cxx_std_20)
  endif()
  # A sanitizer's symbols come from the program.
  target_link_options(${name} PRIVATE "$<$<NOT:$<BOOL:${MIDAD_SANITIZE}>>:LINKER:-z,defs>"
    "LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  set_target_properties(${name} PROPERTIES
    PREFIX ""
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
endfunction()
