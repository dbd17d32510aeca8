add_shipped_plugin(synth midad_geometry midad_image_io midad_text midad_thinning Boost::headers Fontconfig::Fontconfig
  Freetype::Freetype nlohmann_json::nlohmann_json PkgConfig::harfbuzz)
