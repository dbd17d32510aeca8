# Embeds this directory's files in the program: see ../web_files.hpp.
set(media_type.html "text/html; charset=utf-8")
set(media_type.css "text/css; charset=utf-8")
set(media_type.js "text/javascript; charset=utf-8")

file(GLOB paths CONFIGURE_DEPENDS *.html *.css *.js)
set(definitions "")
foreach(path ${paths})
  cmake_path(GET path FILENAME name)
  cmake_path(GET path EXTENSION extension)
  string(APPEND definitions "  if (name == \"${name}\") {
    static constexpr unsigned char bytes[] = {
#embed \"server/web/${name}\"
    };
    return WebFile{\"${media_type${extension}}\", {reinterpret_cast<const char*>(bytes), sizeof bytes}};
  }\n")
endforeach()
file(CONFIGURE OUTPUT web_files.cpp @ONLY CONTENT [[
#include "server/web_files.hpp"

std::optional<midad::WebFile> midad::find_web_file(std::string_view name) {
@definitions@  return std::nullopt;
}
]])

add_library(midad_web_files STATIC ${CMAKE_CURRENT_BINARY_DIR}/web_files.cpp)
target_include_directories(midad_web_files PRIVATE ../..)
target_compile_options(midad_web_files PRIVATE
  --embed-dir=${PROJECT_SOURCE_DIR}/framework $<$<CXX_COMPILER_ID:Clang>:-Wno-c23-extensions>)
