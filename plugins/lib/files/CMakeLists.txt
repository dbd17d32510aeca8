add_plugin_library(midad_files DEPENDS ICU::uc)
