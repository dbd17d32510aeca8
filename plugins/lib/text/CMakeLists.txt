find_library(CSV_LIBRARY csv REQUIRED)
add_plugin_library(midad_text DEPENDS midad_files ICU::uc ${CSV_LIBRARY})
