add_shipped_plugin(output midad_geometry midad_image_io midad_page_export midad_review_status
  nlohmann_json::nlohmann_json pugixml::pugixml)
target_compile_definitions(output PRIVATE MIDAD_VERSION="${PROJECT_VERSION}")
