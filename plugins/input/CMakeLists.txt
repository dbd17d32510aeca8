add_shipped_plugin(input midad_geometry midad_image_io midad_page_export midad_review_status midad_text pugixml::pugixml)
file(GLOB editing_sources CONFIGURE_DEPENDS editing/*.cpp)
target_sources(input PRIVATE ${editing_sources})
