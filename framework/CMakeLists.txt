file(GLOB sources CONFIGURE_DEPENDS */*.cpp session/*/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(cli/entry_point\\.cpp|python/[^/]+)$")

add_subdirectory(server/web)
add_library(midad_framework STATIC ${sources})
target_include_directories(midad_framework PUBLIC .)
target_compile_definitions(midad_framework PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(midad_framework
  PUBLIC midad::sdk TBB::tbb
  PRIVATE midad_web_files Boost::headers CLI11::CLI11 nlohmann_json::nlohmann_json ICU::uc ${CMAKE_DL_LIBS})

set_source_files_properties(server/http_connection.cpp PROPERTIES COMPILE_OPTIONS -O1)

add_executable(midad cli/entry_point.cpp)
target_link_libraries(midad PRIVATE midad_framework)
set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_OPTIONS -O1
  COMPILE_DEFINITIONS MIDAD_VERSION="${PROJECT_VERSION}")
install(TARGETS midad DESTINATION bin)
