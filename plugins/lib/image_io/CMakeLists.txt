find_package(GIF REQUIRED)
foreach(library deflate exif heif openjp2 webp webpdemux)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET lib${library})
endforeach()

add_plugin_library(midad_codec_support SOURCES metadata.cpp samples.cpp DEPENDS opencv::imgproc PkgConfig::exif)
add_plugin_library(midad_image_io SOURCES image_*.cpp jpeg.cpp jpeg_encoder.cpp png.cpp
  DEPENDS midad_codec_support midad_files JPEG::JPEG PNG::PNG ${CMAKE_DL_LIBS})

# Builds NAME_*.cpp as libmidad_codec_NAME.so, linked against the libraries that follow.
function(add_codec_module name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}_*.cpp)
  add_library(midad_codec_${name} MODULE ${sources})
  target_link_libraries(midad_codec_${name} PRIVATE midad_codec_support ${ARGN})
  set_target_properties(midad_codec_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/midad)
  add_dependencies(midad_plugins midad_codec_${name})
  install(TARGETS midad_codec_${name} DESTINATION lib/midad)
endfunction()

add_codec_module(gif GIF::GIF)
add_codec_module(heif PkgConfig::heif)
add_codec_module(jpeg2000 PkgConfig::openjp2)
add_codec_module(opencv opencv::imgcodecs)
add_codec_module(tiff PkgConfig::deflate TIFF::TIFF)
add_codec_module(webp PkgConfig::webpdemux PkgConfig::webp)
