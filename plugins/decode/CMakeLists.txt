find_package(ZLIB REQUIRED)
add_shipped_plugin(decode midad_classification midad_ctc midad_text Eigen3::Eigen ZLIB::ZLIB)
