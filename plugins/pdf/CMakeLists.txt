# Poppler is under the GPL, so it stays in this one plugin, which is optional.
pkg_check_modules(pdf_libraries IMPORTED_TARGET poppler-cpp libqpdf>=11.3 lcms2)
if(pdf_libraries_FOUND)
  add_shipped_plugin(pdf midad_image_io midad_page_export
    Freetype::Freetype PkgConfig::pdf_libraries pugixml::pugixml)
  file(GLOB nested_sources CONFIGURE_DEPENDS */*.cpp)
  target_sources(pdf PRIVATE ${nested_sources})
  target_compile_definitions(pdf PRIVATE POINTERHOLDER_TRANSITION=4)
endif()
