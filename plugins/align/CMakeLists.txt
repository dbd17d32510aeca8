add_shipped_plugin(align midad_geometry ICU::uc)
